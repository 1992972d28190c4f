/* Runs a whole probe on a machine that is only a formula. */
#pragma once

#include "daemon/probe/run.h"

#define MODEL_TOLERANCE 0.05
/* Far more than any probe takes: a schedule that goes round in circles fails, and does not hang. */
#define MODEL_STEPS_MAX 2000

/* Fills in the status and the speed of a record whose subject is set. */
typedef void (*Model)(const Setup *setup, Record *record, void *userdata);

/* Adds its results to `records`, from which it also takes what is known. */
static inline int model_probe(ProbeRun *run, const Topology *topology, const IdSet *cpus,
			      unsigned max_cores, Model model, void *userdata, Records *records)
{
	_cleanup_(records_clear) Records results = {};
	const Software software = { "6.1", "2.6" };
	int r = probe_run_begin(run, records, &software, 1);

	while (r >= 0) {
		Record record;

		r = probe_run_next(run, topology, cpus, max_cores, MODEL_TOLERANCE);
		if (r < 0 || run->result)
			break;
		record = run->setup.record;
		model(&run->setup, &record, userdata);
		r = run->measured < MODEL_STEPS_MAX
			    ? probe_run_add(run, &record, software.kernel, 1)
			    : -ELOOP;
	}
	if (r >= 0)
		r = probe_run_records(run, &results);
	ARRAY_FOREACH(record, results.items, results.count)
		if (r >= 0)
			r = records_put(records, record);
	return MIN(r, 0);
}

/*
 * A two-socket server: small operations stop scaling early, decoding fills a node's memory bus and
 * suffers across nodes, and large products scale to the end.
 */
static inline void model_server(const Setup *setup, Record *record, void *userdata)
{
	double cores = record->cores, each;

	switch (record->workload) {
	case WORKLOAD_SMALL:
		each = 60 * cores / (1 + cores * cores / 30);
		break;
	case WORKLOAD_DECODE:
		each = MIN(6 * cores, 130.0 / record->instances) / record->nodes;
		break;
	case WORKLOAD_BATCH:
		each = 100 * cores / (1 + cores / 500);
		break;
	default:
		each = 100 * cores / (1 + cores * cores / 1500);
	}
	record->gflops = each * record->instances * (record->dtype == DTYPE_BF16 ? 2 : 1);
}
