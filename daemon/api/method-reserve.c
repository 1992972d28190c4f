/* Reserve and Release: cores for a job that is still to come. */
#include "daemon/allocate/queue.h"
#include "daemon/api/methods.h"
#include "daemon/lease/table.h"
#include "lib/clock.h"
#include "lib/text.h"

#define DEFAULT_TTL (60 * USEC_PER_SEC)

static int read_ttl(const Call *call, uint64_t *ret_ttl, Error *error)
{
	uint64_t limit =
		call->peer->admin ? UINT64_MAX : call->manager->config.max_reservation_time;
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

	if (lease->expires)
		json_object_set_new(reply, "expires_in", json_integer((json_int_t)left));
	return call_reply(call, reply);
}

/* Returns 1 when it has replied with the leases that the key was given before. */
static int repeat(Call *call, const Order *order, Error *error)
{
	_cleanup_(json_decrefp) json_t *asked = NULL, *held = NULL;
	_cleanup_(freep) Lease **items = NULL;
	size_t count = 0;

	LEASES_FOREACH(lease, ledger_leases(call->manager->ledger))
		if (order_has_key_of(order, lease)) {
			if (!ARRAY_GROW(items, count))
				return -ENOMEM;
			items[count++] = lease;
		}
	if (count == 0)
		return 0;
	asked = request_to_json(&order->request);
	held = request_to_json(&items[0]->request);
	if (!json_equal(asked, held))
		return error_set(error, -EINVAL,
				 "the key is that of lease %s, which asked for something else",
				 items[0]->id);
	reply_with_expiry(call,
			  leases_to_reply(call->manager, &(Leases){ items, count },
					  "As it was reserved with this key."),
			  items[0]);
	return 1;
}

static int grant(Call *call, const Order *order, const Plan *plan, Error *error)
{
	Lease draft = { .state = LEASE_RESERVED };
	Leases leases = {};
	int r;

	/* Its twin may have been granted while this one waited. */
	r = repeat(call, order, error) ?: read_ttl(call, &draft.expires, error);
	if (r != 0)
		return MIN(r, 0);
	draft.expires += clock_usec(CLOCK_BOOTTIME);
	r = order_commit(call->manager, order, plan, &draft, &leases, error);
	if (r >= 0)
		r = reply_with_expiry(call, order_reply(call->manager, order, plan, &leases),
				      leases.items[0]);
	free(leases.items);
	return r;
}

int method_reserve(Call *call, Error *error)
{
	_cleanup_(ledger_endp) Ledger *ledger = NULL;
	_cleanup_(order_clear) Order order = {};
	uint64_t ttl;
	int r;

	r = order_from_call(call, &order, error) ?: read_ttl(call, &ttl, error);
	if (r >= 0)
		r = ledger_begin(call->manager->ledger, &ledger, error);
	if (r >= 0)
		r = repeat(call, &order, error);
	if (r != 0)
		return MIN(r, 0);
	order.always_firm = true;
	order_find_parent(call->manager, &order, call->peer->pid);
	return queue_submit(call, &order, grant, error);
}

int method_release(Call *call, Error *error)
{
	_cleanup_(ledger_endp) Ledger *ledger = NULL;
	Lease *lease;
	int r;

	r = ledger_begin(call->manager->ledger, &ledger, error);
	if (r >= 0)
		r = lease_of_call(call, &lease, error);
	if (r < 0)
		return r;
	ledger_remove(ledger, lease, "released");
	return call_reply(call, NULL);
}
