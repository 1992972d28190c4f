/*
 * A worker goes to its part of the lease, or to its home, before it loads its model, so that its
 * pages are local. The service would find it only a second later, and there may be no service.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <sys/syscall.h>

#include "follow/hooks.h"
#include "follow/lease.h"
#include "follow/start.h"
#include "lib/runtime.h"

#define PARTS_VARIABLE "NUMAPIN_WORKER_CPUS"
#define HOME_WORKERS_MAX 1024

static struct {
	unsigned count;
	pid_t master;
	_Atomic pid_t claimant;
	IdSet own; /* where the claimant has pinned itself */
} parts;

static bool has_mask(pid_t tid, const IdSet *cpus)
{
	IdSet mask = {};

	return syscall(SYS_sched_getaffinity, tid, sizeof(mask), &mask) > 0 &&
	       id_set_equal(&mask, cpus);
}

/* The lists hold only for the CPUs of the launch, and for a process that has them all. */
static bool may_pin(IdSet *ret_whole)
{
	Page page;

	return lease_attach() && lease_read(&page) &&
	       id_set_parse(getenv("NUMAPIN_CPUS") ?: "", ret_whole) == 0 &&
	       id_set_equal(ret_whole, &page.cpus) && has_mask(getpid(), ret_whole);
}

static void pin(unsigned part, const IdSet *whole)
{
	_cleanup_(freep) char *lists = strdup(getenv(PARTS_VARIABLE) ?: "");
	_cleanup_(closedirp) DIR *threads = opendir("/proc/self/task");
	char *rest = lists, *list = NULL;
	IdSet cpus;

	for (unsigned i = 0; i <= part; i++)
		list = strsep(&rest, "|");
	if (!threads || !list || id_set_parse(list, &cpus) < 0 || !id_set_contains(whole, &cpus))
		return;
	parts.own = cpus;
	for (const struct dirent *entry; (entry = readdir(threads));) {
		pid_t tid = (pid_t)count_in_text(entry->d_name);

		if (tid && has_mask(tid, whole))
			(void)syscall(SYS_sched_setaffinity, tid, sizeof(cpus), &cpus);
	}
}

/* Python's multiprocessing starts the workers of uvicorn and hypercorn with it. */
static bool is_spawn_argument(const char *word)
{
	return streq(word, "--multiprocessing-fork");
}

/* Then any number of workers go round them. */
static bool are_homes(void)
{
	Page page;

	return lease_attach() && lease_read(&page) && page.workers == 0;
}

/* It takes the part of one that has gone. */
static void claim(void)
{
	IdSet whole;

	if (atomic_exchange(&parts.claimant, getpid()) == getpid() || !may_pin(&whole))
		return;
	for (unsigned part = 0; part < (are_homes() ? HOME_WORKERS_MAX : parts.count); part++)
		if (lease_take_part(part)) {
			pin(part % parts.count, &whole);
			return;
		}
}

/* A child that is forked and uses a runtime is a worker. */
void parts_claim(void)
{
	if (parts.count && getppid() == parts.master)
		claim();
}

bool parts_own(IdSet *ret_cpus)
{
	*ret_cpus = parts.own;
	return !id_set_is_empty(&parts.own);
}

/* So is any that Python forks, except on the way to becoming a daemon. */
static void on_fork(void)
{
	int saved = errno;
	Page page;

	if (parts.claimant == getppid() && getsid(0) == getppid() && has_mask(0, &parts.own) &&
	    lease_read(&page)) {
		(void)syscall(SYS_sched_setaffinity, 0, sizeof(page.cpus), &page.cpus);
		parts.master = getpid();
	}
	parts_claim();
	errno = saved;
}

void parts_prepare(void)
{
	const char *lists = getenv(PARTS_VARIABLE) ?: "";
	unsigned count = 1;
	IdSet whole;

	for (; *lists; lists++)
		count += *lists == '|';
	if (count == 1)
		return;
	for (size_t i = 0; i < RANK_COUNT_VARIABLES; i++) {
		unsigned ranks = lease_count_set_by_pool(rank_count_variables[i]);

		if (getenv(rank_variables[i]) && (ranks == count || (ranks > 1 && are_homes()))) {
			if (may_pin(&whole))
				pin(count_in_variable(rank_variables[i]) % count, &whole);
			return;
		}
	}
	parts.count = count;
	parts.master = getpid();
	if (!startswith(program_invocation_short_name, "python") || !lease_attach())
		return;
	(void)pthread_atfork(NULL, NULL, on_fork);
	if (arguments_have(is_spawn_argument))
		claim();
}
