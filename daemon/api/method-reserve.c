/* Reserve and Release: cores for a job that is still to come. */
#include "daemon/api/methods.h"
#include "daemon/api/reply.h"
#include "daemon/api/request.h"
#include "lib/clock.h"
#include "lib/text.h"

#define DEFAULT_TTL (60 * USEC_PER_SEC)

static int read_ttl(const Call *call, uint64_t *ret_ttl, Error *error)
{
	uint64_t limit = config_limits(call->api->config, call->peer->admin)->max_reservation_time;
	uint64_t ttl = MIN(DEFAULT_TTL, limit);

	if (json_read_uint64(call->parameters, "ttl", &ttl, error) < 0)
		return -EINVAL;
	if (ttl == 0)
		return error_set(error, -EINVAL, "a reservation must last some time");
	if (ttl > limit) {
		error_format(error, "a reservation may be held for %s at most",
			     DURATION_TEXT(limit));
		error_hint(error,
			   "ask for less, or have max-reservation-time raised in numapind.conf");
		return -EDQUOT;
	}
	*ret_ttl = ttl;
	return 0;
}

/* Takes over `reply`. A lease that has been taken up no longer expires. */
static int reply_with_expiry(Call *call, json_t *reply, const Lease *lease)
{
	uint64_t now = clock_usec(CLOCK_BOOTTIME), left = lease->expires - MIN(now, lease->expires);

	if (lease->container[0])
		describe_page(call->api, lease, reply);
	if (lease->expires)
		json_object_set_new(reply, "expires_in", json_integer((json_int_t)left));
	return call_reply(call, reply);
}

/* Returns 1 when it has replied with the leases that the key was given before. */
static int repeat(Call *call, const PlacementRequest *wanted, Error *error)
{
	_cleanup_(leases_clear) Leases held = {};
	Plan plan = { .reason = "As it was reserved with this key." };

	LEASES_FOREACH(lease, lease_table_leases(call->api->table))
		if (placement_request_has_key_of(wanted, lease) && leases_add(&held, lease) < 0)
			return -ENOMEM;
	if (held.count == 0)
		return 0;
	if (!request_equal(&wanted->request, &held.items[0]->request))
		return error_set(error, -EINVAL,
				 "the key is that of lease %s, which asked for something else",
				 held.items[0]->id);
	plan.basis = held.items[0]->basis;
	reply_with_expiry(call, describe_plan(call->api, &plan, &held), held.items[0]);
	return 1;
}

static int bind_to_caller(const Call *call, Lease *draft, Error *error)
{
	bool until_exit = false;
	ProcStat stat;
	int r = json_read_boolean(call->parameters, "until_exit", &until_exit, error);

	if (r < 0 || !until_exit)
		return r;
	r = peer_process(call->peer, &stat, error);
	if (r >= 0)
		draft->process = (ProcessId){ call->peer->pid, stat.start_time };
	return r;
}

static int grant(Call *call, const PlacementRequest *wanted, const Plan *plan, Error *error)
{
	_cleanup_(leases_clear) Leases granted = {};
	Lease draft = placement_request_draft(wanted, LEASE_RESERVED);
	int r;

	/* A request with the same key may have been granted while this one waited. */
	r = repeat(call, wanted, error);
	if (r != 0)
		return MIN(r, 0);
	r = read_ttl(call, &draft.expires, error);
	if (r >= 0)
		r = bind_to_caller(call, &draft, error);
	if (r < 0)
		return r;
	if (draft.container[0])
		prepare_for_job(call->api, &draft);
	draft.expires += clock_usec(CLOCK_BOOTTIME);
	r = allocator_grant(call->api->allocator, plan, &draft, NULL, &granted, error);
	if (r < 0)
		return r;
	return reply_with_expiry(
		call, describe_plan_with_profile(call->api, plan, &granted, &wanted->profile),
		granted.items[0]);
}

/* A container is planned as a launch is, but as one instance that draws on no other lease. */
static int read_container(const Call *call, PlacementRequest *wanted, Error *error)
{
	const char *id = NULL;

	if (json_read_string(call->parameters, "container", &id, error) < 0)
		return -EINVAL;
	if (!id) {
		call_find_parent(call, wanted);
		return 0;
	}
	if (!id[0] || strlen(id) >= sizeof(wanted->container))
		return error_set(error, -EINVAL, "a container's id is 1 to %zu bytes long",
				 sizeof(wanted->container) - 1);
	if (wanted->given.instances > 1 || wanted->given.layout || wanted->given.profile[0] ||
	    wanted->parent[0])
		return error_set(error, -EINVAL,
				 "a container is one instance, without a profile or a parent");
	strcpy(wanted->container, id);
	wanted->request.instances = 1;
	wanted->always_firm = false;
	if (lease_table_is_paused(call->api->table))
		wanted->if_full = IF_FULL_SHARE;
	return 0;
}

int method_reserve(Call *call, Error *error)
{
	_cleanup_(placement_request_clear) PlacementRequest wanted = { .always_firm = true };
	uint64_t ttl;
	int r;

	r = call_read_request(call, &wanted, error);
	if (r >= 0)
		r = read_ttl(call, &ttl, error);
	if (r >= 0)
		r = read_container(call, &wanted, error);
	if (r >= 0)
		r = repeat(call, &wanted, error);
	if (r != 0)
		return MIN(r, 0);
	return call_submit(call, &wanted, grant, error);
}

int method_release(Call *call, Error *error)
{
	const Lease *lease;
	int r;

	r = call_find_lease(call, &lease, error);
	if (r < 0)
		return r;
	allocator_release(call->api->allocator, lease, "released");
	return call_reply(call, NULL);
}
