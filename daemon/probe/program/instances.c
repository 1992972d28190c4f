#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "daemon/probe/program/disturbance.h"
#include "daemon/probe/program/measure.h"
#include "lib/proc.h"

static int start_instance(const Experiment *experiment, unsigned index, SharedState *shared,
			  PidList *children)
{
	pid_t parent = getpid(), pid = fork();
	Outcome *outcome = &shared->outcomes[index];

	if (pid < 0)
		return -errno;
	if (pid > 0)
		return pid_list_add(children, pid);
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent)
		_exit(EXIT_FAILURE);
	outcome->code = measure_instance(experiment, index, shared);
	_exit(EXIT_SUCCESS);
}

/* Stops at the first that fails, for which the others would wait for ever. */
static int wait_for_instances(PidList *children, const SharedState *shared, Error *error)
{
	for (size_t left = children->count; left > 0;) {
		int status;
		pid_t pid = wait(&status);

		if (pid < 0)
			return -errno;
		for (size_t i = 0; i < children->count; i++) {
			const Outcome *outcome = &shared->outcomes[i];

			if (children->pids[i] != pid)
				continue;
			children->pids[i] = 0;
			left--;
			if (WIFSIGNALED(status))
				return error_set(error, -EIO,
						 "the measurement ended with signal %d (%s)",
						 WTERMSIG(status), strsignal(WTERMSIG(status)));
			if (WEXITSTATUS(status) != 0)
				return error_set(error, -EIO,
						 "the measurement ended with status %d",
						 WEXITSTATUS(status));
			if (outcome->code < 0 && outcome->code != -EBUSY) {
				*error = outcome->error;
				return outcome->code;
			}
		}
	}
	return 0;
}

static int run_instances(const Experiment *experiment, SharedState *shared, Error *error)
{
	_cleanup_(pid_list_clear) PidList children = {};
	pthread_barrierattr_t attributes;
	int r;

	pthread_barrierattr_init(&attributes);
	pthread_barrierattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
	r = -pthread_barrier_init(&shared->start, &attributes, experiment->instances);
	pthread_barrierattr_destroy(&attributes);
	shared->timing = experiment->instances;
	signal(SIGCHLD, SIG_DFL);

	for (unsigned i = 0; i < experiment->instances && r >= 0; i++)
		r = start_instance(experiment, i, shared, &children);
	if (r >= 0)
		r = wait_for_instances(&children, shared, error);
	ARRAY_FOREACH(pid, children.pids, children.count)
		if (*pid > 0 && kill(*pid, SIGKILL) == 0)
			waitpid(*pid, NULL, 0);
	return r;
}

/* Speeds add up. The rest are means over the instances. */
static void sum_up(const Outcome *outcomes, unsigned count, Outcome *total)
{
	unsigned disturbed = 0;

	memcpy(total->implementation, outcomes->implementation, sizeof(total->implementation));
	ARRAY_FOREACH(outcome, outcomes, count) {
		total->gflops += outcome->gflops;
		total->calls += outcome->calls;
		total->median_us += outcome->median_us / count;
		total->spread += outcome->spread / count;
		total->create_us += outcome->create_us / count;
		total->parallel_us += outcome->parallel_us / count;
		/* One disturbed instance among many hardly moves the total. */
		if (outcome->code < 0 && ++disturbed > count / 16) {
			total->code = outcome->code;
			total->error = outcome->error;
		}
	}
}

Outcome measure_together(const Experiment *experiment)
{
	size_t size = sizeof(SharedState) + experiment->instances * sizeof(Outcome);
	SharedState *shared =
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	Outcome total = {};
	Neighbours before, after;

	if (shared == MAP_FAILED)
		return (Outcome){ .code = -errno };
	before = neighbours_read(&experiment->all_cpus);
	total.code = run_instances(experiment, shared, &total.error);
	after = neighbours_update(&before);
	if (total.code == 0)
		sum_up(shared->outcomes, experiment->instances, &total);
	if (total.code == 0)
		total.code = neighbours_check(&before, &after, experiment->instances, &total.error);
	munmap(shared, size);
	return total;
}
