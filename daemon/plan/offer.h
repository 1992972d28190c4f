/* Which cores a job could borrow, and from whom. Pure. */
#pragma once

#include "daemon/model/lease.h"

/* A team that sleeps at its barriers keeps fewer CPUs busy than it has threads. */
#define WITH_MARGIN(peak) ((peak) + (peak) / 4)

typedef struct LoanInput {
	const Topology *topology;
	const Leases *leases;
	IdSet reserved_cpus;
	unsigned user_limit;       /* on each user's cores, borrowed ones too; 0 for none */
	const Lease *ignored;      /* counts as gone; may be NULL */
	unsigned containers_limit; /* the same for CONTAINERS_ACCOUNT */
} LoanInput;

/* How many of its cores a job needs itself. It lends the rest, as far as its kind allows. */
unsigned lease_cores_kept(const Lease *lease);

/* A lease with nested ones is left alone, as it is by a shrink. */
bool lease_takes_part_in_loans(const Leases *leases, const Lease *lease);

/* Against the user's limit, a core that they borrow from these counts only once. */
IdSet offer_cores_owned_by(const LoanInput *input, uid_t uid);

/* A job that would borrow. It may have no lease yet. */
typedef struct Borrower {
	uid_t uid;           /* its account */
	const Lease *parent; /* may be NULL */
	IdSet reach;         /* a core set */
} Borrower;

/* Core sets. */
typedef struct Offer {
	IdSet free, lent;
	IdSet owned; /* by all who would lend to this borrower when they are idle */
} Offer;

Offer offer_to(const LoanInput *input, const Borrower *borrower, bool background);

/* The rest is for background jobs. */

/* The cores that are free or would be lent: those that nobody borrows, if there are any. */
IdSet loans_open_to_newcomer(const LoanInput *input, const Borrower *borrower);

/* As many of `offered` as its user's limit allows. */
IdSet loans_within_limit(const LoanInput *input, const Borrower *borrower, const IdSet *offered);

/*
 * Where it waits when no core is left. It leaves its reach for another of the `allowed` cores
 * sooner than intrude on a firm lease, or pass its user's limit. `lease` may be NULL.
 */
int loans_fallback_core(const LoanInput *input, const Borrower *borrower, const Lease *lease,
			const IdSet *allowed);
