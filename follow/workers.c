#include "follow/workers.h"

#include "follow/lease.h"
#include "lib/clock.h"
#include "lib/demand.h"

/* A part grows again only after this long, so that a pause between requests changes nothing. */
#define CLAIM_TIME (400 * USEC_PER_MSEC)
/* The share of its time for which a thread waits for a CPU once workers get in each other's way. */
#define CROWDED_WAIT 0.125
/* The share of their parts that workers use if they really run at the same time. */
#define CONCURRENT_USE 0.75

typedef struct Uses {
	double own, light, all; /* in CPUs */
	unsigned equals;
} Uses;

void workers_forget(Workers *workers)
{
	memset(workers, 0, offsetof(Workers, clocks));
}

static uint64_t time_used_by(pid_t pid)
{
	struct timespec time;
	clockid_t clock;

	if (pid <= 0 || clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &time) < 0)
		return 0;
	return time.tv_sec * USEC_PER_SEC + time.tv_nsec / 1000;
}

/* Since this thread last asked. Where the kernel does not say, it has to be assumed. */
static bool thread_was_crowded(uint64_t now)
{
	static PER_THREAD uint64_t asked_at, waited_then;
	_cleanup_(closep) int fd = open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC);
	char text[96] = "";
	uint64_t waited = 0;
	const char *digit;
	bool crowded;

	if (fd < 0 || read(fd, text, sizeof(text) - 1) <= 0 || !(digit = strchr(text, ' ')))
		return true;
	while (*++digit >= '0')
		waited = waited * 10 + (*digit - '0');
	crowded = counter_share(waited_then, waited, 1000 * (now - asked_at)) > CROWDED_WAIT;
	asked_at = now;
	waited_then = waited;
	return crowded;
}

static Uses read_uses(Workers *workers, const Reports *reports, uint64_t now)
{
	static WorkerClock clocks[REPORTS_MAX];
	uint64_t own_used = clock_usec(CLOCK_PROCESS_CPUTIME_ID),
		 elapsed = now - workers->looked_at;
	Uses uses = { counter_share(workers->own_used, own_used, elapsed) };

	for (size_t i = 0; i < reports->count; i++) {
		pid_t pid = reports->items[i].pid;
		double use = 0;

		clocks[i] = (WorkerClock){ pid, time_used_by(pid) };
		ARRAY_FOREACH(then, workers->clocks, workers->count)
			if (then->pid == pid)
				use = counter_share(then->used, clocks[i].used, elapsed);
		uses.all += use;
		/* A data loader's one thread must not cost its trainer half the cores. */
		if (use < MAX(uses.own / 2, CORE_DEMAND))
			uses.light += use;
		else
			uses.equals++;
	}
	memcpy(workers->clocks, clocks, reports->count * sizeof(*clocks));
	workers->count = reports->count;
	workers->looked_at = now;
	workers->own_used = own_used;
	return uses;
}

static unsigned share_beside(Claim claim, unsigned total)
{
	return MAX((total - MIN(claim.cores, total)) / (claim.equals + 1), 1U);
}

unsigned workers_share(const Workers *workers, unsigned total)
{
	return share_beside(workers->claim, total);
}

bool workers_are_busy(const Workers *workers)
{
	return workers->busy_until > workers->looked_at;
}

/* Workers that take turns are each best served by all the cores, though both look busy. */
static bool are_concurrent(const Workers *workers, const Uses *uses, Claim claim, unsigned total)
{
	unsigned parts = MIN(share_beside(claim, total) * (claim.equals + 1) + claim.cores, total);

	return thread_was_crowded(workers->looked_at) ||
	       (workers_share(workers, total) < total &&
		uses->own + uses->all >= CONCURRENT_USE * parts);
}

bool workers_look(Workers *workers, int page, unsigned total)
{
	static Reports reports;
	uint64_t now = now_usec();
	Claim claim;
	Uses uses;

	reports_read(page, &reports);
	if (reports.count == 0) {
		workers_forget(workers);
		return false;
	}
	uses = read_uses(workers, &reports, now);
	claim = (Claim){ (unsigned)(uses.light + 0.5), uses.equals };
	if (uses.all >= CORE_DEMAND)
		workers->busy_until = now + CLAIM_TIME;
	if (!are_concurrent(workers, &uses, claim, total))
		claim = (Claim){};
	if (share_beside(claim, total) <= workers_share(workers, total) ||
	    now > workers->claim_ends) {
		workers->claim = claim;
		workers->claim_ends = now + CLAIM_TIME;
	}
	return true;
}
