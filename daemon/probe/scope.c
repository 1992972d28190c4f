#include "daemon/probe/scope.h"

#include "daemon/probe/case.h"

Scope scope_for_launch(const Request *request)
{
	return (Scope){
		.workload = request_workload(request),
		.shape = request->shape,
		.dtype = request->dtype,
		.throughput = request->goal == GOAL_THROUGHPUT,
		.smt = request->smt || !request_is_sized(request),
	};
}

Scope scope_in_full(const Request *request)
{
	Scope scope = scope_for_launch(request);

	scope.dtype = scope.dtype ?: DTYPE_ALL;
	scope.throughput = scope.smt = scope.survey = true;
	return scope;
}

bool scope_has(const Scope *scope, Workload workload, Dtype dtype)
{
	return (scope->workload ? workload == scope->workload : workload != WORKLOAD_CUSTOM) &&
	       (dtype & scope->dtype);
}

bool scope_has_record(const Scope *scope, const Record *record)
{
	return scope_has(scope, record->workload, record->dtype) &&
	       (record->workload != WORKLOAD_CUSTOM || shape_equal(record->shape, scope->shape));
}

static bool differ(const char *a, const char *b)
{
	return a[0] && b[0] && !streq(a, b);
}

bool record_is_doubtful(const Record *record, const Software *software, uint64_t now)
{
	/* One that names no oneDNN was written by hand. */
	bool outdated = record->method < PROBE_METHOD && record->onednn[0] &&
			record->status != RECORD_UNSUPPORTED;

	return outdated || differ(record->kernel, software->kernel) ||
	       differ(record->onednn, software->onednn) ||
	       (!record_is_clean(record) && record->measured_at + RETRY_AFTER < now);
}

bool scope_covers(const Scope *scope, const Record *record, unsigned cores)
{
	return scope_has_record(scope, record) && record->cores * record->instances <= cores &&
	       (scope->throughput || record->instances == 1) &&
	       (scope->smt || record->threads <= record->cores) &&
	       (scope->survey || record->checked_node < 0);
}

bool scope_has_doubts(const Scope *scope, const Records *records, unsigned cores,
		      const Software *software, uint64_t now)
{
	ARRAY_FOREACH(record, records->items, records->count)
		if (scope_covers(scope, record, cores) && record_is_doubtful(record, software, now))
			return true;
	return false;
}

/* The largest budget that one precision was fully probed with. */
static unsigned reach(const Scope *scope, Dtype dtype, const Records *records)
{
	unsigned cores = 0;

	ARRAY_FOREACH(record, records->items, records->count) {
		if (record->dtype != dtype || !scope_has_record(scope, record) ||
		    record->checked_node >= 0)
			continue;
		if (record->status == RECORD_UNSUPPORTED)
			return ID_SET_SIZE;
		if (!scope->throughput || record->instances > 1 || record->budget_cores == 1)
			cores = MAX(cores, record->budget_cores);
	}
	return cores;
}

bool scope_is_lacking(const Scope *scope, const Records *records, unsigned cores)
{
	DTYPE_FOREACH(dtype, scope->dtype) {
		unsigned known = reach(scope, dtype, records);

		/* A few more cores than last time are not worth a wait. */
		if (cores > known + known / 4)
			return true;
	}
	return false;
}
