/* Programs that run on a lease's cores with no right to them. */
#include "client/commands/status/view.h"
#include "client/observe/members.h"
#include "lib/text.h"

#define SLEEPING_DEMAND 0.01

static double demand_on(const Process *process, const IdSet *cpus)
{
	double demand = 0;

	ARRAY_FOREACH(thread, process->threads, process->thread_count)
		demand += id_set_has(cpus, thread->cpu) ? thread->demand : 0;
	return demand;
}

/* The busiest process there whose own lease, if it has one, is elsewhere. NULL for none. */
static const Process *find_intruder(const StatusView *view, const IdSet *cpus)
{
	const Process *worst = NULL;
	double most = IDLE_LOAD;

	ARRAY_FOREACH(process, view->sample->processes, view->sample->process_count) {
		double demand = demand_on(process, cpus);
		IdSet allowed;

		if (demand <= most)
			continue;
		allowed = status_lease_mask(status_find_lease(view->status, process->pid));
		if (!id_set_overlaps(&allowed, cpus)) {
			worst = process;
			most = demand;
		}
	}
	return worst;
}

bool is_intruded_on(const StatusView *view, const json_t *lease, const IdSet *cpus)
{
	double here = 0, anywhere = 0;
	bool is_seen = false;

	for (size_t i = 0; status_member(lease, i); i++) {
		const Process *process = sample_find(view->sample, status_member(lease, i));

		if (!process)
			continue;
		is_seen = true;
		here += demand_on(process, cpus);
		anywhere += process->demand;
	}
	/* The intruder may be hidden from this user, or be many processes that are each short. */
	return is_seen && here < IDLE_LOAD &&
	       (anywhere < SLEEPING_DEMAND || find_intruder(view, cpus));
}

void print_intruders(const StatusView *view)
{
	const json_t *lease;
	size_t i;

	json_array_foreach(view->leases, i, lease) {
		IdSet cpus = json_get_id_set(lease, "cpus");
		const Process *intruder =
			status_member(lease, 0) ? find_intruder(view, &cpus) : NULL;

		if (!intruder)
			continue;
		printf("  %c has an intruder on its cores: ", view_letter(i));
		text_print(stdout, intruder->stat.name);
		printf(" (%d)\n", intruder->pid);
	}
}
