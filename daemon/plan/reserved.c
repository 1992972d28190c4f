#include "daemon/plan/reserved.h"

int plan_as_reserved(const PlanInput *input, const Lease *lease, Plan *plan, Error *error)
{
	const Budget *budget = &input->budget;
	const IdSet *cpus = &lease->placement.cpus;

	if (!id_set_is_empty(&budget->cpus) && !id_set_contains(&budget->cpus, cpus))
		return error_set(error, -ERANGE,
				 "lease %s holds CPUs %.200s, but the job may use only %.200s",
				 lease->id, ID_SET_TEXT(cpus), ID_SET_TEXT(&budget->cpus));
	if (id_set_count(cpus) > budget_cpu_limit(budget))
		return error_set(
			error, -ERANGE, "lease %s holds %u CPUs, but the CPU quota of %g allows %u",
			lease->id, id_set_count(cpus), budget->quota, budget_cpu_limit(budget));
	plan->request = lease->request;
	plan->parent = leases_find(input->leases, lease->parent);
	plan->basis = lease->basis;
	snprintf(plan->reason, sizeof(plan->reason), "As it was reserved.");
	return plan_add(plan, &lease->placement);
}

static bool leaves(const IdSet *asked, const IdSet *held)
{
	return !id_set_is_empty(asked) && !id_set_contains(asked, held);
}

static int fit_to_job(const Topology *topology, const Request *given, const Lease *lease,
		      Placement *placement, Error *error)
{
	IdSet nodes = topology_nodes_of(topology, &placement->cores);

	if (given->background || given->min_cores)
		return error_set(error, -EINVAL, "lease %s has its size, so the job takes no --%s",
				 lease->id, given->background ? "background" : "min-cores");
	if (leaves(&given->on_nodes, &nodes) || leaves(&given->on_cpus, &placement->cpus) ||
	    (given->cores && given->cores != lease->request.cores &&
	     given->cores + given->spare != id_set_count(&placement->cores))) {
		error_format(error,
			     "lease %s holds CPUs %.200s, which is not what the job asks for",
			     lease->id, ID_SET_TEXT(&placement->cpus));
		error_hint(error, "leave out --cores, --on-cpus and --on-nodes");
		return -ERANGE;
	}
	if (given->memory > topology_bytes_of(topology, &placement->mems) || given->instances > 1 ||
	    given->layout || (given->workers && given->workers != placement->workers) ||
	    (given->smt && !placement->smt) ||
	    (given->spare && given->spare != lease->request.spare) ||
	    (given->all_cores && !lease->request.all_cores) ||
	    (!id_set_is_empty(&given->mem_nodes) &&
	     !id_set_equal(&given->mem_nodes, &lease->request.mem_nodes))) {
		error_format(error, "lease %s was not made for this request", lease->id);
		error_hint(error, "--memory, --mem-nodes, --instances, --workers, --spare, --smt "
				  "and --cores all belong to the reservation or pool");
		return -ERANGE;
	}
	placement->memory = MAX(placement->memory, given->memory);
	if (given->threads) {
		placement->threads = placement->max_threads = given->threads;
		placement->threads_asked = true;
	}
	if (given->dtype && !(given->dtype & placement->dtype))
		placement->dtype = dtype_first(given->dtype);
	if (given->mem_policy > MEM_POLICY_AUTO)
		placement->mem_policy = given->mem_policy;
	return 0;
}

int plan_take_up(const PlanInput *input, const Request *given, const Lease *lease, Plan *plan,
		 Error *error)
{
	int r = plan_as_reserved(input, lease, plan, error);

	if (r < 0)
		return r;
	if (!lease->request.threads && input->inherited_threads) {
		plan->placements[0].threads =
			MIN(lease->placement.threads, input->inherited_threads);
		plan->placements[0].max_threads = input->inherited_threads;
	}
	return fit_to_job(input->topology, given, lease, &plan->placements[0], error);
}

bool plan_wants_whole_pool(const Request *request)
{
	return !request_is_sized(request) && !request->instances && !request->layout &&
	       !request->workers && !request->background && !request->min_cores;
}

int plan_whole_pool(const PlanInput *input, const Request *given, Plan *plan, Error *error)
{
	int r = plan_take_up(input, given, input->parent, plan, error);
	Placement *placement = plan->placements;

	if (r < 0)
		return r;
	placement->kind = LEASE_SHARED;
	placement->memory = 0;
	placement->threads = MIN(placement->threads, input->inherited_threads ?: NO_LIMIT);
	plan->request = input->request;
	plan->parent = input->parent;
	snprintf(plan->reason, sizeof(plan->reason), "All the cores of pool %s.",
		 input->parent->name);
	return 0;
}
