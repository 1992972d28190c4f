#include "daemon/allocate/drift.h"

#include "daemon/allocate/replan.h"
#include "daemon/base/log.h"
#include "lib/clock.h"
#include "lib/text.h"

/* Repairs pause after one thread has left its lease this many times in quick succession. */
#define STRIKES_MAX 6
#define STRIKE_TIME (30 * USEC_PER_SEC)
#define PAUSE_MIN (10 * USEC_PER_SEC)
#define PAUSE_MAX (320 * USEC_PER_SEC)

static const char *find_rival(const ProcessTable *processes)
{
	ARRAY_FOREACH(entry, processes->entries.items, processes->entries.count)
		if (streq(entry->name, "numad") || streq(entry->name, "tuned"))
			return entry->name;
	return NULL;
}

static void count_strike(const Allocator *allocator, const Lease *lease, Drift *drift, pid_t tid,
			 uint64_t now)
{
	const char *rival;

	/* Count strikes per thread: new threads that each pin themselves once are harmless. */
	drift->strikes = tid == drift->stray ? drift->strikes + 1 : 1;
	drift->stray = tid;
	drift->look_after = now;
	if (drift->strikes < STRIKES_MAX)
		return;
	drift->pause = MIN(MAX(2 * drift->pause, PAUSE_MIN), PAUSE_MAX);
	drift->look_after = now + drift->pause;
	rival = find_rival(&allocator->processes);
	log_message(LOG_WARNING,
		    "thread %d keeps leaving lease %s (%s), so the next repair is in %s: %s%s", tid,
		    lease->id, lease->name, DURATION_TEXT(drift->pause),
		    rival ?: "the job or another program sets its affinity",
		    rival ? " is running, and may be moving it" : "");
}

static void end_contest(Allocator *allocator, const Lease *lease, Drift *drift)
{
	Lease next = *lease;

	drift->strikes = 0;
	drift->stray = 0;
	drift->pause = 0;
	next.contested = false;
	if (lease->contested)
		allocator_amend(allocator, lease, &next, "is no longer contested");
}

static bool replan(Allocator *allocator, const Lease *lease, Drift *drift, const char *why)
{
	Error error = {};
	int r = allocator_replan(allocator, lease, true, why, &error);

	if (r < 0 && !drift->stranded)
		log_message(LOG_WARNING, "lease %s %s, and finds no other: %s", lease->id, why,
			    error_message(&error, r));
	drift->stranded = r < 0;
	return r >= 0;
}

/* Reading the cpuset is expensive, so read it only when the threads' masks suggest a change. */
static bool has_left_cpuset(Allocator *allocator, const Lease *lease, Drift *drift,
			    const Move *move)
{
	bool changed = move->moved || move->refused || drift->stranded ||
		       !id_set_equal(&move->reach, &drift->reach);
	IdSet cpuset, mask = placement_mask(&lease->placement);

	drift->reach = move->reach;
	if (!changed || !move->tasks.count || id_set_equal(&move->reach, &mask))
		return false;
	allocator_read_budget(allocator, lease);
	cpuset = allocator_job_cpuset(allocator, lease).cpus;
	return !id_set_contains(&cpuset, &lease->placement.cpus);
}

static void report_skipped(const Lease *lease, Drift *drift, const Move *move)
{
	if (move->skipped.count && !drift->skipped)
		log_message(LOG_WARNING,
			    "process %d is outside lease %s, and user %u may not move it",
			    move->skipped.pids[0], lease->id, lease->uid);
	drift->skipped = move->skipped.count > 0;
}

/* The fast path: whether the threads and their masks are unchanged and inside the lease. */
static bool is_as_last_seen(const Allocator *allocator, const Lease *lease, const Drift *drift)
{
	IdSet leased = placement_mask(&lease->placement), reach = {};

	if (!id_set_is_empty(&lease->bound.outside)) {
		IdSet bound = allocator_bindings(allocator, lease, &leased).allowed;

		id_set_intersect(&bound, &lease->bound.outside);
		id_set_unite(&leased, &bound);
	}
	if (drift->stranded || tasks_count(lease) != drift->threads.count)
		return false;
	ARRAY_FOREACH(tid, drift->threads.pids, drift->threads.count)
		if (affinity_unite(*tid, &reach) < 0)
			return false;
	return id_set_equal(&reach, &drift->reach) && id_set_contains(&leased, &reach);
}

static void remember_threads(Drift *drift, const Move *move)
{
	pid_list_clear(&drift->threads);
	ARRAY_FOREACH(task, move->tasks.items, move->tasks.count)
		(void)pid_list_add(&drift->threads, task->tid);
}

bool drift_repair(Allocator *allocator, const Lease *lease, Drift *drift)
{
	IdSet mask = placement_mask(&lease->placement);
	_cleanup_(move_clear) Move move = { .job = lease, .remap = { mask, mask } };
	uint64_t now = now_usec();
	Lease next;

	if (lease->leaving)
		return false;
	if (!id_set_contains(&allocator->topology->cpus, &lease->placement.cpus))
		return replan(allocator, lease, drift, "lost a CPU that went offline");
	if (!lease_has_local_job(lease) || !lease_is_enforced(lease) || now < drift->look_after)
		return false;
	if (drift->strikes && now - drift->look_after > STRIKE_TIME)
		end_contest(allocator, lease, drift);
	if (is_as_last_seen(allocator, lease, drift))
		return false;
	move.bindings = allocator_bindings(allocator, lease, &mask);
	(void)allocator_move_threads(allocator, &move, NULL);
	allocator_note_bindings(allocator, lease, &move);
	report_skipped(lease, drift, &move);
	remember_threads(drift, &move);
	if (has_left_cpuset(allocator, lease, drift, &move))
		return replan(allocator, lease, drift, "lost a CPU from its cpuset");
	if (!move.moved)
		return false;
	count_strike(allocator, lease, drift, move.first_moved, now);
	next = *lease;
	next.repairs++;
	next.contested = drift->pause > 0;
	allocator_amend(allocator, lease, &next, "repaired");
	return true;
}
