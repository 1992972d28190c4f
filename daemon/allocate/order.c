#include "daemon/allocate/order.h"

#include "daemon/allocate/resize.h"
#include "daemon/lease/lease-json.h"
#include "daemon/lease/table.h"
#include "daemon/process/load.h"
#include "lib/clock.h"
#include "lib/parse.h"

#define DEFAULT_WAIT_TIMEOUT (600 * USEC_PER_SEC)
#define ANCESTORS_MAX 64

static const char *const if_full_names[IF_FULL_COUNT] = { "fail", "wait", "share" };

void order_init(const Manager *manager, const Request *request, Order *ret_order)
{
	*ret_order = (Order){ .request = request_with_defaults(request, &manager->config.defaults),
			      .current_cpu = -1,
			      .wait_timeout = DEFAULT_WAIT_TIMEOUT };
}

void order_clear(Order *order)
{
	records_clear(&order->records);
	profile_match_clear(&order->profile);
}

static int read_texts(const json_t *parameters, Order *order, Error *error)
{
	const char *name = "", *key = "", *parent = "", *if_full = "fail";
	int r;

	if (json_read_string(parameters, "name", &name, error) < 0 ||
	    json_read_string(parameters, "key", &key, error) < 0 ||
	    json_read_string(parameters, "parent", &parent, error) < 0 ||
	    json_read_string(parameters, "if_full", &if_full, error) < 0)
		return -EINVAL;
	if (strlen(key) >= sizeof(order->key))
		return error_set(error, -EINVAL, "a key may be %zu bytes long at most",
				 sizeof(order->key) - 1);
	r = parse_word(if_full, if_full_names, IF_FULL_COUNT);
	if (r < 0)
		return error_set(error, -EINVAL,
				 "\"if_full\" takes fail, wait or share, not \"%.64s\"", if_full);
	order->if_full = r;
	snprintf(order->name, sizeof(order->name), "%s", name);
	snprintf(order->key, sizeof(order->key), "%s", key);
	snprintf(order->parent, sizeof(order->parent), "%s", parent);
	return 0;
}

int order_from_call(const Call *call, Order *order, Error *error)
{
	const json_t *parameters = call->parameters, *records = json_get(parameters, "records");
	unsigned cpu = ID_SET_SIZE;
	Request request;

	if (request_from_json(json_get(parameters, "request"), &request, error) < 0)
		return -EINVAL;
	order_init(call->manager, &request, order);
	order->uid = call->peer->uid;
	order->admin = call->peer->admin;
	if (budget_from_json(json_get(parameters, "budget"), &order->budget, error) < 0 ||
	    read_texts(parameters, order, error) < 0 ||
	    json_read_id_set(parameters, "preferred_nodes", &order->preferred_nodes, error) < 0 ||
	    json_read_unsigned(parameters, "current_cpu", 0, ID_SET_SIZE, &cpu, error) < 0 ||
	    json_read_unsigned(parameters, "ranks", 1, ID_SET_SIZE, &order->ranks, error) < 0 ||
	    json_read_unsigned(parameters, "inherited_threads", 1, INT32_MAX,
			       &order->inherited_threads, error) < 0 ||
	    json_read_uint64(parameters, "wait_timeout", &order->wait_timeout, error) < 0)
		return -EINVAL;
	/* The caller's mask and quota are of this host, and mean nothing on another machine. */
	if (call->manager->topology->simulated)
		order->budget = (Budget){};
	/* The service knows every lease, so it packs them from the first core. */
	if (call->manager->options.embedded && !call->manager->topology->simulated)
		order->current_cpu = (int)cpu;
	return order_find_profile(call, &request, order, error)
		       ?: records ? records_from_json(call->manager->topology, records,
						      &order->records, error)
				  : 0;
}

static bool may_draw_on(const Manager *manager, const Order *order, const Lease *lease)
{
	const IdSet *cpus = &order->budget.cpus;

	return lease && lease->state == LEASE_RUNNING && lease->uid == order->uid &&
	       (id_set_is_empty(cpus) || id_set_overlaps(cpus, &lease->placement.cpus));
}

/* The innermost, which is the youngest. */
static const Lease *lease_of_process(const Manager *manager, const Order *order, pid_t pid,
				     const ProcStat *stat)
{
	const Lease *found = NULL;

	LEASES_FOREACH(lease, ledger_leases(manager->ledger))
		if (lease->process.pid == pid && lease->process.start_time == stat->start_time &&
		    may_draw_on(manager, order, lease))
			found = lease;
	return found;
}

void order_find_parent(Manager *manager, Order *order, pid_t pid)
{
	const Lease *parent = NULL;
	bool confined = false;
	ProcStat stat;

	if (may_draw_on(manager, order, ledger_find(manager->ledger, order->parent)))
		return;
	/* NUMAPIN_LEASE may have been cleared on the way down, or the job adopted. */
	LEASES_FOREACH(lease, ledger_leases(manager->ledger))
		confined |= may_draw_on(manager, order, lease) &&
			    !id_set_is_empty(&order->budget.cpus) &&
			    id_set_contains(&lease->placement.cpus, &order->budget.cpus);
	for (int i = 0; confined && !parent && i < ANCESTORS_MAX && pid > 0 &&
			proc_stat_read(pid, 0, &stat) >= 0;
	     i++, pid = stat.parent)
		parent = lease_of_process(manager, order, pid, &stat);
	snprintf(order->parent, sizeof(order->parent), "%s", parent ? parent->id : "");
}

bool order_has_key_of(const Order *order, const Lease *lease)
{
	return order->key[0] && lease->uid == order->uid && streq(lease->key, order->key);
}

static int check_lease_limit(const Manager *manager, const Order *order, size_t count, Error *error)
{
	LEASES_FOREACH(lease, ledger_leases(manager->ledger))
		count += lease->uid == order->uid && lease->state != LEASE_WAITING;
	if (order->admin || count <= manager->config.max_leases)
		return 0;
	error_format(error, "a user may hold %u leases at most", manager->config.max_leases);
	error_hint(error, "end a job, or have max-leases raised in numapind.conf");
	return -EDQUOT;
}

/* What a job has booked is not free, but it is there for that job. */
static void add_booked_memory(const Topology *topology, const Placement *placement,
			      uint64_t *node_free)
{
	for (unsigned i = 0; i < topology->node_count; i++)
		if (id_set_has(&placement->mems, topology->nodes[i].id) &&
		    node_free[i] != UINT64_MAX)
			node_free[i] += placement->memory / id_set_count(&placement->mems);
}

int order_plan(Manager *manager, const Order *order, Plan *ret_plan, Error *error)
{
	_cleanup_(freep) uint64_t *node_free =
		order->request.memory ? load_node_free(manager->topology) : NULL;
	PlanInput input = {
		.topology = manager->topology,
		.records = order->records.count ? &order->records : store_records(manager->store),
		.leases = ledger_leases(manager->ledger),
		.reserved_cpus = manager->config.reserved_cpus,
		.tolerance = manager->config.tie_tolerance,
		.busy_cpus = load_busy_cpus(manager->load),
		.node_free = node_free,
		.request = order->request,
		.budget = order->budget,
		.profile = order->profile.shape.cores ? &order->profile.shape : NULL,
		.uid = order->uid,
		.user_limit = order->admin ? 0 : manager->config.max_cores,
		.parent = order->parent[0] ? ledger_find(manager->ledger, order->parent) : NULL,
		.replaced =
			order->replaced[0] ? ledger_find(manager->ledger, order->replaced) : NULL,
		.preferred_nodes = order->preferred_nodes,
		.current_cpu = order->current_cpu,
		.ranks = order->ranks,
		.inherited_threads = order->inherited_threads,
		.count_jobs = order->count_jobs,
		.size_reason = order->size_reason,
		.share_if_full = order->if_full == IF_FULL_SHARE,
		.always_firm = order->always_firm,
		.may_shrink = true,
	};

	/* Planning thousands of instances would keep every other caller waiting. */
	if (order->request.instances > manager->config.max_leases && !order->admin)
		return check_lease_limit(manager, order, order->request.instances, error);
	id_set_subtract(&input.busy_cpus, &order->own_load);
	if (input.replaced && node_free)
		add_booked_memory(manager->topology, &input.replaced->placement, node_free);
	return plan_place(&input, ret_plan, error);
}

int order_commit(Manager *manager, const Order *order, const Plan *plan, const Lease *draft,
		 Leases *ret_leases, Error *error)
{
	_cleanup_(freep) Lease **items = calloc(plan->placement_count, sizeof(Lease *));
	_cleanup_(shrunk_undo) Shrunk shrunk = {};
	Lease lease = *draft;
	size_t count = 0;
	int r;

	r = items ? check_lease_limit(manager, order, plan->placement_count, error) : -ENOMEM;
	if (r >= 0)
		r = shrunk_apply(manager, plan, &shrunk, error);
	if (r < 0)
		return r;
	lease.uid = order->uid;
	lease.basis = plan->basis;
	lease.request = order->request;
	lease.budget = order->budget;
	lease.instances = plan->placement_count;
	memcpy(lease.name, order->name, sizeof(lease.name));
	memcpy(lease.key, order->key, sizeof(lease.key));
	if (ledger_find(manager->ledger, order->parent))
		memcpy(lease.parent, order->parent, sizeof(lease.parent));
	if (plan->placement_count > 1)
		ledger_begin_batch(manager->ledger);
	while (r >= 0 && count < plan->placement_count) {
		lease.placement = plan->placements[count];
		lease.max_cores = id_set_count(&lease.placement.cores);
		lease.instance = count;
		r = ledger_add(manager->ledger, &lease, &items[count], error);
		count += r >= 0;
	}
	while (r < 0 && count > 0)
		ledger_remove(manager->ledger, items[--count], "withdrawn");
	ledger_end_batch(manager->ledger);
	if (r < 0)
		return r;
	shrunk_keep(&shrunk);
	*ret_leases = (Leases){ TAKE_PTR(items), count };
	return 0;
}

static json_t *reply_of(const Manager *manager, json_t *placements, const Plan *plan)
{
	json_t *reply =
		json_pack("{s:o,s:s,s:o,s:[]}", "placements", placements, "basis",
			  basis_names[plan->basis], "reason", json_text(plan->reason), "notes");
	const char *trouble = ledger_problem(manager->ledger);
	json_t *notes = json_object_get(reply, "notes");
	uint64_t now = clock_usec(CLOCK_REALTIME);

	for (size_t i = 0; i < plan->note_count; i++)
		json_array_append_new(notes, json_text(plan->notes[i]));
	if (trouble)
		json_array_append_new(notes, json_text(trouble));
	if (store_problem(manager->store))
		json_array_append_new(notes, json_text(store_problem(manager->store)));
	if (plan->gflops > 0)
		json_object_set_new(reply, "expected_gflops", json_real(plan->gflops));
	if (plan->measured_at)
		json_object_set_new(reply, "records_age",
				    json_integer((json_int_t)(now - MIN(now, plan->measured_at))));
	return reply;
}

json_t *plan_to_json(const Manager *manager, const Plan *plan, const Leases *leases)
{
	json_t *placements = json_array();

	for (size_t i = 0; i < plan->placement_count; i++)
		json_array_append_new(placements,
				      placement_to_json(manager->topology, &plan->placements[i],
							leases ? leases->items[i]->id : NULL, i,
							plan->placement_count));
	return reply_of(manager, placements, plan);
}

json_t *leases_to_reply(const Manager *manager, const Leases *leases, const char *reason)
{
	json_t *placements = json_array();
	Plan plan = {};

	LEASES_FOREACH(lease, leases) {
		plan.basis = lease->basis;
		json_array_append_new(placements,
				      placement_to_json(manager->topology, &lease->placement,
							lease->id, lease->instance,
							lease->instances));
	}
	snprintf(plan.reason, sizeof(plan.reason), "%s", reason);
	return reply_of(manager, placements, &plan);
}

int lease_of_call(const Call *call, Lease **ret_lease, Error *error)
{
	const char *id = "";
	Lease *lease;

	if (json_read_string(call->parameters, "lease", &id, error) < 0)
		return -EINVAL;
	lease = ledger_find(call->manager->ledger, id);
	if (!lease || lease->state == LEASE_WAITING) {
		error_format(error, "there is no lease \"%.64s\": it may have ended or expired",
			     id);
		error_hint(error, "numapin status lists the leases");
		return -ENOENT;
	}
	if (lease->state == LEASE_POOL)
		return error_set(error, -EPERM, "lease %s is pool %s, which numapind.conf holds",
				 id, lease->name);
	if (lease->uid != call->peer->uid && !call->peer->admin)
		return error_set(error, -EPERM, "lease %s is another user's", id);
	*ret_lease = lease;
	return 0;
}

int lease_check_budget(const Lease *lease, const Budget *budget, Error *error)
{
	const IdSet *cpus = &lease->placement.cpus;

	if (!id_set_is_empty(&budget->cpus) && !id_set_contains(&budget->cpus, cpus))
		return error_set(error, -ERANGE,
				 "lease %s holds CPUs %.200s, but the job may use only %.200s",
				 lease->id, ID_SET_TEXT(cpus), ID_SET_TEXT(&budget->cpus));
	if (id_set_count(cpus) > budget_cpu_limit(budget))
		return error_set(
			error, -ERANGE, "lease %s holds %u CPUs, but the CPU quota of %g allows %u",
			lease->id, id_set_count(cpus), budget->quota, budget_cpu_limit(budget));
	return 0;
}
