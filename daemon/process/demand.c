#include "daemon/process/demand.h"

void demand_clear(Demand *demand)
{
	free(demand->looks[0].items);
	free(demand->looks[1].items);
	free(demand->processes);
	*demand = (Demand){};
}

static int by_tid(const void *a, const void *b)
{
	return ((const Reading *)a)->tid - ((const Reading *)b)->tid;
}

int demand_look(Demand *demand, const Tasks *tasks)
{
	Reading *readings = calloc(tasks->count + 1, sizeof(*readings));

	if (!readings)
		return -ENOMEM;
	demand->begun = demand->begun ?: now_usec();
	for (size_t i = 0; i < tasks->count; i++)
		readings[i] = (Reading){ tasks->items[i].tid, tasks->items[i].process.pid };
	qsort(readings, tasks->count, sizeof(*readings), by_tid);
	demand->looks[demand->look_count].items = readings;
	demand->looks[demand->look_count++].count = tasks->count;
	return 0;
}

static void count_in_process(Demand *demand, pid_t pid)
{
	for (size_t i = demand->process_count; i-- > 0;)
		if (demand->processes[i].pid == pid) {
			demand->processes[i].threads++;
			return;
		}
	(void)ARRAY_APPEND(demand->processes, demand->process_count, (BusyProcess){ pid, 1 });
}

static void count_busy_threads(Demand *demand)
{
	double sum = 0;

	ARRAY_FOREACH(now, demand->looks[1].items, demand->looks[1].count) {
		const Reading *first = bsearch(now, demand->looks[0].items, demand->looks[0].count,
					       sizeof(*now), by_tid);
		ThreadClocks then = first && first->clocks.read_at
					    ? first->clocks
					    : THREAD_CLOCKS_UNBORN(demand->begun);
		double share = now->clocks.read_at ? thread_demand(&then, &now->clocks) : 0;

		sum += share;
		if (share >= CORE_DEMAND) {
			demand->threads++;
			count_in_process(demand, now->pid);
			id_set_add(&demand->cpus, now->clocks.cpu);
		}
	}
	/* Many threads that each do a little need cores too. */
	demand->threads = MAX(demand->threads, (unsigned)(sum + 0.5));
	demand->finished = true;
}

int demand_read(Demand *demand, uint64_t deadline)
{
	typeof(demand->looks[0]) *look = &demand->looks[demand->look_count - 1];

	while (look->done < look->count) {
		Reading *reading = &look->items[look->done++];

		(void)thread_clocks_read(reading->pid, reading->tid, &reading->clocks);
		if (now_usec() > deadline)
			return -EAGAIN;
	}
	if (demand->look_count == ELEMENTSOF(demand->looks))
		count_busy_threads(demand);
	return 0;
}
