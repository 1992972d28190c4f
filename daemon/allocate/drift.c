#include "daemon/allocate/drift.h"

#include "daemon/allocate/resize.h"
#include "daemon/base/log.h"
#include "daemon/lease/table.h"
#include "daemon/process/move.h"
#include "lib/clock.h"
#include "lib/text.h"

/* A thread that leaves this often, each time within STRIKE_TIME of its repair, is let go a while.
 */
#define STRIKES_MAX 6
#define STRIKE_TIME (30 * USEC_PER_SEC)
#define PAUSE_MIN (10 * USEC_PER_SEC)
#define PAUSE_MAX (320 * USEC_PER_SEC)

static const char *find_rival(void)
{
	static const char *const managers[] = { "numad", "tuned" };
	_cleanup_(pid_list_clear) PidList all = {};
	ProcStat stat;

	(void)proc_list_all(&all);
	ARRAY_FOREACH(pid, all.pids, all.count)
		if (proc_stat_read(*pid, 0, &stat) >= 0)
			ARRAY_FOREACH(name, managers, ELEMENTSOF(managers))
				if (streq(stat.name, *name))
					return *name;
	return NULL;
}

static void count_strike(Lease *lease, pid_t tid, uint64_t now)
{
	LeaseCare *care = &lease->care;
	const char *rival;

	/* New threads that each pin themselves once are no contest. */
	care->strikes = tid == care->stray ? care->strikes + 1 : 1;
	care->stray = tid;
	care->look_after = now;
	if (care->strikes < STRIKES_MAX)
		return;
	care->pause = MIN(MAX(2 * care->pause, PAUSE_MIN), PAUSE_MAX);
	care->look_after = now + care->pause;
	rival = find_rival();
	log_message(LOG_WARNING,
		    "thread %d keeps leaving lease %s (%s), so the next repair is in %s: %s%s", tid,
		    lease->id, lease->name, DURATION_TEXT(care->pause),
		    rival ?: "the job or another program sets its affinity",
		    rival ? " is running, and may be moving it" : "");
}

static void end_contest(Manager *manager, Lease *lease)
{
	bool contested = lease_is_contested(lease);

	lease->care.strikes = 0;
	lease->care.stray = 0;
	lease->care.pause = 0;
	if (contested)
		manager_lease_changed(manager, lease, LEASE_CHANGED, "is no longer contested");
}

static bool replan(Manager *manager, Lease *lease, const char *why)
{
	Error error = {};
	int r;

	lease->repairs++;
	r = lease_replan(manager, lease, why, &error);
	if (r < 0) {
		lease->repairs--;
		if (!lease->care.stranded)
			log_message(LOG_WARNING, "lease %s %s, and finds no other: %s", lease->id,
				    why, error_message(&error, r));
	}
	lease->care.stranded = r < 0;
	return r >= 0;
}

/* Reading the cpuset costs more than all the rest, and a change of it shows in the masks. */
static bool has_left_cpuset(const Manager *manager, Lease *lease, const Move *move)
{
	bool changed = move->moved || move->refused || lease->care.stranded ||
		       !id_set_equal(&move->reach, &lease->care.reach);
	IdSet cpuset;

	lease->care.reach = move->reach;
	if (!changed || !move->tasks.count || id_set_equal(&move->reach, &lease->placement.cpus))
		return false;
	cpuset = lease_cpuset(manager, lease).cpus;
	return !id_set_contains(&cpuset, &lease->placement.cpus);
}

static void report_skipped(Lease *lease, const Move *move)
{
	if (move->skipped.count && !lease->care.skipped)
		log_message(LOG_WARNING,
			    "process %d is outside lease %s, and user %u may not move it",
			    move->skipped.pids[0], lease->id, lease->uid);
	lease->care.skipped = move->skipped.count > 0;
}

/* The usual case, which has to be cheap. */
static bool is_as_last_seen(const Lease *lease)
{
	const LeaseCare *care = &lease->care;
	IdSet reach = {}, mask;

	if (care->stranded || tasks_count(lease) != care->threads.count)
		return false;
	ARRAY_FOREACH(tid, care->threads.pids, care->threads.count) {
		if (affinity_get(*tid, &mask) < 0)
			return false;
		id_set_unite(&reach, &mask);
	}
	return id_set_equal(&reach, &care->reach) &&
	       id_set_contains(&lease->placement.cpus, &reach);
}

static void remember_threads(Lease *lease, const Move *move)
{
	pid_list_clear(&lease->care.threads);
	ARRAY_FOREACH(task, move->tasks.items, move->tasks.count)
		(void)pid_list_add(&lease->care.threads, task->tid);
}

bool drift_repair(Manager *manager, Lease *lease)
{
	const IdSet *cpus = &lease->placement.cpus;
	_cleanup_(move_clear) Move move = { .remap = { *cpus, *cpus } };
	uint64_t now = now_usec();
	bool left;

	if (lease->care.leaving)
		return false;
	if (!id_set_contains(&manager->topology->cpus, cpus))
		return replan(manager, lease, "lost a CPU that went offline");
	if (lease->state != LEASE_RUNNING || lease->foreign || now < lease->care.look_after)
		return false;
	if (lease->care.strikes && now - lease->care.look_after > STRIKE_TIME)
		end_contest(manager, lease);
	if (is_as_last_seen(lease))
		return false;
	(void)move_run(manager, lease, &move, NULL);
	report_skipped(lease, &move);
	left = has_left_cpuset(manager, lease, &move);
	remember_threads(lease, &move);
	if (left)
		return replan(manager, lease, "lost a CPU from its cpuset");
	if (!move.moved)
		return false;
	lease->repairs++;
	count_strike(lease, move.first_moved, now);
	(void)ledger_update(manager->ledger, lease, "repaired", NULL);
	return true;
}
