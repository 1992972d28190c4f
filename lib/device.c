#include "lib/device.h"

#include <glob.h>

#include "lib/file.h"
#include "lib/parse.h"

/* Such as a volume on an encrypted partition of an array of multipath disks. */
#define STACK_DEPTH_MAX 8

static const struct {
	const char *prefix, *folder;
} kinds[] = {
	{ "pci:", "/sys/bus/pci/devices" },
	{ "netdev:", "/sys/class/net" },
	{ "block:", "/sys/class/block" },
};

/* lspci leaves the domain out, and nvidia-smi writes it with eight digits. */
static bool parse_address(const char *text, DeviceName name)
{
	unsigned long numbers[4] = {};
	const char *separators = strchr(text, ':') == strrchr(text, ':') ? ":." : "::.";

	for (size_t i = 3 - strlen(separators); i < ELEMENTSOF(numbers); i++) {
		char *end;

		numbers[i] = strtoul(text, &end, 16);
		if (end == text || *end != *separators++)
			return false;
		text = end + 1;
	}
	snprintf(name, sizeof(DeviceName), "pci:%04lx:%02lx:%02lx.%lx", numbers[0], numbers[1],
		 numbers[2], numbers[3]);
	return true;
}

int device_parse(const char *text, DeviceName ret_name, Error *error)
{
	unsigned number;

	if (strncasecmp(text, GPU_PREFIX, strlen(GPU_PREFIX)) == 0 &&
	    parse_unsigned(text + strlen(GPU_PREFIX), 0, ID_SET_SIZE, &number) == 0) {
		snprintf(ret_name, sizeof(DeviceName), GPU_PREFIX "%u", number);
		return 0;
	}
	ARRAY_FOREACH(kind, kinds, ELEMENTSOF(kinds)) {
		const char *name = text + strlen(kind->prefix);

		if (strncasecmp(text, kind->prefix, strlen(kind->prefix)) != 0)
			continue;
		if (kind == kinds && parse_address(name, ret_name))
			return 0;
		name = startswith(name, "/dev/") ?: name;
		if (kind == kinds || !name[0] || name[0] == '.' || strchr(name, '/'))
			break;
		snprintf(ret_name, sizeof(DeviceName), "%s%s", kind->prefix, name);
		return 0;
	}
	return error_set(error, -EINVAL,
			 "--near takes a device such as gpu:0, pci:3b:00.0, netdev:eth0 or "
			 "block:nvme0n1, not \"%.64s\"",
			 text);
}

static void add_local_cpus(const char *link, unsigned depth, IdSet *cpus)
{
	/* Where sysfs links a virtual device, or the disk of a partition, to what lies under it. */
	static const char *const members[] = { "lower_*", "slaves/*", "device/nvme[0-9]*/device" };
	char folder[PATH_MAX], path[PATH_MAX + 32];
	IdSet local;

	if (depth > STACK_DEPTH_MAX || !realpath(link, folder))
		return;
	for (char *end = strchr(folder, '\0'); end; end = strrchr(folder, '/')) {
		*end = '\0';
		snprintf(path, sizeof(path), "%s/local_cpulist", folder);
		if (file_read_id_set(path, &local) >= 0) {
			id_set_unite(cpus, &local);
			return;
		}
		ARRAY_FOREACH(pattern, members, ELEMENTSOF(members)) {
			_cleanup_(globfree) glob_t found = {};

			snprintf(path, sizeof(path), "%s/%s", folder, *pattern);
			if (glob(path, GLOB_NOSORT, NULL, &found) != 0)
				continue;
			ARRAY_FOREACH(member, found.gl_pathv, found.gl_pathc)
				add_local_cpus(*member, depth + 1, cpus);
			return;
		}
	}
}

int device_local_cpus(const char *root, const char *name, IdSet *ret_cpus)
{
	ARRAY_FOREACH(kind, kinds, ELEMENTSOF(kinds)) {
		const char *rest = startswith(name, kind->prefix);
		char link[PATH_MAX];

		snprintf(link, sizeof(link), "%s%s/%s", root, kind->folder, rest ?: "");
		if (!rest || access(link, F_OK) < 0)
			continue;
		*ret_cpus = (IdSet){};
		add_local_cpus(link, 0, ret_cpus);
		return 0;
	}
	return -ENODEV;
}
