#include "follow/split.h"

#include "lib/demand.h"

/* A part grows again only after this long, so that a pause between requests changes nothing. */
#define HOLD_TIME (400 * USEC_PER_MSEC)
/* The share of their parts that workers use if they really run at the same time. */
#define CONCURRENT_USE 0.75
/* A process that has not worked for so many seconds is not expected to work soon. */
#define RECENT_SECONDS 10
/* The CPUs that a process must use to show that it works in parallel. */
#define PARALLEL_USE 1.5

static unsigned share_beside(Taken taken, unsigned total)
{
	return MAX((total - MIN(taken.cores, total)) / (taken.equals + 1), 1U);
}

unsigned split_share(const Split *split, unsigned total)
{
	return share_beside(split->taken, total);
}

/* Workers that take turns are each best served by all the cores, though all look busy. */
static bool fill_their_parts(double use, Taken taken, unsigned total)
{
	unsigned parts = share_beside(taken, total) * (taken.equals + 1) + taken.cores;

	return use >= CONCURRENT_USE * MIN(parts, total);
}

static unsigned seconds_since(const Report *report, uint64_t now)
{
	return (uint16_t)(now / USEC_PER_SEC - report->second);
}

static bool is_team(const Report *report, double use, unsigned total, size_t others, uint64_t now)
{
	/* The claims of a process in another pid namespace cannot be told from strangers'. */
	if (others > TEAMS_MAX || report->stopped || report->pid <= 0)
		return false;
	/* An even split would give serial work more than its one core, except on two cores. */
	if (report->threads > 1 && use < PARALLEL_USE && total > 2)
		return false;
	/* A busy process with an old report is in an operation that has outlasted its claim. */
	if (seconds_since(report, now) >=
	    (use < CORE_DEMAND ? RECENT_SECONDS : CLAIM_TIME_MAX / USEC_PER_SEC))
		return false;
	return report->grows || report->threads > MAX(total / (others + 1), 1U);
}

void split_update(Split *split, const Uses *uses, unsigned total, uint64_t now)
{
	unsigned share = split_share(split, total);
	double light = 0, all = 0, in_teams = 0;
	Teams *teams = &split->teams;
	Taken taken = {};

	*teams = (Teams){};
	for (size_t i = 0; i < uses->count; i++) {
		double use = uses->others[i];

		teams->needs_claims |= uses->count <= TEAMS_MAX &&
				       seconds_since(&uses->reports[i], now) < RECENT_SECONDS;
		if (is_team(&uses->reports[i], use, total, uses->count, now)) {
			teams->pids[teams->count++] = uses->reports[i].pid;
			teams->busy += use > 0;
			in_teams += use;
			continue;
		}
		all += use;
		/* A data loader's one thread must not cost its trainer half the cores. */
		if (use < MAX(uses->own / 2, CORE_DEMAND))
			light += use;
		else
			taken.equals++;
	}
	taken.cores = (unsigned)(light + 0.5);
	if (all >= CORE_DEMAND)
		split->busy_until = now + HOLD_TIME;
	split->others_are_busy = now < split->busy_until;

	if (!uses->crowded &&
	    !(share < total && fill_their_parts(uses->own + all + in_teams, taken, total)))
		taken = (Taken){};
	if (share_beside(taken, total) <= share || now > split->taken_until) {
		split->taken = taken;
		split->taken_until = now + HOLD_TIME;
	}
}

unsigned teams_at_work(const Teams *teams, const Claims *claims)
{
	unsigned count = 0;

	if (claims->incomplete)
		return teams->busy;
	/* A process holds two claims for a moment, as it replaces one. */
	ARRAY_FOREACH(team, teams->pids, teams->count)
		ARRAY_FOREACH(pid, claims->pids, claims->count)
			if (*pid == *team) {
				count++;
				break;
			}
	return count;
}
