/* A file for records import or profiles import: what is accepted can be exported and planned by. */
#include "client/calls/exchange.h"
#include "daemon/model/profile.h"
#include "daemon/plan/plan.h"
#include "daemon/probe/verdict.h"
#include "tests/fuzz/fuzz.h"

static void plan_by(const Topology *topology, const Records *records, Goal goal)
{
	_cleanup_(plan_clear) Plan plan = {};
	const Record *first = &records->items[0];
	bool custom = first->workload == WORKLOAD_CUSTOM;
	const PlanInput input = {
		.topology = topology,
		.records = records,
		.leases = &(Leases){},
		.tolerance = 0.05,
		.current_cpu = -1,
		.request = { .workload = custom ? WORKLOAD_UNSET : first->workload,
			     .shape = custom ? first->shape : (Shape){},
			     .dtype = DTYPE_AUTO,
			     .goal = goal,
			     .mem_policy = MEM_POLICY_AUTO },
	};

	/* A job without a size is never refused, whatever was measured. */
	REQUIRE(plan_place(&input, &plan, NULL) >= 0 && plan.placement_count > 0);
	ARRAY_FOREACH(placement, plan.placements, plan.placement_count)
		REQUIRE(placement->threads > 0 &&
			placement->threads <= id_set_count(&placement->cpus));
}

static void try_records(const Topology *topology, const char *path)
{
	_cleanup_(json_decrefp) json_t *items = NULL, *exported = NULL, *verdicts = NULL;
	_cleanup_(records_clear) Records records = {}, again = {};
	Error error = {};

	if (exchange_read(&record_collection, path, &items, &error) < 0 ||
	    records_from_json(topology, items, 0, &records, &error) < 0) {
		REQUIRE(error.message[0]);
		return;
	}
	exported = records_to_json(&records);
	REQUIRE(records_from_json(NULL, exported, 0, &again, &error) >= 0 &&
		again.count == records.count);
	verdicts = verdicts_to_json(verdict_host(topology, 0.05), &records);
	REQUIRE(verdicts);
	for (Goal goal = GOAL_LATENCY; records.count && goal < GOAL_COUNT; goal++)
		plan_by(topology, &records, goal);
}

static void try_profiles(const char *path)
{
	_cleanup_(profiles_clear) Profiles profiles = {};
	_cleanup_(json_decrefp) json_t *items = NULL;
	json_t *item;
	size_t index;

	if (exchange_read(&profile_collection, path, &items, &(Error){}) < 0)
		return;
	json_array_foreach(items, index, item) {
		Error error = {};

		REQUIRE(profiles_put_json(&profiles, item, 0, true, &error) >= 0 ||
			error.message[0]);
	}
	ARRAY_FOREACH(profile, profiles.items, profiles.count) {
		ProfileShape shape;
		_cleanup_(json_decrefp) json_t *body = profile_parse(profile, &shape);

		REQUIRE(body && shape.cores > 0);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *path = fuzz_file(data, size);
	static Topology *topology;

	if (!topology)
		REQUIRE(topology_load(FUZZ_MACHINE, &topology, NULL) >= 0);
	try_records(topology, path);
	try_profiles(path);
	return 0;
}
