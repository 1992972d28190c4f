#include "daemon/allocate/pools.h"

#include <grp.h>
#include <pwd.h>

#include "daemon/allocate/order.h"
#include "daemon/base/log.h"
#include "daemon/lease/table.h"
#include "lib/parse.h"

typedef struct Member {
	size_t pool;
	bool group;
	unsigned id;
} Member;

struct Pools {
	Member *members;
	size_t member_count;
	Error *failures; /* by pool: why it has no lease */
	bool settled;
};

static bool look_up(const char *word, Member *member)
{
	const struct passwd *user;
	const struct group *group;

	member->group = word[0] == '@';
	word += member->group;
	if (parse_unsigned(word, 0, UINT32_MAX - 1, &member->id) == 0)
		return true;
	user = member->group ? NULL : getpwnam(word);
	group = member->group ? getgrnam(word) : NULL;
	if (user || group)
		member->id = user ? user->pw_uid : group->gr_gid;
	return user || group;
}

static int add_members(Pools *pools, const PoolConfig *pool, size_t index)
{
	_cleanup_(freep) char *copy = strdup(pool->users ?: "");
	char *position = NULL;

	if (!copy)
		return -ENOMEM;
	for (char *word = strtok_r(copy, " ,\t", &position); word;
	     word = strtok_r(NULL, " ,\t", &position)) {
		Member member = { .pool = index };

		if (!look_up(word, &member))
			log_message(LOG_WARNING, "pool %s names %s, who does not exist", pool->name,
				    word);
		else if (ARRAY_GROW(pools->members, pools->member_count))
			pools->members[pools->member_count++] = member;
		else
			return -ENOMEM;
	}
	return 0;
}

int pools_new(const Config *config, Pools **ret_pools)
{
	Pools *pools = calloc(1, sizeof(*pools));
	int r;

	if (!pools)
		return -ENOMEM;
	pools->failures = calloc(config->pool_count + 1, sizeof(Error));
	r = pools->failures ? 0 : -ENOMEM;
	for (size_t i = 0; r >= 0 && i < config->pool_count; i++)
		r = add_members(pools, &config->pools[i], i);
	if (r < 0) {
		pools_free(pools);
		return r;
	}
	*ret_pools = pools;
	return 0;
}

void pools_free(Pools *pools)
{
	if (!pools)
		return;
	free(pools->members);
	free(pools->failures);
	free(pools);
}

static const PoolConfig *find_config(const Config *config, const char *name)
{
	ARRAY_FOREACH(pool, config->pools, config->pool_count)
		if (strcasecmp(pool->name, name) == 0)
			return pool;
	return NULL;
}

static Lease *find_lease(const Manager *manager, const char *name)
{
	LEASES_FOREACH(lease, ledger_leases(manager->ledger))
		if (lease->state == LEASE_POOL && strcasecmp(lease->name, name) == 0)
			return lease;
	return NULL;
}

static void order_of(const Manager *manager, const PoolConfig *pool, Order *order)
{
	order_init(manager, &pool->request, order);
	order->request.instances = 1;
	order->request.layout = LAYOUT_UNSET;
	order->uid = geteuid();
	order->admin = order->always_firm = true;
	snprintf(order->name, sizeof(order->name), "%s", pool->name);
}

static bool is_outdated(const Manager *manager, const Lease *lease)
{
	const PoolConfig *pool = find_config(&manager->config, lease->name);
	_cleanup_(json_decrefp) json_t *wanted = NULL, *held = NULL;
	IdSet reserved = topology_cores_of(manager->topology, &manager->config.reserved_cpus);
	Order order;

	if (!pool || id_set_overlaps(&reserved, &lease->placement.cores))
		return true;
	order_of(manager, pool, &order);
	wanted = request_to_json(&order.request);
	held = request_to_json(&lease->request);
	return !json_equal(wanted, held);
}

static bool is_in_use(const Manager *manager, const Lease *pool)
{
	LEASES_FOREACH(lease, ledger_leases(manager->ledger))
		if (streq(lease->parent, pool->id))
			return true;
	return false;
}

static int hold(Manager *manager, const PoolConfig *pool, Error *error)
{
	_cleanup_(plan_clear) Plan plan = {};
	Leases leases = {};
	Order order;
	int r;

	order_of(manager, pool, &order);
	r = order_plan(manager, &order, &plan, error);
	if (r >= 0)
		r = order_commit(manager, &order, &plan, &(Lease){ .state = LEASE_POOL }, &leases,
				 error);
	free(leases.items);
	return r;
}

void pools_apply(Manager *manager)
{
	_cleanup_(ledger_endp) Ledger *ledger = NULL;
	Pools *pools = manager->pools;
	const Leases *leases;

	if (!pools || pools->settled || ledger_begin(manager->ledger, &ledger, NULL) < 0)
		return;
	pools->settled = true;
	leases = ledger_leases(ledger);
	/* A pool changes only once its jobs have ended, so that they keep their cores. */
	for (size_t i = leases->count; i-- > 0;) {
		Lease *lease = leases->items[i];

		if (lease->state != LEASE_POOL || !is_outdated(manager, lease))
			continue;
		if (is_in_use(manager, lease))
			pools->settled = false;
		else
			ledger_remove(ledger, lease, "left the settings");
	}
	for (size_t i = 0; i < manager->config.pool_count; i++) {
		const PoolConfig *pool = &manager->config.pools[i];
		bool told = pools->failures[i].message[0];

		if (find_lease(manager, pool->name) ||
		    hold(manager, pool, &pools->failures[i]) >= 0)
			continue;
		pools->settled = false;
		if (!told)
			log_message(LOG_WARNING, "pool %s has no cores yet: %s", pool->name,
				    pools->failures[i].message);
	}
}

static bool is_member(const Pools *pools, size_t pool, const Peer *peer)
{
	ARRAY_FOREACH(member, pools->members, pools->member_count)
		if (member->pool == pool &&
		    (member->group ? peer_in_group(peer, member->id) : peer->uid == member->id))
			return true;
	return peer->admin;
}

int pools_find(const Call *call, const char *name, Lease **ret_lease, Error *error)
{
	const Manager *manager = call->manager;
	const PoolConfig *pool = find_config(&manager->config, name);
	Lease *lease = find_lease(manager, name);
	size_t index;

	if (!manager->pools)
		return error_set(error, -EOPNOTSUPP,
				 "pools need the service, and it is not running");
	if (!pool)
		return error_set(error, -ENOENT, "numapind.conf has no [pool %.64s]", name);
	index = pool - manager->config.pools;
	if (!is_member(manager->pools, index, call->peer))
		return error_set(error, -EPERM, "pool %s does not name this user among its users",
				 pool->name);
	if (!lease)
		return error_set(error, -EBUSY, "pool %s has no cores yet: %s", pool->name,
				 manager->pools->failures[index].message);
	*ret_lease = lease;
	return 0;
}
