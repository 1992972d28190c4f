/* The profile of an order: finding it, and adding what the planner does not know to the reply. */
#include "daemon/allocate/order.h"
#include "daemon/store/store.h"

/* The planner spreads a job only for a profile, so a trial of that gets one that says no more. */
static int read_spread(const Call *call, Order *order, Error *error)
{
	ProfileShape *shape = &order->profile.shape;

	shape->cores = order->request.cores;
	if (json_read_unsigned(call->parameters, "spread", 1, ID_SET_SIZE, &shape->nodes, error) <
	    0)
		return -EINVAL;
	return shape->cores ? 0 : error_set(error, -EINVAL, "\"spread\" needs a number of cores");
}

int order_find_profile(const Call *call, const Request *given, Order *order, Error *error)
{
	Manager *manager = call->manager;
	ProfileQuery query = { order->uid, manager->topology->fingerprint, given, "", "" };
	int r;

	if (json_get(call->parameters, "spread"))
		return read_spread(call, order, error);
	if (json_read_string(call->parameters, "command_key", &query.command_key, error) < 0 ||
	    json_read_string(call->parameters, "program_key", &query.program_key, error) < 0)
		return -EINVAL;
	/* These have their cores laid out by somebody else. */
	if (order->ranks > 1 || json_get(call->parameters, "lease") ||
	    json_get(call->parameters, "pool"))
		query.command_key = "";
	if (!query.command_key[0] && !given->profile[0])
		return 0;
	if (given->profile[0] && store_is_unreadable(manager->store))
		return error_set(error, -EIO, "%s", store_problem(manager->store));
	r = profiles_match(store_profiles(manager->store), &query, &order->profile, error);
	if (r < 0)
		return r;
	if (!order->profile.profile)
		order->profile.shape = (ProfileShape){};
	else if (order->profile.shape.named && order->profile.shape.dtype && !given->dtype)
		order->request.dtype = order->profile.shape.dtype;
	return 0;
}

static void keep_only_own_variables(json_t *env)
{
	const char *name;
	json_t *value;
	void *next;

	json_object_foreach_safe(env, next, name, value) if (!startswith(name, "NUMAPIN_"))
		json_object_del(env, name);
}

json_t *order_reply(const Manager *manager, const Order *order, const Plan *plan,
		    const Leases *leases)
{
	json_t *reply = plan_to_json(manager, plan, leases);
	const ProfileMatch *match = &order->profile;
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
		json_object_del(env, "OMP_WAIT_POLICY");
	}
	json_array_foreach(json_get(reply, "placements"), index, placement) {
		if (plan->basis == BASIS_PROFILE && json_get_boolean(profile, "plain"))
			keep_only_own_variables(json_get(placement, "env"));
		json_object_update(json_get(placement, "env"), env);
	}
	json_object_set_new(reply, "profile", profile);
	return reply;
}
