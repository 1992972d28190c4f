#include "daemon/allocate/pools.h"

#include "daemon/allocate/reconcile.h"
#include "daemon/base/log.h"

static const Lease *find_lease(const Allocator *allocator, const PoolConfig *pool)
{
	LEASES_FOREACH(lease, lease_table_leases(allocator->table))
		if (lease->state == LEASE_POOL && strcasecmp(lease->name, pool->name) == 0)
			return lease;
	return NULL;
}

static int request_of(const Allocator *allocator, const PoolConfig *pool, Request *ret_request,
		      Error *error)
{
	*ret_request = request_with_defaults(&pool->request, &allocator->config->defaults);
	ret_request->instances = 1;
	ret_request->layout = LAYOUT_UNSET;
	return topology_apply_near(allocator->topology, ret_request, error);
}

static bool is_outdated(const Allocator *allocator, const Lease *lease)
{
	const PoolConfig *pool = config_find_pool(allocator->config, lease->name);
	IdSet reserved = topology_cores_of(allocator->topology, &allocator->config->reserved_cpus);
	Request request;

	if (!pool || id_set_overlaps(&reserved, &lease->placement.cores))
		return true;
	return request_of(allocator, pool, &request, NULL) < 0 ||
	       !request_equal(&request, &lease->request);
}

static int hold(Allocator *allocator, const PoolConfig *pool, Error *error)
{
	_cleanup_(leases_clear) Leases granted = {};
	_cleanup_(plan_clear) Plan plan = {};
	PlacementRequest wanted = { .budget = allocator->topology->budget,
				    .uid = geteuid(),
				    .exempt = true,
				    .current_cpu = -1,
				    .always_firm = true };
	Lease draft = placement_request_draft(&wanted, LEASE_POOL);
	int r;

	strcpy(draft.name, pool->name);
	r = request_of(allocator, pool, &wanted.request, error);
	if (r >= 0)
		r = allocator_plan(allocator, &wanted, &plan, error);
	return r < 0 ? r : allocator_grant(allocator, &plan, &draft, NULL, &granted, error);
}

static void apply(void *userdata)
{
	_cleanup_(lease_table_endp) LeaseTable *transaction = NULL;
	Pools *pools = userdata;
	Allocator *allocator = pools->allocator;
	const Leases *leases = lease_table_leases(allocator->table);
	const Config *config = allocator->config;

	pools->failures = pools->failures ?: calloc(config->pool_count + 1, sizeof(Error));
	if (pools->settled || !pools->failures ||
	    lease_table_begin(allocator->table, &transaction, NULL) < 0)
		return;
	pools->settled = true;
	/* A pool changes only once its jobs have ended, so that they keep their cores. */
	for (size_t i = leases->count; i-- > 0;) {
		const Lease *lease = leases->items[i];

		if (lease->state != LEASE_POOL || !is_outdated(allocator, lease))
			continue;
		if (leases_find_child(leases, lease))
			pools->settled = false;
		else
			allocator_release(allocator, lease, "left the settings");
	}
	for (size_t i = 0; i < config->pool_count; i++) {
		const PoolConfig *pool = &config->pools[i];
		bool told = pools->failures[i].message[0];

		if (find_lease(allocator, pool) || hold(allocator, pool, &pools->failures[i]) >= 0)
			continue;
		pools->settled = false;
		if (!told)
			log_message(LOG_WARNING, "pool %s has no cores yet: %s", pool->name,
				    pools->failures[i].message);
	}
}

int pools_start(Pools *pools)
{
	apply(pools);
	return lease_table_subscribe(pools->allocator->table,
				     (Subscriber){ .settled = apply, .userdata = pools });
}

void pools_reload(Pools *pools)
{
	pools_clear(pools);
	apply(pools);
}

void pools_clear(Pools *pools)
{
	free(pools->failures);
	*pools = (Pools){ pools->allocator };
}

int pools_find_lease(const Pools *pools, const PoolConfig *pool, const Lease **ret_lease,
		     Error *error)
{
	const Lease *lease = find_lease(pools->allocator, pool);
	size_t index = pool - pools->allocator->config->pools;

	if (!lease)
		return error_set(
			error, -EBUSY, "pool %s has no cores yet: %s", pool->name,
			error_message(pools->failures ? &pools->failures[index] : NULL, -ENOMEM));
	*ret_lease = lease;
	return 0;
}
