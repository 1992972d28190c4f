/* The job's lease as its page has it, and this process's part of it. */
#pragma once

#include "follow/neighbours.h"
#include "lib/page.h"
#include "lib/report.h"

/* Opens the page once. Returns false where it is missing, unknown, or of a lease that has ended. */
bool lease_attach(void);

/* Returns false once the lease has ended. */
bool lease_read(Page *ret_page);
/* Whether the lease has had other CPUs since it was attached. */
bool lease_has_moved(const Page *page);

/* For as long as this process lives. Returns false where another has that part. */
bool lease_take_part(unsigned part);

/* The count in a pool's variable; 0 if it was there before `run`, whose plan allowed for it. */
unsigned lease_count_set_by_pool(const char *variable);

typedef struct Allowance {
	unsigned threads;
	Spinning spinning;
	Operation operation; /* for neighbours_end(), once the work is done */
} Allowance;

/*
 * For a hook, at a point where its runtime can lower its count from `own`. The answer is never
 * higher. It is cheap, and takes no lock that it would wait for. A job that is left no core waits
 * here: see turn.h. Before that it calls `rest`, which keeps the threads of `pool` from spinning.
 */
Allowance lease_allow_or_rest(Hook hook, unsigned own, void (*rest)(void *pool), void *pool);

static inline Allowance lease_allow(Hook hook, unsigned own)
{
	return lease_allow_or_rest(hook, own, NULL, NULL);
}

/* What the last lease_allow() would have made of `own`. */
unsigned lease_limit(unsigned own);

/* For a team of so many threads. It never waits. */
Spinning lease_spinning(unsigned threads);

/* Tells the service that the job loses little on fewer CPUs than it has threads. */
void lease_note_bounded_spinning(void);

/* From now on the hook is allowed its own count, which is `threads`. The report names `library`. */
void lease_stop_following(Hook hook, const char *library, unsigned threads);
