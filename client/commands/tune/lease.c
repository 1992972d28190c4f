#include "client/commands/tune/lease.h"

#include "client/calls/probe.h"
#include "client/calls/query.h"
#include "client/job/job.h"
#include "client/output/output.h"

void tune_lease_clear(TuneLease *lease)
{
	json_decref(lease->placement);
	json_decref(lease->records);
}

static json_t *parameters_of(const TuneLease *lease, const Request *request, const char *parent)
{
	Request unnamed = *request;

	unnamed.profile[0] = '\0';
	return json_pack("{so so so sO*}", "request", request_to_json(&unnamed), "budget",
			 budget_to_json(&lease->budget), "parent", json_text(parent), "records",
			 lease->records);
}

int tune_lease_plan(const TuneLease *lease, const Request *request, unsigned nodes,
		    json_t **ret_reply, Error *error)
{
	_cleanup_(client_close) Client client = {};
	json_t *parameters =
		parameters_of(lease, request, json_get_string(lease->placement, "lease"));

	if (nodes > 1)
		json_object_set_new(parameters, "spread", json_integer(nodes));
	return client_call(&client, "Plan", parameters, ret_reply, error);
}

/* Asking for a plan also refuses a request that can never fit, before anything is measured. */
static int prepare(Client *client, const Request *request, bool may_probe, TuneLease *lease,
		   Error *error)
{
	_cleanup_(json_decrefp) json_t *reply = NULL;
	bool settled = request->cores && !request->elastic && !dtype_is_list(request->dtype);
	int r;

	if (request->background || request->min_cores)
		return error_set(error, -EINVAL, "trials hold their cores, so tune takes no --%s",
				 request->background ? "background" : "min-cores");
	r = client_call(client, "Plan", parameters_of(lease, request, getenv("NUMAPIN_LEASE")),
			&reply, error);
	if (r < 0 || !may_probe || settled || json_has_text(reply, "basis", "probe"))
		return r;
	lease->records =
		probe_for_request(client, request, NULL, "the search starts from the topology");
	return 0;
}

/* Inside a job, the free CPUs are those of its lease that no nested lease holds. */
static int ask_free_cpus(Client *client, const TuneLease *lease, const Request *request,
			 IdSet *ret_cpus, Error *error)
{
	_cleanup_(json_decrefp) json_t *reply = NULL;
	int r = client_call(client, "GetCapacity",
			    parameters_of(lease, request, getenv("NUMAPIN_LEASE")), &reply, error);

	if (r >= 0)
		*ret_cpus = json_get_id_set(reply, "free_cpus");
	return r;
}

static Request request_free_cores(const TuneLease *lease, const Request *wanted, IdSet cpus,
				  const json_t *topology)
{
	IdSet isolated = json_get_id_set(topology, "isolated_cpus");
	unsigned limit = budget_cpu_limit(&lease->budget);
	Request request = { .instances = 1,
			    .memory = wanted->memory,
			    .mem_nodes = wanted->mem_nodes,
			    .dtype = wanted->dtype };
	const json_t *item;
	size_t index;

	id_set_intersect(&cpus, &lease->budget.cpus);
	if (!id_set_is_empty(&wanted->near_cpus))
		id_set_intersect(&cpus, &wanted->near_cpus);
	if (!id_set_is_empty(&wanted->on_cpus))
		id_set_intersect(&cpus, &wanted->on_cpus);
	else if (!id_set_contains(&isolated, &cpus))
		id_set_subtract(&cpus, &isolated);
	json_array_foreach(json_get(topology, "cores"), index, item) {
		IdSet core = json_get_id_set(item, "cpus");

		id_set_intersect(&core, &cpus);
		if (id_set_is_empty(&core) ||
		    (!id_set_is_empty(&wanted->on_nodes) &&
		     !id_set_has(&wanted->on_nodes, (int)json_get_integer(item, "node"))))
			continue;
		id_set_unite(&request.on_cpus, &core);
		request.cores = MIN(request.cores + 1, limit);
	}
	request.smt = id_set_count(&request.on_cpus) <= limit;
	return request;
}

static Domains count_domains(const json_t *topology, const IdSet *cpus, const char *field)
{
	unsigned short cores[ID_SET_SIZE] = {};
	Domains domains = { .fewest = ID_SET_SIZE };
	const json_t *item;
	size_t index;

	json_array_foreach(json_get(topology, "cores"), index, item) {
		IdSet core = json_get_id_set(item, "cpus");

		cores[(size_t)json_get_integer(item, field) % ID_SET_SIZE] +=
			id_set_overlaps(&core, cpus);
	}
	ARRAY_FOREACH(count, cores, ID_SET_SIZE)
		if (*count > 0) {
			domains.count++;
			domains.fewest = MIN(domains.fewest, *count);
			domains.most = MAX(domains.most, *count);
		}
	return domains;
}

static void describe(TuneLease *lease, const json_t *reply, const json_t *topology)
{
	IdSet cpus;

	lease->placement = json_incref(json_array_get(json_get(reply, "placements"), 0));
	cpus = json_get_id_set(lease->placement, "cpus");
	lease->cores = MAX(json_get_integer(lease->placement, "cores"), 1);
	lease->siblings = howmany(id_set_count(&cpus), lease->cores);
	lease->nodes = count_domains(topology, &cpus, "node");
	lease->sockets = count_domains(topology, &cpus, "socket");
	lease->budget.cpus = cpus;
	snprintf(lease->fingerprint, sizeof(lease->fingerprint), "%s",
		 json_get_string(topology, "fingerprint"));
}

int tune_lease_take(const Request *request, bool may_probe, TuneLease *lease, Error *error)
{
	_cleanup_(json_decrefp) json_t *topology = NULL, *parameters = NULL, *reply = NULL;
	_cleanup_(client_close) Client client = {};
	Request whole;
	IdSet free_cpus;
	int r;

	r = caller_budget(0, &lease->budget, error);
	if (r < 0)
		return r;
	if (!id_set_is_empty(&request->on_cpus))
		budget_add_isolated(&lease->budget);
	r = prepare(&client, request, may_probe, lease, error);
	if (r < 0)
		return r;
	r = client_call(&client, "GetTopology", NULL, &topology, error);
	if (r < 0)
		return r;
	r = ask_free_cpus(&client, lease, request, &free_cpus, error);
	if (r < 0)
		return r;
	whole = request_free_cores(lease, request, free_cpus, topology);
	if (whole.cores == 0) {
		error_format(error,
			     "no room to tune: other jobs hold all the cores that it may use");
		error_hint(error, "numapin status shows them");
		return -EBUSY;
	}
	parameters = parameters_of(lease, &whole, getenv("NUMAPIN_LEASE"));
	json_object_set_new(parameters, "name", json_string("numapin tune"));
	r = job_launch(&client, parameters, &reply, error);
	if (r == -EDQUOT || r == -EUSERS)
		error_hint(error, "tune takes every free core: leave it fewer with --on-cpus");
	if (r < 0)
		return r;
	job_hold_lease(&client);
	print_notes(reply);
	describe(lease, reply, topology);
	return 0;
}
