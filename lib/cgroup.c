#include "lib/cgroup.h"

#include "lib/file.h"
#include "lib/parse.h"
#include "lib/text.h"

#define CGROUP_TEXT_MAX (64 << 10)
#define MOUNTINFO_MAX (64 << 20)
#define USUAL_MOUNT "/sys/fs/cgroup"

/* A v1 hierarchy that has the controller takes it away from v2. */
static int read_membership(const char *root, pid_t pid, const char *controller,
			   char group[static PATH_MAX], bool *ret_v1)
{
	_cleanup_(freep) char *text = NULL;
	char path[PATH_MAX], *cursor;
	int r;

	snprintf(path, sizeof(path), pid ? "%s/proc/%d/cgroup" : "%s/proc/self/cgroup", root, pid);
	r = file_read(AT_FDCWD, path, CGROUP_TEXT_MAX, &text, NULL);
	if (r < 0)
		return r;
	r = -ENOENT;
	cursor = text;
	for (char *line; (line = strsep(&cursor, "\n"));) {
		const char *controllers;

		strsep(&line, ":");
		controllers = strsep(&line, ":");
		if (!line || (controllers[0] && parse_choice(controller, controllers, ',') < 0))
			continue;
		snprintf(group, PATH_MAX, "%s", streq(line, "/") ? "" : line);
		*ret_v1 = controllers[0];
		r = 0;
		if (*ret_v1)
			break;
	}
	return r;
}

static void directory_set(CgroupDirectory *directory, const char *root, const char *mount,
			  const char *group)
{
	snprintf(directory->path, sizeof(directory->path), "%s%s%s", root, mount, group);
	directory->mount_length = strlen(root) + strlen(mount);
}

/* The kernel names a cgroup outside the namespace of the reader by a path with "..". */
static bool leads_upwards(const char *group)
{
	return streq(group, "/..") || startswith(group, "/../");
}

/* A container may have only its own subtree mounted, and a host may mount it anywhere. */
static int find_mount(const char *root, const char *controller, const char *group,
		      CgroupDirectory *directory)
{
	_cleanup_(freep) char *text = NULL;
	char path[PATH_MAX], *cursor;
	int r;

	snprintf(path, sizeof(path), "%s/proc/self/mountinfo", root);
	r = file_read(AT_FDCWD, path, MOUNTINFO_MAX, &text, NULL);
	if (r < 0)
		return r;
	cursor = text;
	for (char *line; (line = strsep(&cursor, "\n"));) {
		const char *type = strstr(line, directory->v1 ? " - cgroup " : " - cgroup2 "),
			   *rest;
		char *fields[5];

		if (!type ||
		    (directory->v1 && parse_choice(controller, strrchr(type, ' ') + 1, ',') < 0))
			continue;
		for (size_t i = 0; i < ELEMENTSOF(fields); i++)
			fields[i] = strsep(&line, " ");
		if (!fields[4])
			continue;
		rest = streq(fields[3], "/") ? group
					     : startswith(group, text_unescape_octal(fields[3]));
		if (rest && (*rest == '/' || !*rest) && !leads_upwards(rest)) {
			directory_set(directory, root, text_unescape_octal(fields[4]), rest);
			return 0;
		}
	}
	return -ENOENT;
}

int cgroup_name_of(pid_t pid, char name[static PATH_MAX])
{
	return read_membership("", pid, "pids", name, &(bool){ false });
}

int cgroup_find(const char *root, pid_t pid, const char *controller, CgroupDirectory *ret_directory)
{
	char group[PATH_MAX], mount[64], procs[PATH_MAX + 16];
	CgroupDirectory directory = {};
	int r;

	r = read_membership(root, pid, controller, group, &directory.v1);
	if (r < 0)
		return r;
	/* The usual place first: mountinfo takes milliseconds on a host with many containers. */
	snprintf(mount, sizeof(mount), directory.v1 ? USUAL_MOUNT "/%s" : USUAL_MOUNT, controller);
	directory_set(&directory, root, mount, group);
	snprintf(procs, sizeof(procs), "%s/cgroup.procs", directory.path);
	if (leads_upwards(group) || access(procs, F_OK) < 0) {
		r = find_mount(root, controller, group, &directory);
		if (r < 0)
			return r;
	}
	*ret_directory = directory;
	return 0;
}

bool cgroup_ascend(CgroupDirectory *directory)
{
	char *slash = strrchr(directory->path, '/');

	if (!slash || (size_t)(slash - directory->path) < directory->mount_length)
		return false;
	*slash = '\0';
	return true;
}

double cgroup_own_quota(const CgroupDirectory *directory)
{
	char text[64], *period_text;
	double quota, period;

	if (file_read_small(text, sizeof(text), "%s/%s", directory->path,
			    directory->v1 ? "cpu.cfs_quota_us" : "cpu.max") < 0)
		return 0;
	/* "max" reads as 0, and v1 says -1. */
	quota = strtod(text, &period_text);
	if (!(quota > 0))
		return 0;
	if (directory->v1) {
		(void)file_read_small(text, sizeof(text), "%s/cpu.cfs_period_us", directory->path);
		period_text = text;
	}
	period = strtod(period_text, NULL);
	return period > 0 ? quota / period : 0;
}

double cgroup_cpu_quota(const char *root, pid_t pid, CgroupDirectory *ret_directory)
{
	CgroupDirectory directory;
	double tightest = 0;

	if (cgroup_find(root, pid, "cpu", &directory) < 0)
		return 0;
	do {
		double quota = cgroup_own_quota(&directory);

		if (quota > 0 && (tightest == 0 || quota < tightest)) {
			tightest = quota;
			if (ret_directory)
				*ret_directory = directory;
		}
	} while (cgroup_ascend(&directory));
	return tightest;
}

int cgroup_cpuset(const char *root, pid_t pid, IdSet *ret_cpus)
{
	char path[PATH_MAX + 32];
	CgroupDirectory directory;

	if (cgroup_find(root, pid, "cpuset", &directory) < 0)
		return -ENOENT;
	/* In v2 the file exists only as far down as the controller is enabled. */
	do {
		snprintf(path, sizeof(path), "%s/%s", directory.path,
			 directory.v1 ? "cpuset.effective_cpus" : "cpuset.cpus.effective");
		if (file_read_id_set(path, ret_cpus) == 0)
			return 0;
	} while (cgroup_ascend(&directory));
	return -ENOENT;
}

/* UINT64_MAX for "max", and for a file that is not there. */
static uint64_t read_bytes(const CgroupDirectory *directory, const char *name)
{
	uint64_t bytes;
	char text[32];

	if (file_read_small(text, sizeof(text), "%s/%s", directory->path, name) < 0 ||
	    parse_size(text, &bytes) < 0)
		return UINT64_MAX;
	return bytes;
}

bool cgroup_is_frozen(pid_t pid, CgroupDirectory *ret_directory)
{
	/* A host with both versions has both freezers. No v1 hierarchy has the second name. */
	static const char *const controllers[] = { "freezer", "unified" };
	CgroupDirectory directory;

	ARRAY_FOREACH(controller, controllers, ELEMENTSOF(controllers))
		for (bool more = cgroup_find("", pid, *controller, &directory) == 0; more;
		     more = cgroup_ascend(&directory))
			if (read_bytes(&directory, directory.v1 ? "freezer.self_freezing"
								: "cgroup.freeze") == 1) {
				*ret_directory = directory;
				return true;
			}
	return false;
}

static MemoryLimit own_memory_limit(const CgroupDirectory *directory)
{
	bool v1 = directory->v1;
	MemoryLimit limit = { *directory, v1 ? "memory.limit_in_bytes" : "memory.max" };
	uint64_t high = read_bytes(directory, "memory.high");

	limit.bytes = read_bytes(directory, limit.file);
	limit.used = read_bytes(directory, v1 ? "memory.usage_in_bytes" : "memory.current");
	if (high < limit.bytes) {
		limit.bytes = high;
		limit.file = "memory.high";
	}
	return limit;
}

int cgroup_memory_limit(const char *root, pid_t pid, MemoryLimit *ret_limit)
{
	uint64_t least = UINT64_MAX;
	CgroupDirectory directory;

	if (cgroup_find(root, pid, "memory", &directory) < 0)
		return -ENOENT;
	do {
		MemoryLimit own = own_memory_limit(&directory);
		uint64_t room = own.bytes - MIN(own.bytes, own.used);

		if (own.bytes != UINT64_MAX && own.used != UINT64_MAX && room < least) {
			least = room;
			*ret_limit = own;
		}
	} while (cgroup_ascend(&directory));
	return least == UINT64_MAX ? -ENOENT : 0;
}

static uint64_t own_memory_room(const CgroupDirectory *directory)
{
	bool v1 = directory->v1;
	MemoryLimit own = own_memory_limit(directory);
	uint64_t limit = own.bytes, used = own.used;
	uint64_t cached, in_use;
	char text[8192] = "";

	if (limit == UINT64_MAX || used == UINT64_MAX)
		return limit;
	(void)file_read_small(text, sizeof(text), "%s/memory.stat", directory->path);
	cached = text_number_after(text, v1 ? "\ntotal_active_file " : "\nactive_file ") +
		 text_number_after(text, v1 ? "\ntotal_inactive_file " : "\ninactive_file ");
	in_use = text_number_after(text, v1 ? "\ntotal_mapped_file " : "\nfile_mapped ") +
		 text_number_after(text, v1 ? "\ntotal_dirty " : "\nfile_dirty ");
	used -= MIN(used, cached - MIN(cached, in_use));
	return limit - MIN(limit, used);
}

uint64_t cgroup_memory_room(const char *root)
{
	CgroupDirectory directory;
	uint64_t room = UINT64_MAX;

	if (cgroup_find(root, 0, "memory", &directory) < 0)
		return room;
	do
		room = MIN(room, own_memory_room(&directory));
	while (cgroup_ascend(&directory));
	return room;
}
