#include "daemon/probe/schedule.h"

#include "daemon/plan/size.h"
#include "daemon/probe/ladder.h"

/* A size at least this near the fastest, in speed, could swap places with it by chance. */
#define CLOSE_CALL 0.85
/* Refining stops when the best size is known to within 1/16, or after 7 extra cases. */
#define REFINE_RESOLUTION 16
#define REFINE_CASES_MAX 7

typedef struct Search {
	const Schedule *schedule;
	SizeLadder ladder;
	const IdSet *rungs; /* the ladder's sizes that stage_rungs() is at */
	unsigned team; /* the most cores that a plan would give one instance of the current class */
	ProbeCase next;
	size_t count;
} Search;

/* One instance without SMT, by size: what a request for latency is planned from. */
typedef struct Curve {
	IdSet tried;
	const Trial *fastest;
	const Trial *fewest; /* within the tolerance of the fastest */
} Curve;

/* `base` names a class and a precision, on one core of the fastest kind. */
typedef void (*Stage)(Search *search, ProbeCase base);

static void want(Search *search, ProbeCase probe_case, unsigned attempts)
{
	const Trial *trial = trials_find(search->schedule->trials, &probe_case);

	if (trial ? trial->attempts >= attempts : attempts > 1)
		return;
	if (probe_case.cores * probe_case.instances > search->ladder.budget)
		return;
	if (search->count++ == 0)
		search->next = probe_case;
}

static void want_size(Search *search, ProbeCase probe_case, unsigned cores)
{
	probe_case.cores = cores;
	want(search, probe_case, 1);
}

static const Trial *clean_trial(const Search *search, ProbeCase probe_case, int cores)
{
	const Trial *trial;

	probe_case.cores = cores;
	trial = trials_find(search->schedule->trials, &probe_case);
	return trial && trial->record.status == RECORD_OK ? trial : NULL;
}

static Curve curve_of(const Search *search, ProbeCase base)
{
	const Trials *trials = search->schedule->trials;
	Curve curve = {};

	ARRAY_FOREACH(trial, trials->items, trials->count) {
		base.cores = trial->probe_case.cores;
		if (!probe_case_equal(&trial->probe_case, &base) || base.cores > search->team)
			continue;
		id_set_add(&curve.tried, base.cores);
		if (trial->record.status == RECORD_OK &&
		    (!curve.fastest || trial->record.gflops > curve.fastest->record.gflops))
			curve.fastest = trial;
	}
	ID_SET_FOREACH(cores, &curve.tried) {
		const Trial *trial = clean_trial(search, base, cores);

		if (trial && curve.fastest && !curve.fewest &&
		    trial->record.gflops >=
			    curve.fastest->record.gflops * (1 - search->schedule->tolerance))
			curve.fewest = trial;
	}
	return curve;
}

/* The highest member below `size`, or -1. */
static int size_below(const IdSet *sizes, unsigned size)
{
	int below = -1;

	ID_SET_FOREACH(other, sizes)
		if ((unsigned)other < size)
			below = other;
	return below;
}

static void stage_rungs(Search *search, ProbeCase base)
{
	ID_SET_FOREACH(size, search->rungs)
		if ((unsigned)size <= search->team || search->rungs != &search->ladder.powers)
			want_size(search, base, size);
}

static void want_between(Search *search, ProbeCase base, int low, int high, unsigned best)
{
	unsigned middle = (low + high) / 2;

	/* Above 16 cores, try even sizes only: one core is less than the resolution. */
	if (low > 0 && high - low > (int)MAX(best / REFINE_RESOLUTION, 1U))
		want_size(search, base, middle > REFINE_RESOLUTION ? size_even(middle) : middle);
}

/* Halves the gaps around the fastest size, and the one below the size that would be chosen. */
static void stage_refine(Search *search, ProbeCase base)
{
	const SizeLadder *ladder = &search->ladder;
	Curve curve = curve_of(search, base);
	unsigned rungs = id_set_count(&ladder->ends) + id_set_count(&ladder->edges) +
			 id_set_count(&ladder->powers);
	unsigned fastest, fewest;

	if (!curve.fewest || id_set_count(&curve.tried) >= rungs + REFINE_CASES_MAX)
		return;
	fastest = curve.fastest->probe_case.cores;
	fewest = curve.fewest->probe_case.cores;
	want_between(search, base, size_below(&curve.tried, fewest), fewest, fewest);
	if (fastest != fewest)
		want_between(search, base, size_below(&curve.tried, fastest), fastest, fastest);
	want_between(search, base, fastest, id_set_next(&curve.tried, fastest), fastest);
}

static void repeat_if_close(Search *search, const Trial *a, const Trial *b, unsigned attempts)
{
	if (!a || !b || a == b ||
	    MIN(a->record.gflops, b->record.gflops) <
		    CLOSE_CALL * MAX(a->record.gflops, b->record.gflops))
		return;
	want(search, a->probe_case, attempts);
	want(search, b->probe_case, attempts);
}

static void repeat_close_calls(Search *search, ProbeCase base, unsigned attempts)
{
	Curve curve = curve_of(search, base);
	int rival;

	if (!curve.fewest)
		return;
	/* The size that a little luck would have chosen instead. */
	if (curve.fewest != curve.fastest)
		rival = (int)curve.fewest->probe_case.cores;
	else if (curve.fastest->probe_case.cores > 1)
		rival = size_below(&curve.tried, curve.fastest->probe_case.cores);
	else
		rival = id_set_next(&curve.tried, 1);
	repeat_if_close(search, clean_trial(search, base, rival), curve.fastest, attempts);
	if (base.dtype != DTYPE_FP32) {
		base.dtype = DTYPE_FP32;
		repeat_if_close(search, curve_of(search, base).fastest, curve.fastest, attempts);
	}
}

/* Two stages, so that other cases are measured between the attempts at one case. */
static void stage_second_attempts(Search *search, ProbeCase base)
{
	repeat_close_calls(search, base, 2);
}

static void stage_last_attempts(Search *search, ProbeCase base)
{
	repeat_close_calls(search, base, ATTEMPTS_MAX);
}

/* The one with fewer results goes next. An earlier probe's record counts as one attempt. */
static void repeat_in_turn(Search *search, const Trial *trial, const Trial *other)
{
	if (trial->speed_count <= other->speed_count)
		want(search, trial->probe_case,
		     trial->inherited ? 2 * ATTEMPTS_MAX - 1 : ATTEMPTS_MAX);
}

/* A dip (see trials.h) makes plans use fewer cores, so both of its sizes are measured again. */
static void repeat_dips(Search *search, ProbeCase base, size_t count)
{
	const Trials *trials = search->schedule->trials;

	ARRAY_FOREACH(trial, trials->items, count) {
		const Trial *rival;

		if (trial->record.workload != base.workload || trial->record.dtype != base.dtype)
			continue;
		rival = trials_unconfirmed_rival(trials, trial, search->schedule->tolerance);
		if (rival) {
			repeat_in_turn(search, rival, trial);
			repeat_in_turn(search, trial, rival);
		}
	}
}

/* The newest case waits, so that one burst of noise does not slow both of its attempts. */
static void stage_earlier_dips(Search *search, ProbeCase base)
{
	repeat_dips(search, base, MAX(search->schedule->trials->count, 1U) - 1);
}

static void stage_all_dips(Search *search, ProbeCase base)
{
	repeat_dips(search, base, search->schedule->trials->count);
}

/* As many instances as fit without one crossing a node, or a socket, that could hold it. */
static void want_layout(Search *search, ProbeCase probe_case, unsigned cores)
{
	const SizeLadder *ladder = &search->ladder;
	Domain domain = cores <= ladder->sizes[DOMAIN_NODE] ? DOMAIN_NODE : DOMAIN_SOCKET;

	probe_case.cores = cores;
	probe_case.instances =
		MIN(topology_parts_in(search->schedule->topology, &ladder->cores, domain, cores),
		    ladder->budget / cores);
	if (probe_case.instances > 1)
		want(search, probe_case, 1);
}

static void stage_layouts(Search *search, ProbeCase base)
{
	const SizeLadder *ladder = &search->ladder;
	/* A virtual machine may show an L3 cache for each core. */
	unsigned l3 = ladder->sizes[ladder->sizes[DOMAIN_L3] > 1 ? DOMAIN_L3 : DOMAIN_NODE];
	IdSet sizes = {};

	if (!search->schedule->scope->throughput)
		return;
	id_set_add(&sizes, 1);
	/* Each is widened to an equal part of an L3 group, so that few cores are left over. */
	for (unsigned size = 2; size <= l3; size *= size < 4 ? 2 : 4)
		id_set_add(&sizes, l3 / (l3 / size));
	for (Domain domain = DOMAIN_L3; domain < DOMAIN_HOST; domain++)
		id_set_add(&sizes, ladder->sizes[domain]);
	ID_SET_FOREACH(size, &sizes)
		want_layout(search, base, size);
}

/* A plan takes SMT where it wins, so a narrow win is measured again. */
static void stage_smt(Search *search, ProbeCase base)
{
	Curve curve = curve_of(search, base);
	IdSet sizes = search->ladder.ends;

	if (!search->schedule->scope->smt || !search->ladder.smt)
		return;
	id_set_add(&sizes, (int)search->team);
	if (curve.fewest)
		id_set_add(&sizes, curve.fewest->probe_case.cores);
	base.smt = true;
	ID_SET_FOREACH(size, &sizes) {
		const Trial *trial = clean_trial(search, base, size);

		want_size(search, base, size);
		if (trial && curve.fastest && trial->record.gflops > curve.fastest->record.gflops)
			repeat_if_close(search, trial, curve.fastest, ATTEMPTS_MAX);
	}
}

static void stage_slow_kinds(Search *search, ProbeCase base)
{
	const Topology *topology = search->schedule->topology;

	while (search->schedule->scope->survey && ++base.core_kind < topology->kind_count) {
		IdSet cores =
			topology_cores_of_kind(topology, &search->ladder.cores, base.core_kind);
		unsigned count = MIN(id_set_count(&cores), search->ladder.budget);

		if (count > 0)
			want_size(search, base, 1);
		if (count > 1)
			want_size(search, base, count);
	}
}

/*
 * Symmetric CPU sets are measured on one node only, which would hide a faulty node. So each node is
 * checked: decoding reveals a missing DIMM, and an encoder reveals a hot socket.
 */
static void stage_compare_nodes(Search *search, ProbeCase base)
{
	const Topology *topology = search->schedule->topology;
	const SizeLadder *ladder = &search->ladder;
	const Trial *best = NULL;
	IdSet nodes = {};

	if (!search->schedule->scope->survey || base.dtype != DTYPE_FP32 ||
	    (base.workload != WORKLOAD_DECODE && base.workload != WORKLOAD_ENCODER))
		return;
	base.cores = ladder->budget;
	for (IdSet left = ladder->fast_cores; !id_set_is_empty(&left);) {
		IdSet part = topology_take_domain(topology, &left, DOMAIN_NODE);

		if (2 * id_set_count(&part) < ladder->sizes[DOMAIN_NODE])
			continue;
		id_set_add(&nodes, topology->nodes[topology->cores[id_set_first(&part)].node].id);
		base.cores = MIN(base.cores, id_set_count(&part));
	}
	if (id_set_count(&nodes) < 2)
		return;
	ID_SET_FOREACH(node, &nodes) {
		const Trial *trial;

		base.checked_node = node;
		want(search, base, 1);
		trial = clean_trial(search, base, base.cores);
		if (trial && (!best || trial->record.gflops > best->record.gflops))
			best = trial;
	}
	/* A node that seems slow is measured again, since one result may be chance. */
	ID_SET_FOREACH(node, &nodes) {
		const Trial *trial;

		base.checked_node = node;
		trial = clean_trial(search, base, base.cores);
		if (best && trial &&
		    trial->record.gflops < best->record.gflops * (1 - search->schedule->tolerance))
			want(search, base, ATTEMPTS_MAX);
	}
}

/* Repeats disturbed cases, unless most were disturbed: on a busy host a retry is no better. */
static void stage_disturbed(Search *search, ProbeCase base)
{
	const Trials *trials = search->schedule->trials;
	Curve curve = curve_of(search, base);
	size_t disturbed = 0;

	ARRAY_FOREACH(trial, trials->items, trials->count)
		disturbed += trial->record.status == RECORD_DISTURBED;
	if (2 * disturbed > trials->count)
		return;
	ID_SET_FOREACH(cores, &curve.tried) {
		const Trial *trial;

		base.cores = cores;
		trial = trials_find(trials, &base);
		if (trial && trial->record.status == RECORD_DISTURBED)
			want(search, base, 2);
	}
}

static void stage_doubtful(Search *search, ProbeCase base)
{
	const Records *doubtful = search->schedule->doubtful;

	ARRAY_FOREACH(record, doubtful->items, doubtful->count)
		if (record->workload == base.workload && record->dtype == base.dtype &&
		    scope_covers(search->schedule->scope, record, search->ladder.budget))
			want(search, probe_case_of_record(record), 1);
}

/* Whether the precision has no kernel, or has failed at every size tried (three at least). */
static bool is_hopeless(const Trials *trials, ProbeCase base)
{
	unsigned tried = 0, failed = 0;

	ARRAY_FOREACH(trial, trials->items, trials->count) {
		if (trial->probe_case.workload != base.workload ||
		    trial->probe_case.dtype != base.dtype)
			continue;
		if (trial->record.status == RECORD_UNSUPPORTED)
			return true;
		tried++;
		failed += trial->record.status == RECORD_FAILED;
	}
	return failed == tried && failed >= ATTEMPTS_MAX;
}

static void run_stage(Search *search, Stage stage)
{
	static const Workload workloads[] = { WORKLOAD_CUSTOM, WORKLOAD_ENCODER, WORKLOAD_DECODE,
					      WORKLOAD_BATCH, WORKLOAD_SMALL };
	const Scope *scope = search->schedule->scope;

	ARRAY_FOREACH(workload, workloads, ELEMENTSOF(workloads)) {
		search->team = MIN(size_team_limit(search->schedule->topology,
						   &search->ladder.cores, *workload),
				   search->ladder.budget);
		DTYPE_FOREACH(dtype, scope->dtype) {
			ProbeCase base = { *workload,
					   scope->shape,
					   dtype,
					   .cores = 1,
					   .instances = 1,
					   .core_kind = search->ladder.fast_kind,
					   .checked_node = -1 };

			if (scope_has(scope, *workload, dtype) &&
			    !is_hopeless(search->schedule->trials, base))
				stage(search, base);
		}
	}
}

size_t schedule_next(const Schedule *schedule, ProbeCase *ret_case)
{
	/* After the ladder, the most useful first. */
	static const Stage stages[] = {
		stage_earlier_dips, stage_compare_nodes,   stage_layouts,
		stage_refine,       stage_second_attempts, stage_last_attempts,
		stage_all_dips,     stage_disturbed,       stage_smt,
		stage_slow_kinds,   stage_doubtful,
	};
	Search search = { .schedule = schedule };
	const IdSet *rungs[] = { &search.ladder.ends, &search.ladder.edges, &search.ladder.powers };

	size_ladder_build(&search.ladder, schedule->topology, &schedule->cpus, schedule->max_cores);
	if (search.ladder.budget == 0)
		return 0;
	for (size_t i = 0; i < ELEMENTSOF(rungs); i++) {
		search.rungs = rungs[i];
		run_stage(&search, stage_rungs);
	}
	ARRAY_FOREACH(stage, stages, ELEMENTSOF(stages))
		run_stage(&search, *stage);
	if (search.count > 0)
		*ret_case = search.next;
	return search.count;
}
