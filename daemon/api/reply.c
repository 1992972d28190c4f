#include "daemon/api/reply.h"

#include <math.h>

#include "daemon/api/store-call.h"
#include "daemon/api/variables.h"
#include "daemon/plan/bounds.h"
#include "daemon/plan/weight.h"
#include "lib/clock.h"
#include "lib/runtime.h"

static void describe_following(const Topology *topology, const Lease *lease, json_t *object)
{
	const Following *following = &lease->following;
	json_t *names = json_array();

	for (Hook hook = 0; hook < HOOK_COUNT; hook++)
		if (following->hooks & 1U << hook)
			json_array_append_new(names, json_string(hook_names[hook]));
	json_put(object, "follows", names);
	if (following->stopped)
		json_put(object, "follow_stopped_by", json_text(following->stopped_by));
	if (following->counted)
		json_put_integer(object, "fixed_threads", following->fixed_threads);
	if (following->hooks && !following->stopped && !following->fixed_threads &&
	    !lease->placement.spread)
		json_put_integer(object, "threads",
				 placement_page(topology, &lease->placement).threads);
}

/* A background job's weight is below the minimum of 1, and is shown as 1. */
static void describe_weight(const Lease *lease, json_t *object)
{
	Weight weight = lease_weight(lease);
	json_t *sources = json_array();

	for (WeightSource source = 0; source < WEIGHT_SOURCE_COUNT; source++)
		if (weight.sources & 1U << source)
			json_array_append_new(sources, json_string(weight_source_names[source]));
	json_put_integer(object, "weight", MAX(weight.own, 1U));
	json_put_integer(object, "weight_among_users", MAX(weight.among_users, 1U));
	json_put(object, "weight_from", sources);
}

static void describe_sharing(const Topology *topology, const Lease *lease, json_t *object)
{
	const Placement *placement = &lease->placement;
	IdSet borrowed = placement_borrowed_cores(topology, placement);

	if (!id_set_is_empty(&lease->bound.outside)) {
		IdSet cpus = lease->bound.outside;

		json_put(object, "bound_cpus", json_id_set(&cpus));
		id_set_unite(&cpus, &placement->borrowed_cpus);
		id_set_subtract(&cpus, &placement->cpus);
		json_put(object, "borrowed_cpus", json_id_set(&cpus));
		borrowed = topology_cores_of(topology, &cpus);
	}
	json_put_integer(object, "borrowed_cores", id_set_count(&borrowed));
	json_put_integer(object, "min_cores",
			 placement->kind == LEASE_ELASTIC ? lease_floor(lease)
							  : id_set_count(&placement->cores));
	json_put_integer(object, "best_cores", lease_best_cores(lease));
	json_put_integer(object, "peak_cores", lease->max_cores);
	if (lease->use.known)
		json_put(object, "use", json_real(round(100 * lease->use.average) / 100));
}

json_t *describe_lease(const Topology *topology, const Lease *lease)
{
	json_t *object = lease_to_json(lease), *pids = json_array();
	uint64_t now = clock_usec(CLOCK_BOOTTIME);

	ARRAY_FOREACH(member, lease->members.items, lease->foreign ? 0 : lease->members.count)
		json_array_append_new(pids, json_integer(member->pid));
	json_put(object, "pids", pids);
	describe_following(topology, lease, object);
	describe_sharing(topology, lease, object);
	describe_weight(lease, object);
	json_put(object, "contested", json_boolean(lease->contested));
	if (lease->request.shape.m)
		json_put(object, "shape", json_string(SHAPE_TEXT(lease->request.shape)));
	else if (lease->request.workload)
		json_put(object, "workload", json_string(workload_names[lease->request.workload]));
	json_put_integer(object, "age", now - MIN(now, lease->created));
	if (lease->expires)
		json_put_integer(object, "expires_in", lease->expires - MIN(now, lease->expires));
	return object;
}

json_t *describe_leases(const Topology *topology, const Leases *leases)
{
	json_t *array = json_array();

	LEASES_FOREACH(lease, leases)
		if (lease->state != LEASE_WAITING)
			json_array_append_new(array, describe_lease(topology, lease));
	return array;
}

static json_t *describe_placements(const Topology *topology, const Plan *plan, const Leases *leases)
{
	json_t *array = json_array();

	if (leases)
		LEASES_FOREACH(lease, leases)
			json_array_append_new(array, describe_placement(topology, &lease->placement,
									&lease->request, lease->id,
									lease->instance,
									lease->instances));
	for (size_t i = 0; !leases && i < plan->placement_count; i++)
		json_array_append_new(array, describe_placement(topology, &plan->placements[i],
								&plan->request, NULL, i,
								plan->placement_count));
	return array;
}

json_t *describe_plan(const Api *api, const Plan *plan, const Leases *leases)
{
	json_t *reply =
		json_pack("{s:o,s:s,s:o,s:[]}", "placements",
			  describe_placements(api->topology, plan, leases), "basis",
			  basis_names[plan->basis], "reason", json_text(plan->reason), "notes");
	_cleanup_(json_decrefp) json_t *of_store = store_notes(api->store);
	json_t *notes = json_object_get(reply, "notes");
	uint64_t now = clock_usec(CLOCK_REALTIME);

	for (size_t i = 0; i < plan->note_count; i++)
		json_array_append_new(notes, json_text(plan->notes[i]));
	if (lease_table_problem(api->table))
		json_array_append_new(notes, json_text(lease_table_problem(api->table)));
	json_array_extend(notes, of_store);
	if (plan->gflops > 0)
		json_put(reply, "expected_gflops", json_real(plan->gflops));
	if (plan->measured_at)
		json_put_integer(reply, "records_age", now - MIN(now, plan->measured_at));
	return reply;
}

void prepare_for_job(const Api *api, Lease *lease)
{
	lease->bare = lease_table_is_paused(api->table);
	if (!lease->bare)
		lease_name_page(lease);
}

void describe_page(const Api *api, const Lease *lease, json_t *reply)
{
	char page[PATH_MAX];

	if (!lease_is_enforced(lease))
		json_put(reply, "bare", json_true());
	else if (lease_table_page_path(api->table, lease, page) >= 0)
		json_put(reply, "page", json_text(page));
}

static void keep_only_own_variables(json_t *env)
{
	const char *name;
	json_t *value;
	void *next;

	json_object_foreach_safe(env, next, name, value) if (!startswith(name, "NUMAPIN_"))
		json_object_del(env, name);
}

/* A spin limit would override the wait policy that the profile was tuned with. */
static void drop_outranked_bounds(json_t *env, const json_t *tuned)
{
	const RuntimeVariable *variable;

	for (size_t i = 0; (variable = runtime_variable(i)); i++)
		if (variable->role == VARIABLE_SPIN_BOUND && variable->rival &&
		    json_get(tuned, variable->rival))
			json_object_del(env, variable->name);
}

json_t *describe_plan_with_profile(const Api *api, const Plan *plan, const Leases *leases,
				   const ProfileMatch *match)
{
	json_t *reply = describe_plan(api, plan, leases);
	json_t *profile = json_deep_copy(match->profile), *placement;
	json_t *env = json_get(profile, "env");
	size_t index;

	if (match->note[0])
		json_array_append_new(json_get(reply, "notes"), json_text(match->note));
	if (!profile)
		return reply;
	/* Bound or spinning threads ruin a job whose cores may be taken or shared. */
	if (plan->placements[0].kind != LEASE_FIRM) {
		json_object_del(env, "OMP_PROC_BIND");
		if (strcasecmp(json_get_string(env, "OMP_WAIT_POLICY"), "passive") != 0)
			json_object_del(env, "OMP_WAIT_POLICY");
	}
	json_array_foreach(json_get(reply, "placements"), index, placement) {
		if (plan->basis == BASIS_PROFILE && json_get_boolean(profile, "plain"))
			keep_only_own_variables(json_get(placement, "env"));
		drop_outranked_bounds(json_get(placement, "env"), env);
		json_object_update(json_get(placement, "env"), env);
	}
	json_object_set_new(reply, "profile", profile);
	return reply;
}
