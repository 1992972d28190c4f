#include "daemon/probe/verdict.h"

#include "daemon/plan/size.h"
#include "lib/text.h"

#define VERDICT_MAX 384

typedef struct Verdict {
	const CpuIdentity *identity;
	const Records *records; /* of one class */
	Question question;
	char text[VERDICT_MAX];
} Verdict;

#define say(verdict, ...) text_append((verdict)->text, VERDICT_MAX, __VA_ARGS__)

static int compare_classes(const void *first, const void *second)
{
	const Record *a = *(const Record *const *)first, *b = *(const Record *const *)second;

	if (a->workload != WORKLOAD_CUSTOM || b->workload != WORKLOAD_CUSTOM)
		return (int)a->workload - (int)b->workload;
	if (a->shape.m != b->shape.m)
		return (int)a->shape.m - (int)b->shape.m;
	return a->shape.n != b->shape.n ? (int)a->shape.n - (int)b->shape.n
					: (int)a->shape.k - (int)b->shape.k;
}

static Choice ask(const Verdict *verdict, Dtype dtype, Goal goal)
{
	Question question = verdict->question;
	Choice choice = {};

	question.dtype = dtype;
	question.goal = goal;
	if (goal == GOAL_LATENCY)
		question.max_cores = MIN(question.max_cores, question.max_each);
	(void)choose(verdict->records, &question, &choice);
	return choice;
}

/* That the CPU has AMX does not mean that the kernel allows it, nor that oneDNN used it. */
static const char *bf16_manner(const Verdict *verdict)
{
	const CpuIdentity *identity = verdict->identity;

	ARRAY_FOREACH(record, verdict->records->items, verdict->records->count)
		if (record->dtype == DTYPE_BF16 && strcasestr(record->implementation, "amx"))
			return "runs on AMX and is";
	if (identity->has_amx && !identity->amx_allowed)
		return "runs without AMX, which the kernel does not allow, and is";
	if (identity->has_amx)
		return "runs without AMX and is";
	return identity->bf16 == BF16_EMULATED ? "is emulated here and" : "is";
}

static bool is_unsupported(const Verdict *verdict, Dtype dtype)
{
	ARRAY_FOREACH(record, verdict->records->items, verdict->records->count)
		if (record->dtype == dtype && record->status == RECORD_UNSUPPORTED)
			return true;
	return false;
}

static void say_precision(Verdict *verdict, Dtype chosen)
{
	double fp32 = ask(verdict, DTYPE_FP32, GOAL_LATENCY).gflops;
	double bf16 = ask(verdict, DTYPE_BF16, GOAL_LATENCY).gflops;

	if (is_unsupported(verdict, DTYPE_BF16))
		say(verdict, "; bf16 is unsupported here");
	else if (fp32 <= 0 || bf16 <= 0)
		return;
	else if (chosen == DTYPE_BF16)
		say(verdict, "; bf16 %s %.1fx faster than fp32", bf16_manner(verdict), bf16 / fp32);
	else if (fp32 >= 1.1 * bf16)
		say(verdict, "; bf16 %s %.1fx slower", bf16_manner(verdict), fp32 / bf16);
	else
		say(verdict, "; bf16 %s not clearly faster", bf16_manner(verdict));
}

static void say_int8(Verdict *verdict)
{
	double fp32 = ask(verdict, DTYPE_FP32, GOAL_LATENCY).gflops;
	double int8 = ask(verdict, DTYPE_INT8, GOAL_LATENCY).gflops;

	if (is_unsupported(verdict, DTYPE_INT8))
		say(verdict, "; int8 is unsupported here");
	else if (fp32 > 0 && int8 > 0)
		say(verdict, "; int8 is %.1fx as fast as fp32", int8 / fp32);
}

static void say_throughput(Verdict *verdict, const Choice *latency)
{
	Choice layout = ask(verdict, latency->dtype, GOAL_THROUGHPUT);

	if (layout.instances > 1 && layout.gflops >= 1.1 * latency->gflops)
		say(verdict, "; %u instances of %u core%s give %.1fx the throughput",
		    layout.instances, layout.cores, plural(layout.cores),
		    layout.gflops / latency->gflops);
}

static void say_slow_nodes(Verdict *verdict)
{
	IdSet slow = choose_slow_nodes(verdict->records, verdict->question.tolerance);

	if (id_set_count(&slow) == 1)
		say(verdict, "; node %d is slower than its twins", id_set_first(&slow));
	else if (!id_set_is_empty(&slow))
		say(verdict, "; nodes %.64s are slower than their twins", ID_SET_TEXT(&slow));
}

static json_t *judge(Verdict *verdict)
{
	const Question *question = &verdict->question;
	Choice choice = ask(verdict, DTYPE_AUTO, GOAL_LATENCY);
	const char *name = workload_names[question->workload];
	const char *shape =
		question->workload == WORKLOAD_CUSTOM ? SHAPE_TEXT(question->shape) : NULL;

	if (choice.gflops <= 0)
		choice = ask(verdict, DTYPE_INT8, GOAL_LATENCY);
	if (choice.gflops <= 0)
		return NULL;
	say(verdict, "%s: %u core%s%s, %s", shape ?: name, choice.cores, plural(choice.cores),
	    choice.open_ended ? " or more" : "", dtype_names[choice.dtype]);
	if (choice.disturbed)
		say(verdict, " (from disturbed measurements)");
	say_precision(verdict, choice.dtype);
	say_int8(verdict);
	say_throughput(verdict, &choice);
	say_slow_nodes(verdict);
	return json_pack("{ss ss* si ss sf ss}", "workload", name, "shape", shape, "cores",
			 choice.cores, "dtype", dtype_names[choice.dtype], "gflops", choice.gflops,
			 "text", verdict->text);
}

static json_t *judge_class(const VerdictHost *host, const Record *const *members, size_t count)
{
	_cleanup_(records_clear) Records class = {};
	const Record *first = members[0];
	Question question = { first->workload, first->shape, .tolerance = host->tolerance,
			      .max_each = host->team_limits[first->workload] };

	for (size_t i = 0; i < count; i++)
		if (records_append(&class, members[i]) > 0)
			question.max_cores =
				MAX(question.max_cores, members[i]->cores * members[i]->instances);
	return judge(&(Verdict){ &host->identity, &class, question });
}

VerdictHost verdict_host(const Topology *topology, double tolerance)
{
	VerdictHost host = { .identity = topology->identity, .tolerance = tolerance };
	IdSet cores = topology_cores_of(topology, &topology->cpus);

	strcpy(host.fingerprint, topology->fingerprint);
	for (Workload workload = WORKLOAD_SMALL; workload < WORKLOAD_COUNT; workload++)
		host.team_limits[workload] = size_team_limit(topology, &cores, workload);
	return host;
}

json_t *verdicts_to_json(VerdictHost host, const Records *records)
{
	_cleanup_(freep) const Record **own = NULL;
	json_t *verdicts = json_array();
	size_t count = 0;

	ARRAY_FOREACH(record, records->items, records->count)
		if (streq(record->fingerprint, host.fingerprint))
			(void)ARRAY_APPEND(own, count, record);
	if (!own)
		return verdicts;
	qsort(own, count, sizeof(const Record *), compare_classes);
	for (size_t start = 0, end = 0; start < count; start = end) {
		while (end < count && compare_classes(&own[start], &own[end]) == 0)
			end++;
		json_array_append_new(verdicts, judge_class(&host, own + start, end - start));
	}
	return verdicts;
}
