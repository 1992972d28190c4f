#include "daemon/api/methods.h"
#include "daemon/api/store-call.h"
#include "daemon/probe/cpus.h"
#include "daemon/probe/need.h"
#include "daemon/probe/verdict.h"
#include "lib/clock.h"
#include "lib/text.h"

#define TIME_LIMIT_MAX (86400 * USEC_PER_SEC)

static void probe_run_free(ProbeRun *run)
{
	probe_run_clear(run);
	free(run);
}
DEFINE_CLEANUP(ProbeRun *, probe_run_free)

static json_t *describe_too_large(const ProbeRun *run)
{
	return json_sprintf(
		"the probe left out %zu measurement%s that would take more than %s, half of "
		"the memory that is free to it",
		run->too_large, plural(run->too_large), SIZE_TEXT(run->memory));
}

static void add_note(json_t *notes, const ProbeRun *run)
{
	if (run->result == PROBE_OUT_OF_TIME)
		json_array_append_new(notes,
				      json_sprintf("the probe stopped at its time limit of %s",
						   DURATION_TEXT(run->time_limit)));
	else if (run->result == PROBE_NO_CORES && run->measured > 0)
		json_array_append_new(notes, json_string("the probe gave its cores up to a job"));
	else if (run->result == PROBE_LOCKED_OUT)
		json_array_append_new(notes, json_string("another probe of yours is under way"));
	/* Later launches, which measure nothing, need not hear it again. */
	if (run->too_large && (run->measured || run->priority == PROBE_PRIORITY_BY_HAND))
		json_array_append_new(notes, describe_too_large(run));
}

/* The verdicts are those of the store, where a clean record outlasts a disturbed one. */
static int reply(Call *call, const ProbeRun *run)
{
	_cleanup_(records_clear) Records known = {}, fresh = {};
	Api *api = call->api;
	const Records *stored = store_records(api->store);
	json_t *notes = store_notes(api->store);
	bool by_hand = run->priority == PROBE_PRIORITY_BY_HAND;

	ARRAY_FOREACH(record, stored->items, stored->count)
		if (scope_has_record(&run->scope, record))
			(void)records_append(&known, record);
	if (by_hand)
		(void)probe_run_records(run, &fresh);
	add_note(notes, run);
	if (api->forgets_records)
		json_array_append_new(
			notes, json_string("the measurements are not kept, since HOME is not set"));
	return call_reply(
		call,
		json_pack("{ss so so sb so}", "fingerprint", api->topology->fingerprint,
			  "measurements", records_to_json(by_hand ? &fresh : &known), "verdicts",
			  verdicts_to_json(verdict_host(api->topology, api->config->tie_tolerance),
					   &known),
			  "complete", run->result == PROBE_COMPLETE && !run->too_large, "notes",
			  notes));
}

static int refuse_for_room(Error *error)
{
	error_format(error, "no core is free to probe: each is leased, reserved or out of reach");
	error_hint(error, "numapin status shows the leases");
	return -EBUSY;
}

static void on_done(ProbeRun *finished)
{
	_cleanup_(probe_run_freep) ProbeRun *run = finished;
	bool fruitless = run->priority == PROBE_PRIORITY_BY_HAND && run->measured == 0;
	Call *call = run->userdata;
	Error *error = &run->error;

	if (run->result == PROBE_ERROR)
		call_fail(call, -EIO, error);
	else if (fruitless && run->result == PROBE_NO_CORES)
		call_fail(call, refuse_for_room(error), error);
	else if (fruitless && run->too_large)
		call_fail(call,
			  error_set(error, -EIO,
				    "no measurement fits in %s, half of the memory that is free to "
				    "the probe",
				    SIZE_TEXT(run->memory)),
			  error);
	else if (fruitless && run->result == PROBE_LOCKED_OUT)
		call_fail(call, error_set(error, -EBUSY, "another probe of yours is under way"),
			  error);
	else
		reply(call, run);
}

static void on_progress(ProbeRun *run)
{
	(void)call_notify(run->userdata,
			  json_pack("{s{sI sI so}}", "progress", "done", (json_int_t)run->measured,
				    "left", (json_int_t)run->left, "current",
				    record_to_json(&run->setup.record)));
}

static void cancel(Call *call)
{
	prober_withdraw(call->api->prober, call->userdata);
	probe_run_free(call->userdata);
}

static int read_call(const Call *call, ProbeRun *run, Request *request, Budget *budget,
		     Error *error)
{
	const Config *config = call->api->config;
	uint64_t time_limit = config->probe_time_limit;
	bool for_launch = false;
	Guess guess;

	if (request_from_json(json_get(call->parameters, "request"), request, error) < 0 ||
	    budget_from_json(json_get(call->parameters, "budget"), budget, error) < 0 ||
	    guess_from_json(json_get(call->parameters, "guess"), &guess, error) < 0 ||
	    json_read_uint64(call->parameters, "time_limit", &time_limit, error) < 0 ||
	    json_read_boolean(call->parameters, "for_launch", &for_launch, error) < 0)
		return -EINVAL;
	if (time_limit == 0)
		return error_set(error, -EINVAL, "the time limit must be more than 0");
	if (topology_apply_near(call->api->topology, request, error) < 0)
		return -ERANGE;
	if (for_launch) {
		*request = config_complete_request(config, request, &guess);
		*request = guess_request_to_measure(&guess, request);
	}
	*run = (ProbeRun){
		.priority = for_launch ? PROBE_PRIORITY_LAUNCH : PROBE_PRIORITY_BY_HAND,
		.scope = for_launch ? scope_for_launch(request) : scope_in_full(request),
		/* With a short one, a user could leave everybody with half a search. */
		.time_limit = MIN(call->peer->admin ? time_limit : config->probe_time_limit,
				  TIME_LIMIT_MAX),
		.uid = call->peer->uid,
		.exempt = call->peer->admin,
		.progress = on_progress,
		.done = on_done,
	};
	if (!for_launch)
		return call_require_admin(call, "start a probe", error);
	return request->shape.m ? call_require_admin(call, "have it probe a shape", error) : 0;
}

int method_probe(Call *call, Error *error)
{
	_cleanup_(probe_run_freep) ProbeRun *run = calloc(1, sizeof(*run));
	Api *api = call->api;
	Request request;
	Budget budget;
	int r;

	if (!run)
		return -ENOMEM;
	r = read_call(call, run, &request, &budget, error);
	if (r < 0)
		return r;
	if (run->priority == PROBE_PRIORITY_LAUNCH &&
	    !probe_is_needed(api->prober->context, &request, &budget, run->uid, run->exempt)) {
		run->result = PROBE_COMPLETE;
		return reply(call, run);
	}
	if (!probe_budget_of(api->topology, &request, &budget, &run->budget))
		return error_set(error, -ERANGE,
				 "the budget and the request leave no CPU to probe");
	run->userdata = call;
	r = prober_submit(api->prober, run);
	if (r < 0)
		return r;
	call->userdata = TAKE_PTR(run);
	call->cancel = cancel;
	return 0;
}
