#include "daemon/process/meter.h"

#include <math.h>

#define AVERAGE_TIME (800 * USEC_PER_MSEC)
/* A job with more processes lends nothing, since reading them all would take too long. */
#define LENDER_PROCESSES_MAX 256
/* A thread that is runnable gets a slice of this much at least, however low its priority. */
#define SLICE_MIN 500
#define PAUSE_PER_LOOK 100
/* A larger job's waking shows in its clocks, and a look would keep callers waiting. */
#define LOOK_THREADS_MAX 256

void meter_clear(Meter *meter)
{
	free(meter->clocks);
	*meter = (Meter){};
}

static int by_pid(const void *a, const void *b)
{
	return *(const pid_t *)a - *(const pid_t *)b;
}

/* A process has to run to wait for a child, so an idle one's file need not be read. */
static ProcessClock read_clock(const Meter *meter, pid_t pid, bool *has_reaped)
{
	const ProcessClock *then = meter->clocks ? bsearch(&pid, meter->clocks, meter->clock_count,
							   sizeof(*then), by_pid)
						 : NULL;
	ProcessClock clock = { pid, process_cpu_usec(pid) };
	ProcStat stat;

	if (then && then->own == clock.own)
		return *then;
	if (proc_stat_read(pid, 0, &stat) >= 0)
		clock.children = stat.children_ticks * usec_per_tick();
	*has_reaped |= then && clock.children > then->children;
	return clock;
}

/* Returns the CPU time since the last call. An ended process's time is in its parent's. */
static uint64_t read_clocks(Meter *meter, const ProcessIds *members)
{
	ProcessClock *clocks = calloc(members->count + 1, sizeof(*clocks));
	uint64_t before = meter->total;
	bool has_reaped = false;

	if (!clocks)
		return 0;
	meter->total = 0;
	for (size_t i = 0; i < members->count; i++) {
		clocks[i] = read_clock(meter, members->items[i].pid, &has_reaped);
		meter->total += clocks[i].own + clocks[i].children;
	}
	qsort(clocks, members->count, sizeof(*clocks), by_pid);
	free(meter->clocks);
	meter->clocks = clocks;
	meter->clock_count = members->count;
	/* Children's time comes in whole ticks, of which one may have built up over minutes. */
	before += has_reaped * usec_per_tick();
	return meter->total - MIN(before, meter->total);
}

void meter_start(Meter *meter, const Lease *lease, bool is_newcomer, uint64_t now)
{
	(void)read_clocks(meter, &lease->members);
	meter->read_at = meter->averaged_at = now;
	meter->lends_from = is_newcomer ? 0 : now + IDLE_TIME;
	meter->use.may_lend = is_newcomer;
}

unsigned meter_read(Meter *meter, const Lease *lease, uint64_t now)
{
	IdSet mask = placement_mask(&lease->placement);
	uint64_t elapsed = now - meter->read_at, gained = read_clocks(meter, &lease->members);
	struct timespec tick = {};

	/* The kernel books a running thread's time only at each tick. */
	(void)clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
	elapsed += tick.tv_nsec / 1000;
	/* A child that is waited for long after its end brings all its time at once. */
	meter->gained = MIN(gained, elapsed * id_set_count(&mask));
	meter->gained_since_average += meter->gained;
	if (now - meter->averaged_at >= AVERAGE_TIME) {
		meter->use.average =
			counter_share(0, meter->gained_since_average, now - meter->averaged_at);
		meter->use.known = true;
		meter->averaged_at = now;
		meter->gained_since_average = 0;
	}
	if (lease->members.count > LENDER_PROCESSES_MAX)
		meter->lends_from = now + IDLE_TIME;
	return (unsigned)ceil(MAX(counter_share(0, meter->gained, elapsed) - CORE_DEMAND, 0));
}

unsigned meter_count_runnable(Meter *meter, const Lease *lease, unsigned meters, uint64_t now)
{
	_cleanup_(tasks_clear) Tasks tasks = {};
	uint64_t began = clock_usec(CLOCK_THREAD_CPUTIME_ID);
	unsigned before = meter->runnable;
	ProcStat stat;

	if (now < meter->look_after || (meter->gained < SLICE_MIN && !before) ||
	    tasks_count(lease) > LOOK_THREADS_MAX || tasks_list(lease, &tasks) < 0)
		return 0;
	meter->runnable = 0;
	ARRAY_FOREACH(task, tasks.items, tasks.count)
		meter->runnable += proc_stat_read(task->process.pid, task->tid, &stat) >= 0 &&
				   stat.state == 'R';
	meter->look_after =
		now + (clock_usec(CLOCK_THREAD_CPUTIME_ID) - began) * PAUSE_PER_LOOK * meters;
	return MIN(before, meter->runnable);
}

static uint16_t *peak_at(Meter *meter, uint64_t period)
{
	return &meter->peaks[period % ELEMENTSOF(meter->peaks)];
}

/* A loan that was shorter than the wait for it was not worth its recall. */
static void recall(Meter *meter, uint64_t now)
{
	bool was_short = meter->lends_from && now - meter->lent_at < IDLE_TIME;

	meter->extra_idle_time =
		was_short ? MIN(2 * meter->extra_idle_time + IDLE_TIME, IDLE_TIME_MAX - IDLE_TIME)
			  : 0;
	meter->lends_from = now + IDLE_TIME + meter->extra_idle_time;
	meter->use.counted = false;
}

void meter_note(Meter *meter, unsigned cpus, bool lending, unsigned kept, uint64_t now)
{
	uint64_t period = now / PEAK_TIME, last = meter->read_at / PEAK_TIME;
	Use *use = &meter->use;

	meter->lent_at = lending ? meter->lent_at ?: now : 0;
	if (lending && cpus > kept)
		recall(meter, now);
	for (uint64_t i = 0; i < MIN(period - last, ELEMENTSOF(meter->peaks)); i++)
		*peak_at(meter, period - i) = 0;
	*peak_at(meter, period) = MAX(*peak_at(meter, period), cpus);
	meter->read_at = now;

	use->peak = 0;
	for (uint64_t i = 0; i <= MIN((IDLE_TIME + meter->extra_idle_time) / PEAK_TIME, period);
	     i++)
		use->peak = MAX(use->peak, *peak_at(meter, period - i));
	use->may_lend = now >= meter->lends_from;
	use->counted = use->counted && use->peak;
}

void meter_note_demand(Meter *meter, const Demand *demand)
{
	meter->use.counted = true;
	meter->use.found_busy = demand->threads > 0;
	if (!demand->threads)
		return;
	meter->use.busy_threads = demand->threads;
	meter->use.busy_cpus = demand->cpus;
}
