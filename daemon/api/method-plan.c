/* Plan and GetCapacity: questions for the planner, which claim nothing. */
#include "daemon/api/methods.h"
#include "daemon/api/reply.h"
#include "daemon/api/request.h"
#include "daemon/api/variables.h"

#define WITH_MAX 64

static int read_question(Call *call, PlacementRequest *wanted, Error *error)
{
	int r = call_read_request(call, wanted, error);

	if (r >= 0)
		call_find_parent(call, wanted);
	return r;
}

/* The other job gets the budget, the parent and the records of `wanted`. */
static int add_other(const Call *call, const PlacementRequest *wanted, json_t *job,
		     Company *company, Error *error)
{
	_cleanup_(placement_request_clear) PlacementRequest other = {};
	_cleanup_(plan_clear) Plan plan = {};
	Call part = *call;
	int r;

	if (!json_is_object(job) || json_get(job, "records"))
		return error_set(error, -EINVAL, "it must be an object of type Job");
	part.parameters = job;
	r = call_read_request(&part, &other, error);
	if (r < 0)
		return r;
	other.budget = wanted->budget;
	strcpy(other.parent, wanted->parent);
	other.has_records = wanted->has_records;
	other.records = wanted->records;
	r = allocator_plan_in(call->api->allocator, &other, company, &plan, error);
	other.records = (Records){};
	return r;
}

static int add_others(const Call *call, const PlacementRequest *wanted, const json_t *jobs,
		      Company *company, Error *error)
{
	json_t *job;
	size_t index;
	int r;

	if (!json_is_array(jobs) || json_array_size(jobs) > WITH_MAX)
		return error_set(error, -EINVAL, "\"with\" takes a list of %d jobs at most",
				 WITH_MAX);
	allocator_read_new_jobs(call->api->allocator);
	r = company_start(lease_table_leases(call->api->table), company);
	json_array_foreach(jobs, index, job)
		if (r >= 0 && (r = add_other(call, wanted, job, company, error)) < 0)
			error_format(error, "other job %zu: %s", index + 1,
				     error_message(error, r));
	return r;
}

static json_t *describe_others(const Topology *topology, const Company *company, const Plan *plan)
{
	json_t *others = json_array();

	for (size_t i = company->real_count; i + plan->placement_count < company->leases.count;
	     i++) {
		const Lease *lease = company->leases.items[i];

		json_array_append_new(
			others, describe_placement(topology, &lease->placement, &lease->request,
						   NULL, lease->instance, lease->instances));
	}
	return others;
}

int method_plan(Call *call, Error *error)
{
	_cleanup_(placement_request_clear) PlacementRequest wanted = {};
	_cleanup_(company_clear) Company company = {};
	_cleanup_(plan_clear) Plan plan = {};
	const json_t *with = json_get(call->parameters, "with");
	json_t *reply;
	int r;

	r = read_question(call, &wanted, error);
	if (r >= 0 && with)
		r = add_others(call, &wanted, with, &company, error);
	if (r >= 0)
		r = allocator_plan_in(call->api->allocator, &wanted, with ? &company : NULL, &plan,
				      error);
	if (r < 0)
		return r;
	reply = describe_plan_with_profile(call->api, &plan, NULL, &wanted.profile);
	if (with)
		json_put(reply, "others", describe_others(call->api->topology, &company, &plan));
	return call_reply(call, reply);
}

static json_t *describe_full(const char *reason)
{
	return json_pack("{s:i,s:o,s:[]}", "jobs", 0, "reason", json_text(reason), "notes");
}

static json_t *describe_room(const Api *api, const PlacementRequest *wanted, const Plan *plan)
{
	Lease draft = placement_request_draft(wanted, LEASE_RESERVED);
	size_t jobs = MIN(plan->jobs,
			  allocator_leases_left(api->allocator, &draft) / plan->placement_count);
	unsigned cores = 0;
	json_t *reply;

	if (jobs == 0)
		return describe_full("the user holds as many leases as max-leases allows");
	ARRAY_FOREACH(placement, plan->placements, plan->placement_count)
		cores += id_set_count(&placement->cores);
	reply = describe_plan(api, plan, &(Leases){});
	json_object_del(reply, "placements");
	json_put_integer(reply, "jobs", jobs);
	json_put_integer(reply, "cores", cores);
	json_put_integer(reply, "threads", plan->placements[0].threads);
	if (plan->jobs_gflops > 0 && jobs == plan->jobs)
		json_put(reply, "total_gflops", json_real(plan->jobs_gflops));
	return reply;
}

static void add_free_cores(const Api *api, const PlacementRequest *wanted, json_t *reply)
{
	const Topology *topology = api->topology;
	IdSet budget =
		topology_cores_of(topology, topology_cpus_or_all(topology, &wanted->budget.cpus));
	IdSet cores = leases_free_cores(lease_table_leases(api->table), topology,
					lease_table_find(api->table, wanted->parent),
					&api->config->reserved_cpus, NULL)
			      .unused;
	IdSet cpus;

	id_set_intersect(&cores, &budget);
	cpus = topology_cpus_of(topology, &cores, NULL, true);
	json_put_integer(reply, "free_cores", id_set_count(&cores));
	json_put(reply, "free_cpus", json_id_set(&cpus));
}

int method_get_capacity(Call *call, Error *error)
{
	_cleanup_(placement_request_clear)
		PlacementRequest wanted = { .always_firm = true, .count_jobs = true };
	_cleanup_(plan_clear) Plan plan = {};
	json_t *reply;
	int r;

	r = read_question(call, &wanted, error);
	if (r < 0)
		return r;
	r = allocator_plan(call->api->allocator, &wanted, &plan, error);
	if (r < 0 && r != -EBUSY && r != -EDQUOT && r != -EUSERS)
		return r;
	reply = r < 0 ? describe_full(error->message) : describe_room(call->api, &wanted, &plan);
	add_free_cores(call->api, &wanted, reply);
	return call_reply(call, reply);
}
