#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "lib/cpu-times.h"
#include "lib/proc.h"
#include "tests/unit/unit.h"

#define NO_SUCH_PID 0x7fffffff
#define FIELDS                                                                                     \
	" S 7 8 9 0 -1 2129984 0 0 0 0 100 23 1 1 20 -5 4 0 98765 0 0 18446744073709551615 0 0 0 " \
	"0 "                                                                                       \
	"0 0 0 0 0 0 0 0 17 111 0 0"

static void test_stat_fields_are_read_past_any_name(void **state)
{
	ProcStat stat;

	assert_int_equal(proc_stat_parse("42 (a) R 1 (\nb))" FIELDS, &stat), 0);
	assert_string_equal(stat.name, "a) R 1 (\nb)");
	assert_int_equal(stat.state, 'S');
	assert_int_equal(stat.parent, 7);
	assert_true(stat.kernel_thread);
	assert_int_equal(stat.cpu_ticks, 123);
	assert_int_equal(stat.thread_count, 4);
	assert_int_equal(stat.start_time, 98765);
	assert_int_equal(stat.last_cpu, 111);
}

static void test_a_stat_line_cut_short_is_refused(void **state)
{
	static const char line[] = "42 (name)" FIELDS;
	ProcStat stat;

	for (size_t length = 0; length <= (size_t)(strstr(line, " 111") - line); length++) {
		_cleanup_(freep) char *start = strndup(line, length);

		assert_int_equal(proc_stat_parse(start, &stat), -EINVAL);
	}
}

static void test_own_stat_and_status(void **state)
{
	ProcStat stat;
	char text[32];

	assert_int_equal(prctl(PR_SET_NAME, "x) Z 1 (y"), 0);
	assert_int_equal(proc_stat_read(getpid(), 0, &stat), 0);
	assert_string_equal(stat.name, "x) Z 1 (y");
	assert_int_equal(stat.parent, getppid());
	assert_false(stat.kernel_thread || proc_stat_is_dead(&stat));

	assert_int_equal(proc_status_field(getpid(), "Pid", text, sizeof(text)), 0);
	assert_int_equal(strtol(text, NULL, 10), getpid());
	assert_int_equal(proc_status_field(getpid(), "Cpus", text, sizeof(text)), -ENODATA);
}

static void test_a_process_that_is_gone(void **state)
{
	PidList list = {};
	ProcStat stat;
	char text[32];
	IdSet cpus;

	assert_int_equal(proc_stat_read(NO_SUCH_PID, 0, &stat), -ESRCH);
	assert_int_equal(proc_stat_read(getpid(), NO_SUCH_PID, &stat), -ESRCH);
	assert_int_equal(proc_status_field(NO_SUCH_PID, "Pid", text, sizeof(text)), -ESRCH);
	assert_int_equal(proc_list_threads(NO_SUCH_PID, &list), -ESRCH);
	assert_int_equal(affinity_get(NO_SUCH_PID, &cpus), -ESRCH);
}

static void test_a_zombie_is_dead_unless_threads_run_on(void **state)
{
	_cleanup_(closep) int pidfd = -1;
	pid_t child = fork();
	siginfo_t exit_info;
	ProcStat stat;

	if (child == 0)
		_exit(0);
	assert_int_equal(waitid(P_PID, child, &exit_info, WEXITED | WNOWAIT), 0);
	assert_int_equal(proc_stat_read(child, 0, &stat), 0);
	assert_true(proc_stat_is_dead(&stat));
	stat.thread_count = 2;
	assert_false(proc_stat_is_dead(&stat));

	pidfd = pidfd_of(child);
	assert_int_equal(fcntl(pidfd, F_GETFD), FD_CLOEXEC);
	assert_int_equal(poll(&(struct pollfd){ pidfd, POLLIN }, 1, 0), 1);
	assert_int_equal(waitpid(child, NULL, 0), child);
	assert_int_equal(pidfd_of(child), -ESRCH);
}

static void *look_at_own_thread(void *threads)
{
	ProcStat stat;

	return proc_list_threads(getpid(), threads) == 0 && pid_list_has(threads, gettid()) &&
			       proc_stat_read(getpid(), gettid(), &stat) == 0
		       ? threads
		       : NULL;
}

static void test_threads_are_listed(void **state)
{
	_cleanup_(pid_list_clear) PidList threads = {};
	pthread_t thread;
	void *found;

	assert_int_equal(pthread_create(&thread, NULL, look_at_own_thread, &threads), 0);
	assert_int_equal(pthread_join(thread, &found), 0);
	assert_non_null(found);
	assert_int_equal(threads.count, 2);
	assert_true(pid_list_has(&threads, getpid()));
}

/* A child and its child, each of which reports its pid and lives until `hold` is closed. */
static pid_t start_family(int report[2], int hold[2])
{
	pid_t child = fork(), self;

	if (child != 0)
		return child;
	close(hold[1]);
	if (fork() < 0)
		_exit(1);
	self = getpid();
	if (write(report[1], &self, sizeof(self)) < 0 || read(hold[0], &self, 1) < 0)
		_exit(1);
	wait(NULL);
	_exit(0);
}

static void test_descendants_are_added_once(void **state)
{
	_cleanup_(pid_list_clear) PidList list = {};
	int report[2], hold[2];
	pid_t child, family[2];

	assert_int_equal(pipe(report), 0);
	assert_int_equal(pipe(hold), 0);
	child = start_family(report, hold);
	close(report[1]);
	ARRAY_FOREACH(pid, family, 2)
		assert_int_equal(read(report[0], pid, sizeof(*pid)), sizeof(*pid));

	assert_int_equal(pid_list_add(&list, getpid()), 0);
	for (int round = 0; round < 2; round++) {
		assert_int_equal(proc_add_descendants(&list), 0);
		assert_int_equal(list.count, 3);
		assert_true(pid_list_has(&list, family[0]) && pid_list_has(&list, family[1]));
	}
	close(hold[1]);
	close(hold[0]);
	close(report[0]);
	assert_int_equal(waitpid(child, NULL, 0), child);
}

static void test_a_walk_goes_from_parent_to_parent_and_ends(void **state)
{
	ProcWalk walk = { getpid() };
	ProcStat top;

	assert_true(proc_ascend(&walk));
	assert_int_equal(walk.pid, getppid());
	while (proc_ascend(&walk))
		continue;
	/* With hidepid, another user's process ends it. */
	assert_true(proc_stat_read(walk.pid, 0, &top) < 0 || top.parent == 0);
	assert_false(proc_ascend(&(ProcWalk){ INT32_MAX }));
}

static void test_a_mask_reaches_the_kernel(void **state)
{
	IdSet before, one = {};
	char text[32];

	assert_int_equal(affinity_get(0, &before), 0);
	assert_int_equal(affinity_set(0, &one), -EINVAL);
	id_set_add(&one, id_set_first(&before));
	assert_int_equal(affinity_set(0, &one), 0);
	assert_int_equal(sched_getcpu(), id_set_first(&one));
	assert_int_equal(proc_status_field(getpid(), "Cpus_allowed_list", text, sizeof(text)), 0);
	assert_set(&one, text);
	assert_int_equal(affinity_set(0, &before), 0);
}

static void test_cpu_times_leave_out_the_sum_and_cpus_past_the_limit(void **state)
{
	char text[] = "cpu  9 9 9 9 9 9 9 9 9 9\ncpu999999 9 9 9 9 9 9 9 9 9 9\n"
		      "cpu3 1 2 4 8 16 32 64 128 256 512\nintr 9\n";
	char *cursor = text;
	CpuTimes times;

	assert_true(cpu_times_next(&cursor, &times));
	assert_int_equal(times.cpu, 3);
	assert_int_equal(times.tasks, 1 + 2 + 4);
	assert_int_equal(times.busy, times.tasks + 32 + 64);
	assert_int_equal(times.all, times.busy + 8 + 16);
	assert_int_equal(times.stolen, 128);
	assert_false(cpu_times_next(&cursor, &times));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_stat_fields_are_read_past_any_name),
		cmocka_unit_test(test_a_stat_line_cut_short_is_refused),
		cmocka_unit_test(test_own_stat_and_status),
		cmocka_unit_test(test_a_process_that_is_gone),
		cmocka_unit_test(test_a_zombie_is_dead_unless_threads_run_on),
		cmocka_unit_test(test_threads_are_listed),
		cmocka_unit_test(test_descendants_are_added_once),
		cmocka_unit_test(test_a_walk_goes_from_parent_to_parent_and_ends),
		cmocka_unit_test(test_a_mask_reaches_the_kernel),
		cmocka_unit_test(test_cpu_times_leave_out_the_sum_and_cpus_past_the_limit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
