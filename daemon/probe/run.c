#include "daemon/probe/run.h"

#define PATIENCE_MIN (2 * USEC_PER_SEC)
#define TIME_LIMIT_SHARE 3

int probe_run_begin(ProbeRun *run, const Records *known, const Software *software, uint64_t now)
{
	int r = 0;

	run->begun = true;
	ARRAY_FOREACH(record, known->items, known->count) {
		if (r < 0 || !scope_has_record(&run->scope, record))
			continue;
		/* Only a launch accepts a recent disturbed record, to save time. */
		if (record_is_doubtful(record, software,
				       run->priority == PROBE_PRIORITY_LAUNCH ? now : UINT64_MAX))
			r = records_append(&run->doubtful, record);
		else if (run->priority != PROBE_PRIORITY_BY_HAND)
			r = trials_inherit(&run->trials, record);
	}
	return MIN(r, 0);
}

/* Avoids busy cores, unless that changes the case's number of nodes or slowest core kind. */
static int place(ProbeRun *run, const Topology *topology, const IdSet *cpus)
{
	IdSet busy_cores = topology_cores_of(topology, &run->busy_cpus), quiet = *cpus;
	IdSet busy = topology_cpus_of(topology, &busy_cores, NULL, true);
	_cleanup_(setup_clear) Setup other = {};
	Setup *setup = &run->setup;
	int r;

	setup_clear(setup);
	r = probe_case_set_up(&run->probe_case, topology, cpus, setup);
	if (r < 0 || !id_set_overlaps(&setup->record.cpus, &busy))
		return r;
	id_set_subtract(&quiet, &busy);
	if (probe_case_set_up(&run->probe_case, topology, &quiet, &other) >= 0 &&
	    other.record.nodes == setup->record.nodes &&
	    other.slowest_kind == setup->slowest_kind) {
		setup_clear(setup);
		*setup = other;
		other.cpus = NULL;
	}
	return 0;
}

int probe_run_next(ProbeRun *run, const Topology *topology, const IdSet *cpus, unsigned max_cores,
		   double tolerance)
{
	const Schedule schedule = {
		.topology = topology,
		.scope = &run->scope,
		.trials = &run->trials,
		.doubtful = &run->doubtful,
		.cpus = *cpus,
		.max_cores = max_cores,
		.tolerance = tolerance,
	};
	IdSet cores = topology_cores_of(topology, cpus);
	int r;

	run->tolerance = tolerance;
	run->cores = MIN(id_set_count(&cores), max_cores);
	while ((run->left = schedule_next(&schedule, &run->probe_case)) > 0) {
		r = place(run, topology, cpus);
		if (r >= 0 && run->memory && setup_bytes(&run->setup) > run->memory)
			run->too_large++;
		else if (r != -EBUSY)
			return r;
		r = trials_skip(&run->trials, &run->probe_case);
		if (r < 0)
			return r;
	}
	run->result = run->cores > 0 ? PROBE_COMPLETE : PROBE_NO_CORES;
	return 0;
}

int probe_run_add(ProbeRun *run, const Record *result, const char *kernel, uint64_t now)
{
	Record record = *result;

	snprintf(record.kernel, sizeof(record.kernel), "%s", kernel);
	record.measured_at = now;
	run->measured++;
	return trials_add(&run->trials, &run->probe_case, &record);
}

int probe_run_records(const ProbeRun *run, Records *records)
{
	/*
	 * Only a complete search records its budget, so the next launch resumes any other. But
	 * where a launch has waited for as long as it may, the next one must not wait again.
	 */
	bool settled = (run->result == PROBE_COMPLETE && !run->too_large) ||
		       (run->result == PROBE_OUT_OF_TIME && run->priority == PROBE_PRIORITY_LAUNCH);

	ARRAY_FOREACH(trial, run->trials.items, run->trials.count) {
		Record record = trial->record;

		record.budget_cores = settled ? run->cores : 0;
		if (!record.workload ||
		    (!trial->unsaved && record.budget_cores <= trial->record.budget_cores))
			continue;
		/* Time ran out, or the repeat was disturbed. A later probe tries again. */
		if (trials_unconfirmed_rival(&run->trials, trial, run->tolerance)) {
			record.status = RECORD_DISTURBED;
			strcpy(record.detail, "slower than fewer cores, which no repeat confirmed");
		}
		if (records_append(records, &record) < 0)
			return -ENOMEM;
	}
	return 0;
}

uint64_t probe_run_patience(const ProbeRun *run)
{
	return MAX(run->time_limit / TIME_LIMIT_SHARE, PATIENCE_MIN);
}

void probe_run_clear(ProbeRun *run)
{
	trials_clear(&run->trials);
	records_clear(&run->doubtful);
	setup_clear(&run->setup);
}
