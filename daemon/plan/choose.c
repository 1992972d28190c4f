#include "daemon/plan/choose.h"

#include "daemon/plan/rank.h"

/* A wider spread says that the host was busy, not that a slower size is as good. */
#define NOISE_MAX 0.25

/* The fields of a record that choosing needs. Whole records would not fit the CPU cache. */
typedef struct Point {
	unsigned cores, instances, core_kind;
	bool smt;
	RecordStatus status;
	double gflops, spread;
	uint64_t measured_at;
} Point;

/* The records that answer a question in one precision. */
typedef struct Evidence {
	Point *points;
	size_t count;
	Question question;
	Dtype dtype;
	const Point *sample; /* only points with its status, core kind and use of SMT count */
} Evidence;

/* The measured sizes that frame one size. */
typedef struct Frame {
	const Point *below, *above; /* either may have the size itself */
} Frame;

static bool has_smt(const Record *record)
{
	return record->threads > record->cores;
}

static bool is_relevant(const Record *record, const Question *question, Dtype dtype)
{
	return record->workload == question->workload && record->dtype == dtype &&
	       (record->workload != WORKLOAD_CUSTOM ||
		shape_equal(record->shape, question->shape)) &&
	       (record->status == RECORD_OK || record->status == RECORD_DISTURBED) &&
	       record->checked_node < 0 && record->gflops > 0 && record->cores > 0 &&
	       (record->instances == 1 || question->goal == GOAL_THROUGHPUT) &&
	       (question->until_harm ? record_confirms_harm(record)
				     : !has_smt(record) || question->smt);
}

/* Keep disturbed records of several instances: load can only understate them. */
static bool is_evidence(const Evidence *evidence, const Point *point)
{
	const Point *sample = evidence->sample;

	return (point->status == sample->status || point->instances > 1) &&
	       point->core_kind == sample->core_kind && point->smt == sample->smt;
}

/* Clean records come first, then those of the fastest core kind, then those with SMT as asked. */
static const Point *best_sample(const Evidence *evidence)
{
	uint64_t best[3] = { UINT64_MAX };
	const Point *sample = NULL;

	ARRAY_FOREACH(point, evidence->points, evidence->count)
		if (IMPROVES(best, point->status != RECORD_OK, point->core_kind,
			     point->smt != evidence->question.smt))
			sample = point;
	return sample;
}

static Evidence evidence_gather(const Records *records, const Question *question, Dtype dtype)
{
	Evidence evidence = { .question = *question, .dtype = dtype };

	ARRAY_FOREACH(record, records->items, records->count)
		if (is_relevant(record, question, dtype))
			(void)ARRAY_APPEND(evidence.points, evidence.count,
					   (Point){ record->cores, record->instances,
						    record->core_kind, has_smt(record),
						    record->status, record->gflops, record->spread,
						    record->measured_at });
	evidence.sample = best_sample(&evidence);
	return evidence;
}

/* Whether is_relevant() says the same for both. */
static bool is_alike(const Question *a, const Question *b)
{
	return a->workload == b->workload && shape_equal(a->shape, b->shape) &&
	       a->goal == b->goal && a->smt == b->smt && a->until_harm == b->until_harm;
}

/* The cache owns the points. Returns empty evidence when out of memory. */
static Evidence evidence_for(const Records *records, const Question *question, Dtype dtype)
{
	EvidenceCache *cache = question->cache;
	Evidence evidence;

	ARRAY_FOREACH(known, cache->items, cache->count)
		if (known->dtype == dtype && is_alike(&known->question, question)) {
			known->question = *question;
			return *known;
		}
	evidence = evidence_gather(records, question, dtype);
	if (records->count && ARRAY_APPEND(cache->items, cache->count, evidence) >= 0)
		return evidence;
	free(evidence.points);
	return (Evidence){};
}

void evidence_cache_clear(EvidenceCache *cache)
{
	ARRAY_FOREACH(evidence, cache->items, cache->count)
		free(evidence->points);
	free(cache->items);
	*cache = (EvidenceCache){};
}

static double noise(double spread, double tolerance)
{
	return MAX(tolerance, MIN(spread, NOISE_MAX));
}

static Choice choice_of(const Point *point)
{
	return (Choice){ point->cores,       point->instances,
			 point->gflops,      point->spread,
			 point->measured_at, .disturbed = point->status == RECORD_DISTURBED };
}

static bool is_nearer(const Point *point, const Point *other, bool from_below)
{
	if (!other)
		return true;
	if (point->cores == other->cores)
		return point->gflops > other->gflops;
	return (point->cores > other->cores) == from_below;
}

static Frame frame_of(const Evidence *evidence, unsigned cores)
{
	Frame frame = {};

	ARRAY_FOREACH(point, evidence->points, evidence->count) {
		if (point->instances != 1 || !is_evidence(evidence, point))
			continue;
		if (point->cores <= cores && is_nearer(point, frame.below, true))
			frame.below = point;
		if (point->cores >= cores && is_nearer(point, frame.above, false))
			frame.above = point;
	}
	return frame;
}

/* Needs frame->above. Below the smallest size, the line runs to no speed at no cores. */
static Choice interpolate(const Frame *frame, unsigned cores)
{
	Choice high = choice_of(frame->above), low;

	if (high.cores == cores)
		return high;
	low = frame->below ? choice_of(frame->below) : (Choice){ .measured_at = high.measured_at };
	return (Choice){
		.cores = cores,
		.instances = 1,
		.gflops = low.gflops + (high.gflops - low.gflops) * (cores - low.cores) /
					       (high.cores - low.cores),
		.spread = MAX(low.spread, high.spread),
		.measured_at = MIN(low.measured_at, high.measured_at),
		.interpolated = true,
	};
}

static unsigned most_for_one(const Question *question)
{
	return MIN(question->max_each ?: question->max_cores, question->max_cores);
}

/* Scales a record to the instances that fit. Empty if the record does not answer the question. */
static Choice fit(const Evidence *evidence, const Point *point)
{
	const Question *question = &evidence->question;
	Choice choice = choice_of(point);

	if (!is_evidence(evidence, point) ||
	    (question->cores ? point->cores != question->cores
			     : point->cores > most_for_one(question)))
		return (Choice){};
	choice.instances = MIN(point->instances, question->max_cores / point->cores);
	choice.gflops = point->gflops * choice.instances / MAX(point->instances, 1U);
	return choice;
}

static unsigned size_of(const Choice *choice)
{
	return choice->cores * choice->instances;
}

static Choice choose_settled(const Evidence *evidence, unsigned cores, unsigned instances)
{
	Frame frame = frame_of(evidence, cores);
	Choice choice = {};

	if (frame.above)
		choice = interpolate(&frame, cores);
	else if (frame.below)
		choice = choice_of(frame.below);
	choice.rated_cores = choice.cores;
	choice.cores = cores;
	choice.instances = instances;
	return choice;
}

/* All the cores, unless they are clearly slower. Then the largest measured size that is not. */
static Choice choose_until_harm(const Evidence *evidence, const Choice *fastest)
{
	Choice choice = choose_settled(evidence, most_for_one(&evidence->question), 1);

	while (choice_is_clearly_faster(fastest, &choice, evidence->question.tolerance))
		choice = choice_of(frame_of(evidence, choice.cores - 1).below);
	return choice;
}

static Choice choose_open(const Evidence *evidence)
{
	const Question *question = &evidence->question;
	Frame frame = frame_of(evidence, most_for_one(question));
	Choice fastest = {}, best;
	unsigned largest = 0;
	double enough;

	if (frame.above && !question->cores)
		fastest = interpolate(&frame, most_for_one(question));
	ARRAY_FOREACH(point, evidence->points, evidence->count) {
		Choice choice = fit(evidence, point);

		if (choice.gflops > fastest.gflops)
			fastest = choice;
		if (choice.cores > 0)
			largest = MAX(largest, point->cores * point->instances);
	}
	if (question->until_harm)
		return choose_until_harm(evidence, &fastest);
	largest = MAX(largest, fastest.interpolated ? fastest.cores : 0);

	/* If the largest measured size is the fastest, more cores may be faster still. */
	fastest.open_ended = largest > 0 && size_of(&fastest) == largest &&
			     largest < question->max_cores &&
			     (question->goal != GOAL_THROUGHPUT ||
			      largest + fastest.cores <= question->max_cores);
	if (fastest.open_ended)
		return fastest;

	best = fastest;
	enough = fastest.gflops * (1 - noise(fastest.spread, question->tolerance));
	ARRAY_FOREACH(point, evidence->points, evidence->count) {
		Choice choice = fit(evidence, point);

		if (choice.gflops > 0 && choice.gflops >= enough &&
		    (size_of(&choice) < size_of(&best) ||
		     (size_of(&choice) == size_of(&best) && choice.gflops > best.gflops)))
			best = choice;
	}
	best.measured_at = MIN(best.measured_at, fastest.measured_at);
	return best;
}

static bool all_layouts_are_disturbed(const Evidence *evidence)
{
	bool found = false;

	ARRAY_FOREACH(point, evidence->points, evidence->count) {
		if (point->instances == 1 || !is_evidence(evidence, point))
			continue;
		if (point->status == RECORD_OK)
			return false;
		found = true;
	}
	return found;
}

static Choice choose_in(const Records *records, const Question *question, Dtype dtype)
{
	Evidence evidence = evidence_for(records, question, dtype);
	unsigned cores = question->cores;
	bool settled = cores && question->goal != GOAL_THROUGHPUT;
	Choice choice;

	if (!evidence.sample)
		return (Choice){};
	choice = settled ? choose_settled(&evidence, cores, 1) : choose_open(&evidence);
	/* Where nothing shows that instances of this size hinder each other, all that fit run. */
	if (cores && (choice.instances == 0 || (choice.instances == 1 && choice.open_ended)))
		choice = choose_settled(&evidence, cores, MAX(question->max_cores / cores, 1U));
	choice.dtype = dtype;
	choice.smt = evidence.sample->smt;
	choice.disturbed |=
		evidence.sample->status == RECORD_DISTURBED || all_layouts_are_disturbed(&evidence);
	/* Disturbed records set no limit on the size, since load hurts large teams most. */
	if (choice.disturbed && !cores && size_of(&choice) < question->max_cores)
		choice.open_ended = true;
	return choice;
}

bool choice_is_clearly_faster(const Choice *choice, const Choice *other, double tolerance)
{
	return choice->gflops * (1 - noise(MAX(choice->spread, other->spread), tolerance)) >
	       other->gflops;
}

/* Fewer bits cost accuracy, so they have to be clearly faster at the same size. */
static bool coarser_wins(const Records *records, const Question *question, Choice exact,
			 Choice coarse)
{
	if (exact.gflops <= 0)
		return coarse.gflops > 0 && !(coarse.dtype == DTYPE_BF16 && question->doubts_bf16);
	if (exact.rated_cores && coarse.rated_cores) {
		Question alike = *question;

		/* If only one is disturbed, compare on one core, where load hurts least. */
		alike.cores = exact.disturbed != coarse.disturbed
				      ? 1
				      : MIN(exact.rated_cores, coarse.rated_cores);
		alike.goal = GOAL_LATENCY;
		exact = choose_in(records, &alike, exact.dtype);
		coarse = choose_in(records, &alike, coarse.dtype);
	}
	return choice_is_clearly_faster(&coarse, &exact, question->tolerance);
}

int choose(const Records *records, const Question *asked, Choice *ret_choice)
{
	_cleanup_(evidence_cache_clear) EvidenceCache own = {};
	Question question = *asked;
	Dtype first = dtype_first(question.dtype);
	unsigned measured;
	Choice choice;

	question.cache = question.cache ?: &own;
	choice = choose_in(records, &question, first);
	measured = choice.gflops > 0;
	DTYPE_FOREACH(dtype, question.dtype & ~first) {
		Choice coarse = choose_in(records, &question, dtype);

		measured += coarse.gflops > 0;
		if (coarser_wins(records, &question, choice, coarse))
			choice = coarse;
	}
	choice.unopposed = dtype_is_list(question.dtype) && measured < 2;
	if (choice.gflops <= 0)
		return -ENODATA;
	/* The speed of fewer cores served to compare precisions, but is no forecast. */
	if (choice.rated_cores && choice.rated_cores != size_of(&choice))
		choice.gflops = 0;
	*ret_choice = choice;
	return 0;
}

bool choose_smt_wins(const Records *records, const Question *plain, const Question *smt)
{
	Choice with, without;

	return choose(records, smt, &with) >= 0 && with.smt &&
	       choose(records, plain, &without) >= 0 && !without.disturbed &&
	       choice_is_clearly_faster(&with, &without, plain->tolerance);
}

/* A record that compares one node with its twins, in few bytes, as many may have to be sorted. */
typedef struct NodeCheck {
	unsigned key[8]; /* the same for twins */
	double gflops, spread;
	int node;
} NodeCheck;

static NodeCheck node_check_of(const Record *record)
{
	return (NodeCheck){ { record->workload, record->shape.m, record->shape.n, record->shape.k,
			      record->dtype, record->cores, record->threads, record->core_kind },
			    record->gflops,
			    record->spread,
			    record->checked_node };
}

static int compare_checks(const void *first, const void *second)
{
	const NodeCheck *a = first, *b = second;

	return memcmp(a->key, b->key, sizeof(a->key));
}

/* The speed minus twice the noise: the fastest of many equal nodes was partly lucky. */
static double sure_speed(const NodeCheck *twin, double spread, double tolerance)
{
	return twin->gflops * (1 - 2 * noise(MAX(spread, twin->spread), tolerance));
}

IdSet choose_slow_nodes(const Records *records, double tolerance)
{
	_cleanup_(freep) NodeCheck *checks = NULL;
	size_t count = 0;
	IdSet slow = {};

	ARRAY_FOREACH(record, records->items, records->count)
		if (record->checked_node >= 0 && record->status == RECORD_OK)
			(void)ARRAY_APPEND(checks, count, node_check_of(record));
	if (!checks)
		return slow;
	qsort(checks, count, sizeof(*checks), compare_checks);
	for (size_t start = 0, end = 0; start < count; start = end) {
		const NodeCheck *best = &checks[start];

		for (; end < count && compare_checks(best, &checks[end]) == 0; end++)
			if (sure_speed(&checks[end], 0, tolerance) > sure_speed(best, 0, tolerance))
				best = &checks[end];
		ARRAY_FOREACH(check, checks + start, end - start)
			if (check->gflops < sure_speed(best, check->spread, tolerance))
				id_set_add(&slow, check->node);
	}
	return slow;
}
