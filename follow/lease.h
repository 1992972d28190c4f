/* The job's lease as its page has it, and this process's part of it. */
#pragma once

#include "lib/page.h"
#include "lib/report.h"

/* A preloaded library has its thread-local variables at fixed offsets. */
#define PER_THREAD __thread __attribute__((tls_model("initial-exec")))

/* Maps the page once. Returns false where it is missing, unknown, or of a lease that has ended. */
bool lease_attach(void);

/* Returns false once the lease has ended. */
bool lease_read(Page *ret_page);
/* Whether the lease has had other CPUs since it was attached. */
bool lease_has_moved(const Page *page);

/* Whether a count is the one that numapin has put in that variable. */
bool lease_gave(const char *variable, unsigned count);

/* The count in a pool's variable; 0 if it was there before `run`, whose plan allowed for it. */
unsigned lease_count_set_by_pool(const char *variable);

typedef struct Allowance {
	unsigned threads;
	bool may_spin; /* nobody else wants these CPUs */
} Allowance;

/*
 * For a hook, at a point where its runtime can change its count from `own`. Only a count that is
 * `inherited` from numapin is ever raised. It is cheap, and takes no lock that it would wait for.
 * In a background job without a core it sleeps.
 */
Allowance lease_allow(Hook hook, unsigned own, bool inherited);

/* What the last lease_allow() would have made of a count that the program has chosen. */
unsigned lease_limit(unsigned own);
