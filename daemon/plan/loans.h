/* Who runs on the cores that their owners leave idle, and where background jobs run. Pure. */
#pragma once

#include "daemon/plan/offer.h"
#include "daemon/plan/regrow.h"

/* Of a lease that may borrow. */
typedef struct Loan {
	const Lease *lease;
	Budget budget; /* as it is now */

	IdSet cores; /* the result */
	bool changes;
	Placement placement;
} Loan;

/* Whether it has a loan, or could use one. The others need no `Loan`. */
bool lease_may_borrow(const Lease *lease);

/*
 * Moves a busy job that shares cores with other busy ones to those of an idle owner. Borrowing
 * them would spread a team over crowded cores and quiet ones, at the pace of the crowded.
 */
void plan_step_aside(const LoanInput *given, Loan *loan);

/*
 * Cores go to busy elastic jobs, then to background jobs, each time to the smallest first. A job
 * that follows and is idle keeps what neither wants. Returns the cores of the leases whose use
 * could change that outcome.
 */
IdSet plan_loans(const LoanInput *input, Loan *loans, size_t count);
