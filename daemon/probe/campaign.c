#include "daemon/probe/campaign.h"

#include "lib/clock.h"

#define PATIENCE_MIN (2 * USEC_PER_SEC)
#define TIME_LIMIT_SHARE 3

int campaign_begin(Campaign *campaign, const Records *known, const Software *software, uint64_t now)
{
	int r = 0;

	campaign->begun = true;
	ARRAY_FOREACH(record, known->items, known->count) {
		if (r < 0 || !scope_has_record(&campaign->scope, record))
			continue;
		/* Only a launch is in such a hurry that it puts up with a disturbed record. */
		if (record_is_doubtful(record, software,
				       campaign->occasion == OCCASION_LAUNCH ? now : UINT64_MAX))
			r = records_append(&campaign->doubtful, record);
		else if (campaign->occasion != OCCASION_BY_HAND)
			r = trials_inherit(&campaign->trials, record);
	}
	return MIN(r, 0);
}

/* Away from other programs, where that leaves the cell as it would be on an idle host. */
static int place(Campaign *campaign, const Topology *topology, const IdSet *cpus)
{
	IdSet busy_cores = topology_cores_of(topology, &campaign->busy_cpus), quiet = *cpus;
	IdSet busy = topology_cpus_of(topology, &busy_cores, NULL, true);
	_cleanup_(setup_clear) Setup other = {};
	Setup *setup = &campaign->setup;
	int r;

	setup_clear(setup);
	r = cell_set_up(&campaign->cell, topology, cpus, setup);
	if (r < 0 || !id_set_overlaps(&setup->record.cpus, &busy))
		return r;
	id_set_subtract(&quiet, &busy);
	if (cell_set_up(&campaign->cell, topology, &quiet, &other) >= 0 &&
	    other.record.nodes == setup->record.nodes &&
	    other.slowest_kind == setup->slowest_kind) {
		setup_clear(setup);
		*setup = other;
		other.cpus = NULL;
	}
	return 0;
}

int campaign_next(Campaign *campaign, const Topology *topology, const IdSet *cpus,
		  unsigned max_cores, double tolerance)
{
	const Schedule schedule = {
		.topology = topology,
		.scope = &campaign->scope,
		.trials = &campaign->trials,
		.doubtful = &campaign->doubtful,
		.cpus = *cpus,
		.max_cores = max_cores,
		.tolerance = tolerance,
	};
	IdSet cores = topology_cores_of(topology, cpus);
	int r;

	campaign->cores = MIN(id_set_count(&cores), max_cores);
	while ((campaign->left = schedule_next(&schedule, &campaign->cell)) > 0) {
		r = place(campaign, topology, cpus);
		if (r != -EBUSY)
			return r;
		r = trials_skip(&campaign->trials, &campaign->cell);
		if (r < 0)
			return r;
	}
	campaign->ending = campaign->cores > 0 ? ENDING_COMPLETE : ENDING_NO_CORES;
	return 0;
}

int campaign_add(Campaign *campaign, const Record *result, const char *kernel, uint64_t now)
{
	Record record = *result;

	snprintf(record.kernel, sizeof(record.kernel), "%s", kernel);
	record.measured_at = now;
	campaign->measured++;
	return trials_add(&campaign->trials, &campaign->cell, &record);
}

int campaign_records(const Campaign *campaign, Records *records)
{
	/*
	 * Only a whole search speaks for its budget: the next launch goes on with any other. But
	 * where a launch has waited for as long as it may, the next one must not wait again.
	 */
	bool settled =
		campaign->ending == ENDING_COMPLETE ||
		(campaign->ending == ENDING_OUT_OF_TIME && campaign->occasion == OCCASION_LAUNCH);

	ARRAY_FOREACH(trial, campaign->trials.items, campaign->trials.count) {
		Record record = trial->record;

		record.budget_cores = settled ? campaign->cores : 0;
		if (!record.workload ||
		    (!trial->unsaved && record.budget_cores <= trial->record.budget_cores))
			continue;
		if (records_append(records, &record) < 0)
			return -ENOMEM;
	}
	return 0;
}

uint64_t campaign_patience(const Campaign *campaign)
{
	return MAX(campaign->time_limit / TIME_LIMIT_SHARE, PATIENCE_MIN);
}

void campaign_clear(Campaign *campaign)
{
	trials_clear(&campaign->trials);
	records_clear(&campaign->doubtful);
	setup_clear(&campaign->setup);
}
