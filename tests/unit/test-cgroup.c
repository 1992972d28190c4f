/* Each test lays out the files of /proc and /sys/fs/cgroup that a kernel would show. */
#include "lib/budget.h"
#include "lib/cgroup.h"
#include "tests/unit/scratch-root.h"

#define V2 "/sys/fs/cgroup"
#define V1 "/sys/fs/cgroup/cpu"

/* A quota in microseconds of 100,000, what it is in CPUs, and the cores that a job then gets. */
static const struct {
	const char *v1, *v2;
	double cpus;
	unsigned cores;
} quotas[] = {
	{ "50000", "50000 100000", 0.5, 1 },
	{ "100000", "100000 100000", 1, 1 },
	{ "250000", "250000 100000", 2.5, 2 },
	{ "-1", "max 100000", 0, ID_SET_SIZE },
};

/* `where` is the cgroup that sets the quota. */
static void check_quota(const char *root, pid_t pid, double expected, const char *where)
{
	CgroupDirectory directory = {};
	double quota = cgroup_cpu_quota(root, pid, &directory);

	if (quota != expected)
		fail_msg("the quota is %g, not %g", quota, expected);
	if (expected > 0)
		assert_string_equal(directory.path + strlen(root), where);
}

static unsigned cores_in_quota(const char *root)
{
	return budget_cpu_limit(&(Budget){ .quota = cgroup_cpu_quota(root, 0, NULL) });
}

static void test_v2_quota_on_a_parent(void **state)
{
	put(*state, "/proc/self/cgroup", "0::/work.slice/job.service");
	put(*state, V2 "/work.slice/job.service/cgroup.procs", "");
	put(*state, V2 "/work.slice/job.service/cpu.max", "max 100000");
	ARRAY_FOREACH(quota, quotas, ELEMENTSOF(quotas)) {
		put(*state, V2 "/work.slice/cpu.max", quota->v2);
		check_quota(*state, 0, quota->cpus, V2 "/work.slice");
		assert_int_equal(cores_in_quota(*state), quota->cores);
	}
}

static void test_v1_quota_on_a_parent(void **state)
{
	put(*state, "/proc/self/cgroup", "0::/other\n5:cpuset:/other\n4:cpu,cpuacct:/work/job");
	put(*state, V1 "/work/job/cgroup.procs", "");
	put(*state, V1 "/work/job/cpu.cfs_quota_us", "-1");
	put(*state, V1 "/work/job/cpu.cfs_period_us", "20000");
	put(*state, V1 "/work/cpu.cfs_period_us", "100000");
	ARRAY_FOREACH(quota, quotas, ELEMENTSOF(quotas)) {
		put(*state, V1 "/work/cpu.cfs_quota_us", quota->v1);
		check_quota(*state, 0, quota->cpus, V1 "/work");
		assert_int_equal(cores_in_quota(*state), quota->cores);
	}
}

static void test_the_tightest_ancestor_wins_whatever_its_period(void **state)
{
	put(*state, "/proc/42/cgroup", "0::/a/b/c/d:e");
	put(*state, V2 "/a/b/c/d:e/cgroup.procs", "");
	put(*state, V2 "/a/b/c/cpu.max", "40000 10000");
	put(*state, V2 "/a/b/cpu.max", "1500000 1000000");
	put(*state, V2 "/a/cpu.max", "200000 100000");
	check_quota(*state, 42, 1.5, V2 "/a/b");
}

static void test_a_container_finds_its_quota_at_the_mount_and_not_above(void **state)
{
	put(*state, "/proc/self/cgroup", "0::/");
	put(*state, V2 "/cgroup.procs", "");
	put(*state, V2 "/cpu.max", "400000 100000");
	put(*state, "/sys/fs/cpu.max", "100000 100000");
	check_quota(*state, 0, 4, V2);
}

static void test_a_v1_container_has_only_its_subtree_mounted(void **state)
{
	put(*state, "/proc/self/cgroup", "3:cpu,cpuacct:/docker/abc");
	put(*state, "/proc/self/mountinfo",
	    "30 25 0:26 /docker/abc /sys/fs/cgroup/cpuset ro - cgroup cgroup rw,cpuset\n"
	    "31 25 0:27 /docker/ab /mnt/other ro - cgroup cgroup rw,cpu,cpuacct\n"
	    "32 25 0:27 /docker/abc " V1 ",cpuacct ro master:9 - cgroup cgroup rw,cpu,cpuacct");
	put(*state, V1 ",cpuacct/cpu.cfs_quota_us", "300000");
	put(*state, V1 ",cpuacct/cpu.cfs_period_us", "100000");
	check_quota(*state, 0, 3, V1 ",cpuacct");
}

static void test_a_hierarchy_may_be_mounted_anywhere(void **state)
{
	put(*state, "/proc/self/cgroup", "1:name=systemd:/x\n0::/job");
	put(*state, "/proc/self/mountinfo", "30 25 0:26 / /my\\040groups rw - cgroup2 none rw");
	put(*state, "/my groups/job/cpu.max", "200000 100000");
	check_quota(*state, 0, 2, "/my groups/job");
}

static void test_a_process_outside_our_namespace_does_not_get_our_limits(void **state)
{
	IdSet cpus;

	put(*state, "/proc/42/cgroup", "0::/../neighbour");
	put(*state, "/proc/self/mountinfo", "30 25 0:26 / " V2 " rw - cgroup2 cgroup2 rw");
	put(*state, V2 "/cgroup.procs", "");
	put(*state, V2 "/cpu.max", "100000 100000");
	put(*state, V2 "/cpuset.cpus.effective", "0");
	check_quota(*state, 42, 0, NULL);
	assert_int_equal(cgroup_cpuset(*state, 42, &cpus), -ENOENT);
}

static void test_what_is_absent_or_garbled_is_no_quota(void **state)
{
	static const char *const texts[] = { "", "50000", "50000 0", "nan 1", "many" };

	check_quota(*state, 0, 0, NULL);
	put(*state, "/proc/self/cgroup", "garbled\n0::/job");
	check_quota(*state, 0, 0, NULL);
	put(*state, V2 "/job/cgroup.procs", "");
	ARRAY_FOREACH(text, texts, ELEMENTSOF(texts)) {
		put(*state, V2 "/job/cpu.max", *text);
		check_quota(*state, 0, 0, NULL);
	}
}

static void test_v2_cpuset_is_the_nearest_one(void **state)
{
	IdSet cpus;

	put(*state, "/proc/self/cgroup", "0::/work/job");
	put(*state, V2 "/work/job/cgroup.procs", "");
	assert_int_equal(cgroup_cpuset(*state, 0, &cpus), -ENOENT);
	put(*state, V2 "/cpuset.cpus.effective", "0-15");
	put(*state, V2 "/work/cpuset.cpus.effective", "4-7");
	assert_int_equal(cgroup_cpuset(*state, 0, &cpus), 0);
	assert_set(&cpus, "4-7");
}

static void test_v1_cpuset_has_a_hierarchy_of_its_own(void **state)
{
	IdSet cpus;

	put(*state, "/proc/self/cgroup", "6:cpu:/other\n5:cpuset:/slurm/job_7\n0::/other");
	put(*state, V1 "set/slurm/job_7/cgroup.procs", "");
	put(*state, V1 "set/slurm/job_7/cpuset.effective_cpus", "2-3,58-59");
	assert_int_equal(cgroup_cpuset(*state, 0, &cpus), 0);
	assert_set(&cpus, "2-3,58-59");
}

static void test_memory_room_is_the_least_that_any_level_leaves(void **state)
{
	const char *root = *state;

	put(root, "/proc/self/cgroup", "0::/pod/app");
	put(root, V2 "/pod/app/cgroup.procs", "");
	put(root, V2 "/pod/app/memory.max", "max");
	put(root, V2 "/pod/app/memory.current", "100");
	assert_true(cgroup_memory_room(root) == UINT64_MAX);
	put(root, V2 "/pod/memory.max", "1000");
	put(root, V2 "/pod/memory.current", "900");
	assert_int_equal(cgroup_memory_room(root), 100);
	put(root, V2 "/pod/memory.stat",
	    "anon 400\nfile_mapped 40\nfile_dirty 10\ninactive_file 300\nactive_file 200");
	assert_int_equal(cgroup_memory_room(root), 550);
	put(root, V2 "/pod/app/memory.high", "50");
	assert_int_equal(cgroup_memory_room(root), 0);
}

static void test_v1_memory_room(void **state)
{
	const char *root = *state;

	put(root, "/proc/self/cgroup", "4:memory:/app\n0::/other");
	put(root, V2 "/memory/app/cgroup.procs", "");
	put(root, V2 "/memory/memory.limit_in_bytes", "9223372036854771712");
	put(root, V2 "/memory/app/memory.limit_in_bytes", "1000");
	put(root, V2 "/memory/app/memory.usage_in_bytes", "700");
	put(root, V2 "/memory/app/memory.stat",
	    "cache 9\ninactive_file 9\ntotal_inactive_file 200");
	assert_int_equal(cgroup_memory_room(root), 500);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		in_new_root(test_v2_quota_on_a_parent),
		in_new_root(test_v1_quota_on_a_parent),
		in_new_root(test_the_tightest_ancestor_wins_whatever_its_period),
		in_new_root(test_a_container_finds_its_quota_at_the_mount_and_not_above),
		in_new_root(test_a_v1_container_has_only_its_subtree_mounted),
		in_new_root(test_a_hierarchy_may_be_mounted_anywhere),
		in_new_root(test_a_process_outside_our_namespace_does_not_get_our_limits),
		in_new_root(test_what_is_absent_or_garbled_is_no_quota),
		in_new_root(test_memory_room_is_the_least_that_any_level_leaves),
		in_new_root(test_v1_memory_room),
		in_new_root(test_v2_cpuset_is_the_nearest_one),
		in_new_root(test_v1_cpuset_has_a_hierarchy_of_its_own),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
