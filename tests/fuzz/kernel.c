/*
 * /proc and cgroup text: the input is a stat line and then each of `files`, parted by "~". The
 * whole is also read as numa_maps, maps and /proc/stat.
 */
#include <fcntl.h>
#include <ftw.h>

#include "client/observe/memory.h"
#include "lib/budget.h"
#include "lib/cgroup.h"
#include "lib/cpu-times.h"
#include "lib/proc.h"
#include "tests/fuzz/fuzz.h"

static const char *const files[] = {
	"proc/self/cgroup",
	"proc/self/mountinfo",
	"g/a/cpu.max",
	"g/cpu.max",
	"g/cpuset.cpus.effective",
	"g/a/cpu.cfs_quota_us",
	"g/a/cpu.cfs_period_us",
	"g/a/cpuset.effective_cpus",
};

static char root[256];
static int descriptors[ELEMENTSOF(files)];

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
	return remove(path);
}

static void remove_root(void)
{
	(void)nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void make_root(void)
{
	snprintf(root, sizeof(root), "%s/numapin-fuzz-XXXXXX", getenv("TMPDIR") ?: "/tmp");
	REQUIRE(mkdtemp(root) && atexit(remove_root) == 0);
	for (size_t i = 0; i < ELEMENTSOF(files); i++) {
		char path[PATH_MAX], *slash;

		snprintf(path, sizeof(path), "%s/%s", root, files[i]);
		slash = strrchr(path, '/');
		*slash = '\0';
		REQUIRE(directory_create(path, 0700) >= 0);
		*slash = '/';
		descriptors[i] = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	}
}

static void read_mappings(char *text)
{
	_cleanup_(fclosep) FILE *numa_maps = fmemopen(text, strlen(text) + 1, "r");
	_cleanup_(fclosep) FILE *maps = fmemopen(text, strlen(text) + 1, "r");
	_cleanup_(regions_clear) Regions regions = {};
	_cleanup_(pages_clear) Pages pages = {};
	IdSet local = {};

	id_set_add(&local, 0);
	REQUIRE(numa_maps && maps && regions_parse(numa_maps, maps, &local, &regions) == 0);
	ARRAY_FOREACH(region, regions.items, regions.count)
		REQUIRE(region->page_size > 0 && (!region->end || region->start < region->end));
	REQUIRE(fseek(numa_maps, 0, SEEK_SET) == 0 &&
		pages_add_stream(&pages, numa_maps, 1, "/program", &local) == 0);
	REQUIRE(!id_set_has(&pages.own.remote_nodes, 0));
}

static void read_cpu_times(char *text)
{
	CpuTimes times;

	while (cpu_times_next(&text, &times))
		REQUIRE(times.cpu >= 0 && times.cpu < ID_SET_SIZE);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	_cleanup_(freep) char *text = fuzz_text(data, size);
	char *cursor = text;
	_cleanup_(freep) char *line = NULL;
	CgroupDirectory directory;
	Budget budget = {};
	ProcStat stat;

	read_mappings(text);
	read_cpu_times(text);
	line = strdup(strsep(&cursor, "~"));
	if (proc_stat_parse(line, &stat) == 0)
		REQUIRE(strlen(stat.name) < sizeof(stat.name));
	if (!root[0])
		make_root();
	ARRAY_FOREACH(fd, descriptors, ELEMENTSOF(descriptors)) {
		const char *content = strsep(&cursor, "~") ?: "";
		ssize_t length = (ssize_t)strlen(content);

		REQUIRE(pwrite(*fd, content, length, 0) == length && ftruncate(*fd, length) == 0);
	}
	budget.quota = cgroup_cpu_quota(root, 0, &directory);
	REQUIRE(budget.quota >= 0 && budget_cpu_limit(&budget) >= 1);
	if (budget.quota > 0)
		REQUIRE(startswith(directory.path, root));
	(void)cgroup_cpuset(root, 0, &budget.cpus);
	return 0;
}
