#include "daemon/probe/background.h"

#include "daemon/base/log.h"
#include "daemon/base/timer.h"
#include "daemon/probe/cpus.h"
#include "lib/text.h"

/* Looking is cheap: it finds cores that came free, forgotten records and a changed setting. */
#define LOOK_INTERVAL (60 * USEC_PER_SEC)
/* Before what failed, was disturbed or ran out of time is tried again, at first and at most. */
#define REST_MIN (600 * USEC_PER_SEC)
#define REST_MAX (REST_MIN * 144)
#define VERSION_PATIENCE (30 * USEC_PER_SEC)

static void on_done(ProbeRun *run)
{
	Background *background = run->userdata;
	size_t count = run->measured;

	if (run->result == PROBE_ERROR)
		log_message(LOG_WARNING, "%s", run->error.message);
	else
		log_message(LOG_INFO, "the background probe %s after %zu measurement%s",
			    run->result == PROBE_COMPLETE ? "finished" : "paused", count,
			    plural(count));
	if (run->result == PROBE_NO_CORES) {
		timer_wake_in(background->timer, LOOK_INTERVAL);
	} else {
		background->rest = MIN(MAX(2 * background->rest, REST_MIN), REST_MAX);
		timer_wake_in(background->timer, background->rest);
	}
	background->submitted = false;
	probe_run_clear(run);
}

static bool has_work(ProbeContext *context, const Budget *budget)
{
	const Records *records = store_records(context->store);
	unsigned cores = probe_cpus_find(context, budget).cores;
	Scope scope = scope_in_full(&(Request){});

	if (scope_has_doubts(&scope, records, cores, &context->software, UINT64_MAX))
		return true;
	for (scope.workload = WORKLOAD_SMALL; scope.workload < WORKLOAD_CUSTOM; scope.workload++)
		if (scope_is_lacking(&scope, records, cores))
			return true;
	return false;
}

static void look(Background *background)
{
	ProbeContext *context = background->prober->context;
	ProbeRun *run = &background->run;

	*run = (ProbeRun){
		.priority = PROBE_PRIORITY_BACKGROUND,
		.scope = scope_in_full(&(Request){}),
		.time_limit = context->config->probe_time_limit,
		.exempt = true,
		.done = on_done,
		.userdata = background,
	};
	background->submitted = budget_of_self(&run->budget) >= 0 &&
				has_work(context, &run->budget) &&
				prober_submit(background->prober, run) >= 0;
	if (background->submitted) {
		log_message(LOG_INFO,
			    "probing in the background: records are missing, stale or disturbed");
	} else {
		background->rest = 0;
		timer_wake_in(background->timer, LOOK_INTERVAL);
	}
}

static void on_version(const Record *result, bool overdue, void *userdata)
{
	Background *background = userdata;

	memcpy(background->prober->context->software.onednn, result->onednn,
	       sizeof(result->onednn));
	child_free(TAKE_PTR(background->child));
	look(background);
}

static int on_timer(sd_event_source *source, uint64_t usec, void *userdata)
{
	Background *background = userdata;
	ProbeContext *context = background->prober->context;

	if (!context->config->background_probe) {
		timer_wake_in(background->timer, LOOK_INTERVAL);
	} else if (background->knows_version) {
		look(background);
	} else {
		background->knows_version = true;
		if (child_start(context->event, NULL, VERSION_PATIENCE, on_version, background,
				&background->child, NULL) < 0)
			look(background);
	}
	return 0;
}

int background_start(Background *background)
{
	background->prober->context->has_background = true;
	return sd_event_add_time(background->prober->context->event, &background->timer,
				 CLOCK_MONOTONIC, 1, USEC_PER_MSEC, on_timer, background);
}

void background_clear(Background *background)
{
	if (background->submitted)
		prober_withdraw(background->prober, &background->run);
	probe_run_clear(&background->run);
	child_free(background->child);
	sd_event_source_disable_unref(background->timer);
}
