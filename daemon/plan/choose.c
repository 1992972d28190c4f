#include "daemon/plan/choose.h"

#include "daemon/plan/rank.h"

/* A wider spread says that the host was busy, not that a slower size is as good. */
#define NOISE_MAX 0.25

/* The records that answer a question in one precision. */
typedef struct Evidence {
	const Records *records;
	const Question *question;
	const Record *sample; /* they all have its precision, status, core kind and use of SMT */
} Evidence;

/* A size and its speed, measured or interpolated. */
typedef struct Point {
	unsigned cores, instances;
	double gflops, spread;
	uint64_t measured_at;
} Point;

/* The measured sizes that frame one size. */
typedef struct Frame {
	const Record *below, *above; /* either may have the size itself */
} Frame;

typedef struct Answer {
	Point point;
	bool open_ended, disturbed;
	bool beyond; /* larger than all that was measured: the speed is that of the largest */
	unsigned rated_cores; /* the size that a settled answer's speed is for */
} Answer;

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
	       (!has_smt(record) || question->smt);
}

static bool is_evidence(const Evidence *evidence, const Record *record)
{
	const Record *sample = evidence->sample;

	return is_relevant(record, evidence->question, sample->dtype) &&
	       record->status == sample->status && record->core_kind == sample->core_kind &&
	       has_smt(record) == has_smt(sample);
}

/* Clean records come first, then those of the fastest core kind, then those with SMT as asked. */
static const Record *best_sample(const Records *records, const Question *question, Dtype dtype)
{
	uint64_t best[3] = { UINT64_MAX };
	const Record *sample = NULL;

	ARRAY_FOREACH(record, records->items, records->count)
		if (is_relevant(record, question, dtype) &&
		    IMPROVES(best, record->status != RECORD_OK, record->core_kind,
			     has_smt(record) != question->smt))
			sample = record;
	return sample;
}

static double noise(double spread, double tolerance)
{
	return MAX(tolerance, MIN(spread, NOISE_MAX));
}

static Point point_of(const Record *record)
{
	return (Point){ record->cores, record->instances, record->gflops, record->spread,
			record->measured_at };
}

static bool is_nearer(const Record *record, const Record *other, bool from_below)
{
	if (!other)
		return true;
	if (record->cores == other->cores)
		return record->gflops > other->gflops;
	return (record->cores > other->cores) == from_below;
}

static Frame frame_of(const Evidence *evidence, unsigned cores)
{
	Frame frame = {};

	ARRAY_FOREACH(record, evidence->records->items, evidence->records->count) {
		if (record->instances != 1 || !is_evidence(evidence, record))
			continue;
		if (record->cores <= cores && is_nearer(record, frame.below, true))
			frame.below = record;
		if (record->cores >= cores && is_nearer(record, frame.above, false))
			frame.above = record;
	}
	return frame;
}

/* Needs frame->above. Below the smallest size, the line runs to no speed at no cores. */
static Point interpolate(const Frame *frame, unsigned cores)
{
	Point high = point_of(frame->above), low;

	if (high.cores == cores)
		return high;
	low = frame->below ? point_of(frame->below) : (Point){ .measured_at = high.measured_at };
	return (Point){
		.cores = cores,
		.instances = 1,
		.gflops = low.gflops + (high.gflops - low.gflops) * (cores - low.cores) /
					       (high.cores - low.cores),
		.spread = MAX(low.spread, high.spread),
		.measured_at = MIN(low.measured_at, high.measured_at),
	};
}

/* A record with as many of its instances as fit: none where it does not answer the question. */
static Point fit(const Evidence *evidence, const Record *record)
{
	const Question *question = evidence->question;
	Point point = point_of(record);

	if (!is_evidence(evidence, record) || (question->cores && record->cores != question->cores))
		return (Point){};
	point.instances = MIN(record->instances, question->max_cores / record->cores);
	point.gflops = record->gflops * point.instances / MAX(record->instances, 1U);
	return point;
}

static unsigned size_of(const Point *point)
{
	return point->cores * point->instances;
}

static Answer answer_settled(const Evidence *evidence)
{
	const Question *question = evidence->question;
	Frame frame = frame_of(evidence, question->cores);
	Answer answer = { .beyond = !frame.above };

	if (frame.above)
		answer.point = interpolate(&frame, question->cores);
	else if (frame.below)
		answer.point = point_of(frame.below);
	answer.rated_cores = answer.point.cores;
	answer.point.cores = question->cores;
	answer.point.instances = 1;
	return answer;
}

static Answer answer_open(const Evidence *evidence)
{
	const Question *question = evidence->question;
	Frame frame = frame_of(evidence, question->max_cores);
	Point fastest = {}, best;
	unsigned largest = 0;
	double enough;

	if (frame.above && !question->cores)
		fastest = interpolate(&frame, question->max_cores);
	ARRAY_FOREACH(record, evidence->records->items, evidence->records->count) {
		Point point = fit(evidence, record);

		if (point.gflops > fastest.gflops)
			fastest = point;
		if (point.cores > 0)
			largest = MAX(largest, record->cores * record->instances);
	}

	/* Still rising where the records end: they give no ground for a limit. */
	if (largest > 0 && size_of(&fastest) == largest && largest < question->max_cores &&
	    (question->goal != GOAL_THROUGHPUT || largest + fastest.cores <= question->max_cores))
		return (Answer){ .point = fastest, .open_ended = true };

	best = fastest;
	enough = fastest.gflops * (1 - noise(fastest.spread, question->tolerance));
	ARRAY_FOREACH(record, evidence->records->items, evidence->records->count) {
		Point point = fit(evidence, record);

		if (point.gflops > 0 && point.gflops >= enough &&
		    (size_of(&point) < size_of(&best) ||
		     (size_of(&point) == size_of(&best) && point.gflops > best.gflops)))
			best = point;
	}
	best.measured_at = MIN(best.measured_at, fastest.measured_at);
	return (Answer){ .point = best };
}

static Answer answer_from(const Evidence *evidence)
{
	const Question *question = evidence->question;
	Answer answer;

	if (question->cores && question->goal != GOAL_THROUGHPUT)
		return answer_settled(evidence);
	answer = answer_open(evidence);
	/* Where nothing shows that instances of this size hinder each other, all that fit run. */
	if (question->cores && answer.point.instances <= 1 &&
	    (answer.point.instances == 0 || answer.open_ended)) {
		answer = answer_settled(evidence);
		answer.point.instances = MAX(question->max_cores / question->cores, 1U);
		answer.beyond |= answer.point.instances > 1;
	}
	return answer;
}

static Answer answer_in(const Records *records, const Question *question, Dtype dtype)
{
	Evidence evidence = { records, question, best_sample(records, question, dtype) };
	Answer answer;

	if (!evidence.sample)
		return (Answer){};
	answer = answer_from(&evidence);
	answer.disturbed = evidence.sample->status == RECORD_DISTURBED;
	/* Other load hurts a large team most, so what was measured beside it sets no limit. */
	if (answer.disturbed && !question->cores && size_of(&answer.point) < question->max_cores)
		answer.open_ended = true;
	return answer;
}

/* bf16 costs accuracy, so it has to be clearly faster than fp32 at the same size. */
static bool bf16_wins(const Records *records, const Question *question, Answer fp32, Answer bf16)
{
	if (fp32.point.gflops <= 0)
		return bf16.point.gflops > 0 && !question->doubts_bf16;
	if (fp32.rated_cores && bf16.rated_cores) {
		Question alike = *question;

		/* Other load hurts the smallest team least. */
		alike.cores = fp32.disturbed != bf16.disturbed
				      ? 1
				      : MIN(fp32.rated_cores, bf16.rated_cores);
		alike.goal = GOAL_LATENCY;
		fp32 = answer_in(records, &alike, DTYPE_FP32);
		bf16 = answer_in(records, &alike, DTYPE_BF16);
	}
	return bf16.point.gflops *
		       (1 - noise(MAX(fp32.point.spread, bf16.point.spread), question->tolerance)) >
	       fp32.point.gflops;
}

int choose(const Records *records, const Question *question, Choice *ret_choice)
{
	Dtype dtype = dtype_or_fp32(question->dtype);
	Answer answer = answer_in(records, question, dtype);
	bool unopposed = false;

	if (question->dtype == DTYPE_AUTO) {
		Answer other = answer_in(records, question, DTYPE_BF16);

		unopposed = answer.point.gflops <= 0 || other.point.gflops <= 0;
		if (bf16_wins(records, question, answer, other)) {
			answer = other;
			dtype = DTYPE_BF16;
		}
	}
	if (answer.point.gflops <= 0)
		return -ENODATA;
	*ret_choice = (Choice){
		.cores = answer.point.cores,
		.instances = answer.point.instances,
		.dtype = dtype,
		.gflops = answer.beyond ? 0 : answer.point.gflops,
		.measured_at = answer.point.measured_at,
		.open_ended = answer.open_ended,
		.disturbed = answer.disturbed,
		.unopposed = unopposed,
	};
	return 0;
}

static bool is_node_check(const Record *record)
{
	return record->checked_node >= 0 && record->status == RECORD_OK;
}

static bool are_twins(const Record *a, const Record *b)
{
	return a->workload == b->workload && shape_equal(a->shape, b->shape) &&
	       a->dtype == b->dtype && a->cores == b->cores && a->threads == b->threads &&
	       a->core_kind == b->core_kind;
}

IdSet choose_slow_nodes(const Records *records, double tolerance)
{
	IdSet slow = {};

	ARRAY_FOREACH(record, records->items, records->count) {
		if (!is_node_check(record))
			continue;
		ARRAY_FOREACH(twin, records->items, records->count) {
			/* Twice the noise, since the fastest of many twins has had good luck. */
			double margin = 2 * noise(MAX(record->spread, twin->spread), tolerance);

			if (is_node_check(twin) && are_twins(record, twin) &&
			    record->gflops < twin->gflops * (1 - margin))
				id_set_add(&slow, record->checked_node);
		}
	}
	return slow;
}
