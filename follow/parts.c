/*
 * With --workers, a worker goes to its part of the lease before it loads its model, so that its
 * pages are local. The service would find it only a second later, and there may be no service.
 */
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "follow/hooks.h"
#include "follow/lease.h"
#include "lib/runtime.h"

#define PARTS_VARIABLE "NUMAPIN_WORKER_CPUS"

static struct {
	_Atomic pid_t *holders; /* of each part, in memory that forked children share */
	unsigned count;
	pid_t master;
	_Atomic pid_t claimant;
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
	for (const struct dirent *entry; (entry = readdir(threads));) {
		pid_t tid = (pid_t)count_in_text(entry->d_name);

		if (tid && has_mask(tid, whole))
			(void)syscall(SYS_sched_setaffinity, tid, sizeof(cpus), &cpus);
	}
}

void parts_prepare(void)
{
	const char *lists = getenv(PARTS_VARIABLE) ?: "";
	unsigned count = 1;
	void *holders;
	IdSet whole;

	for (; *lists; lists++)
		count += *lists == '|';
	if (count == 1)
		return;
	for (size_t i = 0; i < RANK_COUNT_VARIABLES; i++)
		if (lease_count_set_by_pool(rank_count_variables[i]) == count &&
		    getenv(rank_variables[i])) {
			if (may_pin(&whole))
				pin(count_in_variable(rank_variables[i]), &whole);
			return;
		}
	holders = mmap(NULL, count * sizeof(*parts.holders), PROT_READ | PROT_WRITE,
		       MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	parts.holders = holders == MAP_FAILED ? NULL : holders;
	parts.count = count;
	parts.master = getpid();
}

/* A child that is forked and uses a runtime is a worker. It takes the part of one that has gone. */
void parts_claim(void)
{
	IdSet whole;

	if (!parts.holders || getppid() != parts.master ||
	    atomic_exchange(&parts.claimant, getpid()) == getpid() || !may_pin(&whole))
		return;
	for (unsigned part = 0; part < parts.count; part++) {
		pid_t holder = parts.holders[part];

		if ((!holder || (kill(holder, 0) < 0 && errno == ESRCH)) &&
		    atomic_compare_exchange_strong(&parts.holders[part], &holder, getpid())) {
			pin(part, &whole);
			return;
		}
	}
}
