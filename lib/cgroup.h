/* What control groups, v1 and v2, allow a process. Nothing here writes to one. */
#pragma once

#include "lib/id-set.h"

typedef struct CgroupDirectory {
	char path[PATH_MAX];
	size_t mount_length; /* how much of `path` is the mount point: no ancestor lies above it */
	bool v1;
} CgroupDirectory;

/*
 * Finds the cgroup that holds a process (0 for the caller) for "cpu", "cpuset" or "memory".
 * `root` stands before every path that is read: "" but in tests.
 */
int cgroup_find(const char *root, pid_t pid, const char *controller,
		CgroupDirectory *ret_directory);

/* The process's cgroup as a path from the top, in a hierarchy that every container engine uses. */
int cgroup_name_of(pid_t pid, char name[static PATH_MAX]);

/* Moves one level up. Returns false at the mount point. */
bool cgroup_ascend(CgroupDirectory *directory);

/* The CPU quota that this very cgroup sets, in CPUs; 0 for none. */
double cgroup_own_quota(const CgroupDirectory *directory);

/*
 * The tightest CPU quota among the process's cgroup and its ancestors, in CPUs; 0 for none.
 * `ret_directory`, which may be NULL, gets the cgroup that sets it.
 */
double cgroup_cpu_quota(const char *root, pid_t pid, CgroupDirectory *ret_directory);

/* The CPUs of the process's cpuset. Returns -ENOENT where none applies. */
int cgroup_cpuset(const char *root, pid_t pid, IdSet *ret_cpus);

/* Whether a process is frozen. `ret_directory` gets the cgroup that was told to freeze. */
bool cgroup_is_frozen(pid_t pid, CgroupDirectory *ret_directory);

typedef struct MemoryLimit {
	CgroupDirectory directory;
	const char *file; /* that sets it */
	uint64_t bytes, used;
} MemoryLimit;

/* Of the limits above a process, the one that is nearest to full. Returns -ENOENT for none. */
int cgroup_memory_limit(const char *root, pid_t pid, MemoryLimit *ret_limit);

/*
 * The bytes that the caller can add before any of its cgroups is throttled or has a process killed;
 * UINT64_MAX without a limit. Clean cache that nobody maps counts as free.
 */
uint64_t cgroup_memory_room(const char *root);
