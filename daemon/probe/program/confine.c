#include "daemon/probe/program/confine.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/mempolicy.h>
#include <omp.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "daemon/probe/environment.h"
#include "lib/file.h"
#include "lib/proc.h"

#define NODES_MAX 1024

int confine_process(Error *error)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3] = {};
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {};
	_cleanup_(closep) int score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
	struct pollfd output = { .fd = STDOUT_FILENO };

	if (score >= 0)
		(void)file_write_all(score, "1000", 4);
	(void)prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	if (syscall(SYS_capget, &header, held) < 0 || memcmp(held, none, sizeof(none)) != 0)
		if (syscall(SYS_capset, &header, none) < 0)
			return error_set(error, -errno, "cannot drop capabilities: %m");

	(void)prctl(PR_SET_PDEATHSIG, SIGKILL);
	/* A parent that died before that has left nobody to read the result. */
	if (poll(&output, 1, 0) > 0 && (output.revents & POLLERR))
		return error_set(error, -EPIPE, "nobody waits for the result");
	return 0;
}

static int pin(const IdSet *cpus, Error *error)
{
	IdSet granted = {};

	/* The kernel clips a mask to the cpuset without a word. */
	if (affinity_set(0, cpus) < 0 || affinity_get(0, &granted) < 0 ||
	    !id_set_equal(&granted, cpus))
		return error_set(error, -EPERM,
				 "cannot run on all of CPUs %.64s: offline, or outside the cpuset",
				 ID_SET_TEXT(cpus));
	return 0;
}

int confine_runtime(char **argv, const IdSet *cpus, Error *error)
{
	_cleanup_(freep) char **clean = probe_environment();
	IdSet mask = {};
	int r;

	if (!clean)
		return -ENOMEM;
	(void)affinity_get(0, &mask);
	r = pin(cpus, error);
	/* libgomp stops spinning when it has more threads than its first mask had CPUs. */
	if (r < 0 || (environment_has_just(clean) && id_set_contains(&mask, cpus)))
		return r;
	execve("/proc/self/exe", argv, clean);
	return error_set(error, -errno, "cannot start again with a clean environment: %m");
}

static void move_to(int cpu)
{
	IdSet one = {};

	id_set_add(&one, cpu);
	(void)affinity_set(0, &one);
}

/* What a job gets by default. Where seccomp refuses this, it refuses the job's policy too. */
static void set_memory_policy(const IdSet *cpus)
{
	IdSet nodes = {};

	ID_SET_FOREACH(cpu, cpus) {
		unsigned node;

		move_to(cpu);
		if (syscall(SYS_getcpu, NULL, &node, NULL) == 0)
			id_set_add(&nodes, (int)node);
	}
	if (id_set_count(&nodes) < 2 ||
	    syscall(SYS_set_mempolicy, MPOL_INTERLEAVE, nodes.words, NODES_MAX) < 0)
		(void)syscall(SYS_set_mempolicy, MPOL_LOCAL, NULL, 0);
}

int confine_instance(const IdSet *cpus, Error *error)
{
	int wanted = (int)id_set_count(cpus), started = 0, r;

	set_memory_policy(cpus);
	r = pin(cpus, error);
	if (r < 0)
		return r;
	omp_set_num_threads(wanted);

	/*
	 * The scheduler can take longer to spread new threads than a measurement lasts. They do not
	 * stay bound, as a job's do not, and as threads that OpenMP starts later inherit the mask.
	 */
#pragma omp parallel reduction(+ : started)
	{
		int cpu = -1;

		for (int i = omp_get_thread_num(); i >= 0; i--)
			cpu = id_set_next(cpus, cpu);
		move_to(cpu);
#pragma omp barrier
		(void)affinity_set(0, cpus);
		started++;
	}
	if (started != wanted)
		return error_set(error, -EAGAIN, "OpenMP started %d of %d threads", started,
				 wanted);
	return 0;
}
