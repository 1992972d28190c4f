/*
 * A look is one scan for the cores on which strangers have a runnable thread. CPU time would
 * mislead: a job on the same core takes part of it, and short processes exit before they are read.
 */
#include "daemon/process/strangers.h"

#include "daemon/plan/bounds.h"
#include "daemon/plan/rank.h"
#include "daemon/plan/weight.h"
#include "daemon/process/priority.h"
#include "lib/clock.h"

/* A process that has gained less since the last look is not read. */
#define GAIN_MIN (20 * USEC_PER_MSEC)

/* The heaviest job that would yield this core to a stranger. NULL if none, or on a firm core. */
static const Lease *job_at(const Topology *topology, const Leases *leases, int core)
{
	int node = topology->nodes[topology->cores[core].node].id;
	const Lease *job = NULL;

	LEASES_FOREACH(lease, leases) {
		if (lease->parent[0])
			continue;
		if (lease->placement.kind == LEASE_FIRM &&
		    id_set_has(&lease->placement.cores, core))
			return NULL;
		if (lease_steps_aside(lease) && id_set_has(&lease->placement.mems, node) &&
		    (!job || lease_weight(lease).among_users > lease_weight(job).among_users))
			job = lease;
	}
	return job;
}

static void look_at_thread(Strangers *strangers, const Topology *topology, const Leases *leases,
			   pid_t pid, pid_t tid)
{
	IdSet cpu = {}, core;
	Priority priority;
	const Lease *job;
	ProcStat stat;

	/* A probe gives its cores up to a launch. */
	if (proc_stat_read(pid, tid, &stat) < 0 || stat.state != 'R' ||
	    streq(stat.name, "numapin-probe"))
		return;
	id_set_add(&cpu, stat.last_cpu);
	core = topology_cores_of(topology, &cpu);
	if (id_set_contains(&strangers->found, &core) ||
	    !(job = job_at(topology, leases, id_set_first(&core))))
		return;
	priority = priority_of_thread("", pid, tid);
	if (!priority_gives_way(&priority, 1, &job->priority))
		id_set_unite(&strangers->found, &core);
}

/* A process that is bound outside its lease counts as a stranger to other jobs. */
static bool is_bound_outside(const Leases *bound, const ProcessEntry *entry)
{
	const Lease *lease = leases_find_member(bound, entry->id);
	IdSet mask, leased = placement_mask(&lease->placement);

	return affinity_get(entry->id.pid, &mask) >= 0 && !id_set_contains(&leased, &mask);
}

int strangers_look(Strangers *strangers, ProcessTable *processes, const Topology *topology,
		   const Leases *leases, uint64_t deadline)
{
	_cleanup_(leases_clear) Leases bound = {};
	pid_t self = getpid();

	LEASES_FOREACH(lease, leases)
		if (!id_set_is_empty(&lease->bound.outside))
			(void)leases_add(&bound, lease);
	ARRAY_FOREACH(entry, processes->entries.items, processes->entries.count) {
		uint64_t before = entry->cpu_time;
		pid_t pid = entry->id.pid;

		if (pid < strangers->pid || pid == self ||
		    (entry->owner && !leases_find_member(&bound, entry->id)))
			continue;
		if (pid > strangers->pid) {
			strangers->pid = pid;
			pid_list_clear(&strangers->threads);
			if (!entry->owner)
				entry->cpu_time = process_cpu_usec(pid);
			if (entry->owner ? is_bound_outside(&bound, entry)
					 : !before || entry->cpu_time >= before + GAIN_MIN)
				(void)proc_list_threads(pid, &strangers->threads);
		}
		while (strangers->threads.count > 0 && now_usec() <= deadline)
			look_at_thread(strangers, topology, leases, pid,
				       strangers->threads.pids[--strangers->threads.count]);
		if (now_usec() > deadline)
			return -EAGAIN;
	}
	pid_list_clear(&strangers->threads);
	return 0;
}

static unsigned count_in(const IdSet *cores, const IdSet *node)
{
	IdSet here = *cores;

	id_set_intersect(&here, node);
	return id_set_count(&here);
}

/*
 * Chooses the cores of a node to leave to strangers. The kernel moves an unpinned thread to a free
 * core anyway, so cores that were busy in every look come first.
 */
static void choose_cores(const Strangers *strangers, const IdSet *node, IdSet *chosen)
{
	unsigned least = ID_SET_SIZE, most = 0, count = count_in(&strangers->cores, node);
	IdSet always = *node, left = *node;

	ARRAY_FOREACH(look, strangers->looks, STRANGER_LOOKS) {
		least = MIN(least, count_in(look, node));
		if (look < strangers->looks + STRANGER_MISSES)
			most = MAX(most, count_in(look, node));
		id_set_intersect(&always, look);
	}
	for (count = MIN(MAX(count, least), most); count > 0; count--) {
		uint64_t best[3] = { UINT64_MAX };
		int winner = -1;

		ID_SET_FOREACH(core, &left)
			if (IMPROVES(best, !id_set_has(&always, core),
				     !id_set_has(&strangers->cores, core),
				     !id_set_has(&strangers->looks[0], core)))
				winner = core;
		id_set_remove(&left, winner);
		id_set_add(chosen, winner);
	}
}

void strangers_end_look(Strangers *strangers, const Topology *topology)
{
	IdSet chosen = {};

	memmove(strangers->looks + 1, strangers->looks, sizeof(strangers->looks) - sizeof(IdSet));
	strangers->looks[0] = strangers->found;
	for (IdSet left = topology_cores_of(topology, &topology->cpus); !id_set_is_empty(&left);) {
		IdSet node = topology_take_domain(topology, &left, DOMAIN_NODE);

		choose_cores(strangers, &node, &chosen);
	}
	strangers->cores = chosen;
	strangers->found = (IdSet){};
	strangers->pid = 0;
	pid_list_clear(&strangers->threads);
}
