#include "daemon/probe/background.h"

#include "daemon/log.h"
#include "daemon/probe/child.h"
#include "daemon/probe/prober.h"
#include "daemon/probe/room.h"
#include "daemon/timer.h"
#include "lib/clock.h"
#include "lib/text.h"

/* Looking is cheap: it finds cores that came free, forgotten records and a changed setting. */
#define LOOK_INTERVAL (60 * USEC_PER_SEC)
/* Before what failed, was disturbed or ran out of time is tried again, at first and at most. */
#define REST_MIN (600 * USEC_PER_SEC)
#define REST_MAX (REST_MIN * 144)
#define VERSION_PATIENCE (30 * USEC_PER_SEC)

struct Background {
	Manager *manager;
	sd_event_source *timer;
	Child *child; /* that tells the version of oneDNN */
	bool knows_version;
	Campaign campaign;
	bool submitted;
	uint64_t rest;
};

bool background_is_on(const Manager *manager)
{
	return manager->config.background_probe && !manager->options.no_background_probe &&
	       !manager->options.embedded && !manager->topology->simulated;
}

static void on_done(Campaign *campaign)
{
	Background *background = campaign->userdata;
	size_t count = campaign->measured;

	if (campaign->ending == ENDING_ERROR)
		log_message(LOG_WARNING, "%s", campaign->error.message);
	else
		log_message(LOG_INFO, "the background probe %s after %zu measurement%s",
			    campaign->ending == ENDING_COMPLETE ? "finished" : "paused", count,
			    plural(count));
	if (campaign->ending == ENDING_NO_CORES) {
		timer_wake_in(background->timer, LOOK_INTERVAL);
	} else {
		background->rest = MIN(MAX(2 * background->rest, REST_MIN), REST_MAX);
		timer_wake_in(background->timer, background->rest);
	}
	background->submitted = false;
	campaign_clear(campaign);
}

static bool has_work(Manager *manager, const Budget *budget)
{
	const Software *software = prober_software(manager->prober);
	const Records *records = store_records(manager->store);
	unsigned cores = room_for_probe(manager, budget).cores;
	Scope scope = scope_in_full(&(Request){});

	if (scope_has_doubts(&scope, records, cores, software, UINT64_MAX))
		return true;
	for (scope.workload = WORKLOAD_SMALL; scope.workload < WORKLOAD_CUSTOM; scope.workload++)
		if (scope_is_lacking(&scope, records, cores))
			return true;
	return false;
}

static void look(Background *background)
{
	Manager *manager = background->manager;
	Campaign *campaign = &background->campaign;

	*campaign = (Campaign){
		.occasion = OCCASION_BACKGROUND,
		.scope = scope_in_full(&(Request){}),
		.time_limit = manager->config.probe_time_limit,
		.done = on_done,
		.userdata = background,
	};
	background->submitted = budget_of_self(&campaign->budget) >= 0 &&
				has_work(manager, &campaign->budget) &&
				prober_submit(manager->prober, campaign) >= 0;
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

	memcpy(prober_software(background->manager->prober)->onednn, result->onednn,
	       sizeof(result->onednn));
	child_free(TAKE_PTR(background->child));
	look(background);
}

static int on_timer(sd_event_source *source, uint64_t usec, void *userdata)
{
	Background *background = userdata;
	Manager *manager = background->manager;

	if (!background_is_on(manager)) {
		timer_wake_in(background->timer, LOOK_INTERVAL);
	} else if (background->knows_version) {
		look(background);
	} else {
		background->knows_version = true;
		if (child_start(manager->event, NULL, VERSION_PATIENCE, on_version, background,
				&background->child, NULL) < 0)
			look(background);
	}
	return 0;
}

void background_start(Background *background)
{
	if (!background->submitted && !background->child)
		timer_wake_in(background->timer, 0);
}

int background_new(Manager *manager, Background **ret_background)
{
	_cleanup_(freep) Background *background = calloc(1, sizeof(*background));
	int r;

	if (!background)
		return -ENOMEM;
	background->manager = manager;
	r = sd_event_add_time(manager->event, &background->timer, CLOCK_MONOTONIC, UINT64_MAX,
			      USEC_PER_MSEC, on_timer, background);
	if (r < 0)
		return r;
	*ret_background = TAKE_PTR(background);
	return 0;
}

void background_free(Background *background)
{
	if (!background)
		return;
	if (background->submitted)
		prober_withdraw(background->manager->prober, &background->campaign);
	campaign_clear(&background->campaign);
	child_free(background->child);
	sd_event_source_disable_unref(background->timer);
	free(background);
}
