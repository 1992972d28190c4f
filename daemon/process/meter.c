#include "daemon/process/meter.h"

#include <math.h>

#include "daemon/plan/bounds.h"

#define AVERAGE_TIME (800 * USEC_PER_MSEC)
/* A job with more processes lends nothing, since reading them all would take too long. */
#define LENDER_PROCESSES_MAX 256
/* A thread that is runnable gets a slice of this much at least, however low its priority. */
#define SLICE_MIN 500
#define PAUSE_PER_LOOK 100
/* Larger jobs are judged by CPU clocks alone: reading their threads would delay callers. */
#define LOOK_THREADS_MAX 256
#define STEADY_TIME USEC_PER_SEC
/* Until then, work on one thread is taken for loading a model, which ends. */
#define START_TIME (10 * USEC_PER_SEC)
/* A nearly idle job that claims its cores at this many checks in a row claims them falsely. */
#define IDLE_CLAIMS_MAX 3

void meter_clear(Meter *meter)
{
	free(meter->clocks);
	*meter = (Meter){};
}

static int by_pid(const void *a, const void *b)
{
	return *(const pid_t *)a - *(const pid_t *)b;
}

static const ProcessClock *find_clock(const Meter *meter, pid_t pid)
{
	return meter->clocks ? bsearch(&pid, meter->clocks, meter->clock_count,
				       sizeof(ProcessClock), by_pid)
			     : NULL;
}

/* A process has to run to wait for a child, so an idle one's file need not be read. */
static ProcessClock read_clock(const Meter *meter, pid_t pid, bool *has_reaped)
{
	const ProcessClock *then = find_clock(meter, pid);
	ProcessClock clock = { pid, process_cpu_usec(pid) };
	ProcStat stat;

	if (then && then->own == clock.own)
		return *then;
	if (proc_stat_read(pid, 0, &stat) >= 0)
		clock.children = stat.children_ticks * usec_per_tick();
	*has_reaped |= then && clock.children > then->children;
	return clock;
}

/*
 * Adds the new CPU time to `unbooked`. Reaping a child adds its whole CPU time to the parent, so
 * the part that was counted already is subtracted. That time may appear in the parent one reading
 * later, or never.
 */
static void book_gains(Meter *meter, const ProcessClock *clocks, size_t count,
		       uint64_t former_total)
{
	uint64_t reaped = 0, vanished = former_total, older;

	ARRAY_FOREACH(clock, clocks, count) {
		const ProcessClock *found = find_clock(meter, clock->pid);
		ProcessClock then = found && found->own <= clock->own ? *found : (ProcessClock){};

		meter->unbooked += clock->own - then.own;
		reaped += clock->children - MIN(then.children, clock->children);
		vanished -= MIN(then.own + then.children, vanished);
	}
	older = MIN(meter->unclaimed, reaped);
	reaped -= older;
	meter->unbooked += reaped - MIN(vanished, reaped);
	meter->unclaimed = vanished - MIN(vanished, reaped);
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
	if (meter->read_at)
		book_gains(meter, clocks, members->count, before);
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
	meter->read_at = meter->averaged_at = meter->started_at = now;
	meter->settles_at = is_newcomer ? 0 : now + IDLE_TIME;
	meter->use.settled = is_newcomer;
}

/* Returns the CPUs that the job has surely kept busy since the last reading. */
static double read_use(Meter *meter, const Lease *lease, uint64_t now)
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
		meter->settles_at = now + IDLE_TIME;
	return counter_share(0, meter->gained, elapsed);
}

/* Counts up to `most` threads that want a CPU. Returns false where no look is due. */
static bool look_at_threads(Meter *meter, const Lease *lease, unsigned most, unsigned meters,
			    uint64_t now)
{
	_cleanup_(tasks_clear) Tasks tasks = {};
	uint64_t began = clock_usec(CLOCK_THREAD_CPUTIME_ID);
	ProcStat stat;

	if (now < meter->look_after || tasks_count(lease) > LOOK_THREADS_MAX ||
	    tasks_list(lease, &tasks) < 0)
		return false;
	meter->runnable = 0;
	ARRAY_FOREACH(task, tasks.items, tasks.count)
		if (meter->runnable < most)
			meter->runnable +=
				proc_stat_read(task->process.pid, task->tid, &stat) >= 0 &&
				stat.state == 'R';
	meter->look_after =
		now + (clock_usec(CLOCK_THREAD_CPUTIME_ID) - began) * PAUSE_PER_LOOK * meters;
	return true;
}

/* Others can keep a job from gaining CPU time, so its clocks alone may understate it. */
void meter_sample(Meter *meter, const Lease *lease, bool lending, unsigned meters, uint64_t now)
{
	double used = read_use(meter, lease, now);
	UseSample sample = { (unsigned)ceil(MAX(used - CORE_DEMAND, 0)) };
	bool is_full = used >= FULL_USE * MAX(id_set_count(&lease->placement.cores), 1U);
	unsigned before = meter->runnable;

	if (meter->gained < SLICE_MIN && !before) {
		sample.rests = true;
	} else if ((lending || (!is_full && lease->placement.kind != LEASE_FIRM)) &&
		   look_at_threads(meter, lease, lending ? UINT_MAX : 1, meters, now)) {
		sample.cpus = MAX(sample.cpus, MIN(before, meter->runnable));
		sample.rests = !is_full && meter->runnable == 0;
		sample.worked_for = MIN(now - meter->read_at, SAMPLE_TIME);
	} else if (is_full) {
		meter->runnable = 0;
	}
	if (is_full)
		sample.worked_for = now - meter->read_at;
	/*
	 * The job wants more cores than it has kept. Its true demand cannot be measured beside a
	 * background job, so it gets all lent cores back.
	 */
	if (lending && sample.cpus > lease_cores_in_use(lease)) {
		meter->settles_at = now + IDLE_TIME;
		meter->use.counted = false;
	}
	meter_note(meter, lease, sample, now);
}

static uint16_t *peak_at(Meter *meter, uint64_t period)
{
	return &meter->peaks[period % ELEMENTSOF(meter->peaks)];
}

void meter_note(Meter *meter, const Lease *lease, UseSample sample, uint64_t now)
{
	uint64_t period = now / PEAK_TIME, last = meter->read_at / PEAK_TIME;
	Use *use = &meter->use;

	for (uint64_t i = 0; i < MIN(period - last, ELEMENTSOF(meter->peaks)); i++)
		*peak_at(meter, period - i) = 0;
	*peak_at(meter, period) = MAX(*peak_at(meter, period), sample.cpus);
	meter->read_at = now;
	meter->worked_for = sample.rests ? 0 : meter->worked_for + sample.worked_for;

	use->peak = 0;
	ARRAY_FOREACH(peak, meter->peaks, ELEMENTSOF(meter->peaks))
		use->peak = MAX(use->peak, *peak);
	use->settled = now >= meter->settles_at;
	use->counted = use->counted && use->peak;
	use->steady = meter->worked_for >= STEADY_TIME &&
		      (use->steady || use->peak > 1 || use->busy_threads > 1 ||
		       lease->following.working || now - meter->started_at >= START_TIME);
}

void meter_note_claim(Meter *meter, bool claims)
{
	meter->idle_claims =
		claims && meter->use.average < CORE_DEMAND / 2 ? meter->idle_claims + 1 : 0;
	meter->use.is_claimed = claims;
	meter->use.claims_are_false = meter->idle_claims >= IDLE_CLAIMS_MAX;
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
