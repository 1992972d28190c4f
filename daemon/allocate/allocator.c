#include "daemon/allocate/allocator.h"

#include "lib/text.h"

void placement_request_clear(PlacementRequest *wanted)
{
	records_clear(&wanted->records);
	profile_match_clear(&wanted->profile);
}

bool placement_request_has_key_of(const PlacementRequest *wanted, const Lease *lease)
{
	return wanted->key[0] && lease->uid == wanted->uid && streq(lease->key, wanted->key);
}

/* A container's weight does not count: another user may have written its request. */
static bool weight_set_by_admin(const PlacementRequest *wanted)
{
	return wanted->request.weight && wanted->exempt && !is_container(wanted->container);
}

Lease placement_request_draft(const PlacementRequest *wanted, LeaseState state)
{
	Lease draft = { .state = state,
			.uid = wanted->uid,
			.exempt = wanted->exempt,
			.weight_by_admin = weight_set_by_admin(wanted),
			.budget = wanted->budget };

	strcpy(draft.name, wanted->name);
	strcpy(draft.key, wanted->key);
	strcpy(draft.container, wanted->container);
	return draft;
}

CoreLimits allocator_core_limits(const Allocator *allocator)
{
	return (CoreLimits){ config_limits(allocator->config, false)->max_cores,
			     allocator->config->containers.max_total_cores };
}

PlanInput allocator_input(const Allocator *allocator, const PlacementRequest *wanted)
{
	const Config *config = allocator->config;
	uid_t account = account_of(wanted->uid, wanted->exempt, wanted->container);

	return (PlanInput){
		.topology = allocator->topology,
		.records = wanted->has_records ? &wanted->records : store_records(allocator->store),
		.leases = lease_table_leases(allocator->table),
		.reserved_cpus = config->reserved_cpus,
		.tolerance = config->tie_tolerance,
		.limits = allocator_core_limits(allocator),
		.resting_cpus = allocator->resting_cpus,
		.request = wanted->request,
		.guess = wanted->guess,
		.class_is_assumed =
			!request_workload(&wanted->given) && !request_workload(&config->stated),
		.budget = wanted->budget,
		.weight_by_admin = weight_set_by_admin(wanted),
		.profile = wanted->profile.shape.cores ? &wanted->profile.shape : NULL,
		.uid = account,
		.user_limit = account == CONTAINERS_ACCOUNT
				      ? config->containers.max_total_cores
				      : config_limits(config, wanted->exempt)->max_cores,
		.container_limit =
			is_container(wanted->container) ? config->containers.max_cores : 0,
		.parent = lease_table_find(allocator->table, wanted->parent),
		.preferred_nodes = wanted->preferred_nodes,
		.current_cpu = wanted->current_cpu,
		.ranks = wanted->ranks,
		.inherited_threads = wanted->inherited_threads,
		.count_jobs = wanted->count_jobs,
		.share_if_full = wanted->if_full == IF_FULL_SHARE,
		.always_firm = wanted->always_firm,
		.has_monitor = allocator->monitored,
	};
}

unsigned allocator_leases_left(const Allocator *allocator, const Lease *draft)
{
	const Limits *limits = config_limits(allocator->config, draft->exempt);
	bool ticket = draft->state == LEASE_WAITING;
	unsigned most = ticket ? limits->max_waiting : limits->max_leases;

	return most -
	       MIN(leases_count_of_user(lease_table_leases(allocator->table), draft->uid, ticket),
		   most);
}

int allocator_check_leases_left(const Allocator *allocator, const Lease *draft, size_t count,
				Error *error)
{
	const Limits *limits = config_limits(allocator->config, draft->exempt);

	if (count <= allocator_leases_left(allocator, draft))
		return 0;
	if (draft->state == LEASE_WAITING) {
		error_format(error, "a user may have %u request%s waiting at most",
			     limits->max_waiting, plural(limits->max_waiting));
		error_hint(error, "try again later, or have max-waiting raised in numapind.conf");
	} else {
		error_format(error, "a user may hold %u leases at most", limits->max_leases);
		error_hint(error, "end a job, or have max-leases raised in numapind.conf");
	}
	return -EDQUOT;
}

Budget allocator_job_cpuset(const Allocator *allocator, const Lease *lease)
{
	pid_t pid = lease->state == LEASE_RUNNING ? job_living_process(lease) : 0;
	Budget budget = lease->budget;

	if (pid)
		(void)budget_of_process(pid, &budget);
	budget.cpus = *topology_cpus_or_all(allocator->topology, &budget.cpus);
	id_set_intersect(&budget.cpus, &allocator->topology->cpus);
	return budget;
}
