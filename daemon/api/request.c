#include "daemon/api/request.h"

#include "lib/clock.h"
#include "lib/parse.h"

#define DEFAULT_WAIT_TIMEOUT (600 * USEC_PER_SEC)

static const char *const if_full_names[IF_FULL_COUNT] = { "fail", "wait", "share" };

static int read_texts(const json_t *parameters, PlacementRequest *wanted, Error *error)
{
	const char *name = "", *key = "", *parent = "", *if_full = "fail";
	int r;

	if (json_read_string(parameters, "name", &name, error) < 0 ||
	    json_read_string(parameters, "key", &key, error) < 0 ||
	    json_read_string(parameters, "parent", &parent, error) < 0 ||
	    json_read_string(parameters, "if_full", &if_full, error) < 0)
		return -EINVAL;
	if (strlen(key) >= sizeof(wanted->key))
		return error_set(error, -EINVAL, "a key may be %zu bytes long at most",
				 sizeof(wanted->key) - 1);
	r = parse_word(if_full, if_full_names, IF_FULL_COUNT);
	if (r < 0)
		return error_set(error, -EINVAL,
				 "\"if_full\" takes fail, wait or share, not \"%.64s\"", if_full);
	wanted->if_full = r;
	snprintf(wanted->name, sizeof(wanted->name), "%s", name);
	snprintf(wanted->key, sizeof(wanted->key), "%s", key);
	snprintf(wanted->parent, sizeof(wanted->parent), "%s", parent);
	return 0;
}

/*
 * The planner spreads a job over nodes only if a profile says so. A tuning trial that asks for
 * "spread" therefore gets a profile with only its counts of cores and nodes.
 */
static int read_spread(const Call *call, PlacementRequest *wanted, Error *error)
{
	ProfileShape *shape = &wanted->profile.shape;

	shape->cores = wanted->request.cores;
	if (json_read_unsigned(call->parameters, "spread", 1, ID_SET_SIZE, &shape->nodes, error) <
	    0)
		return -EINVAL;
	return shape->cores ? 0 : error_set(error, -EINVAL, "\"spread\" needs a number of cores");
}

static int find_profile(const Call *call, PlacementRequest *wanted, Error *error)
{
	const Request *given = &wanted->given;
	Api *api = call->api;
	ProfileQuery query = { wanted->uid, api->topology->fingerprint, given, "", "" };
	int r;

	if (json_get(call->parameters, "spread"))
		return read_spread(call, wanted, error);
	if (json_read_string(call->parameters, "command_key", &query.command_key, error) < 0 ||
	    json_read_string(call->parameters, "program_key", &query.program_key, error) < 0)
		return -EINVAL;
	/* A launcher, a reservation or a pool lays out these jobs: match no profile by command. */
	if (wanted->ranks > 1 || json_get(call->parameters, "lease") ||
	    json_get(call->parameters, "pool"))
		query.command_key = "";
	if (!query.command_key[0] && !given->profile[0])
		return 0;
	if (given->profile[0] && store_is_unreadable(api->store))
		return error_set(error, -EIO, "%s", store_problem(api->store));
	r = profiles_match(store_profiles(api->store), &query, &wanted->profile, error);
	if (r < 0)
		return r;
	if (!wanted->profile.profile)
		wanted->profile.shape = (ProfileShape){};
	if (wanted->profile.shape.named && wanted->profile.shape.dtype && !given->dtype) {
		wanted->request.dtype = wanted->profile.shape.dtype;
		wanted->guess.dtype = DTYPE_UNSET;
	}
	return 0;
}

int call_read_request(const Call *call, PlacementRequest *wanted, Error *error)
{
	const json_t *parameters = call->parameters, *records = json_get(parameters, "records");
	const Api *api = call->api;
	unsigned cpu = ID_SET_SIZE;
	int r;

	wanted->uid = call->peer->uid;
	wanted->exempt = call->peer->admin;
	wanted->wait_timeout = DEFAULT_WAIT_TIMEOUT;
	if (request_from_json(json_get(parameters, "request"), &wanted->given, error) < 0 ||
	    budget_from_json(json_get(parameters, "budget"), &wanted->budget, error) < 0 ||
	    guess_from_json(json_get(parameters, "guess"), &wanted->guess, error) < 0 ||
	    read_texts(parameters, wanted, error) < 0 ||
	    json_read_id_set(parameters, "preferred_nodes", &wanted->preferred_nodes, error) < 0 ||
	    json_read_unsigned(parameters, "current_cpu", 0, ID_SET_SIZE, &cpu, error) < 0 ||
	    json_read_unsigned(parameters, "ranks", 1, ID_SET_SIZE, &wanted->ranks, error) < 0 ||
	    json_read_unsigned(parameters, "inherited_threads", 1, INT32_MAX,
			       &wanted->inherited_threads, error) < 0 ||
	    json_read_uint64(parameters, "wait_timeout", &wanted->wait_timeout, error) < 0)
		return -EINVAL;
	r = topology_apply_near(api->topology, &wanted->given, error);
	if (r < 0)
		return r;
	wanted->request = config_complete_request(api->config, &wanted->given, &wanted->guess);
	/* The caller's mask and quota are of this host, and mean nothing on another machine. */
	if (api->topology->simulated)
		wanted->budget = api->topology->budget;
	wanted->pid = api->topology->simulated ? 0 : call->peer->pid;
	/* The service knows every lease, so it packs them from the first core. */
	wanted->current_cpu = api->embedded && !api->topology->simulated ? (int)cpu : -1;
	r = find_profile(call, wanted, error);
	if (r < 0 || !records)
		return r;
	wanted->has_records = true;
	return staged_records_take(call->staged, api->topology, records, &wanted->records, error);
}

static bool may_draw_on(const PlacementRequest *wanted, const Lease *lease)
{
	const IdSet *cpus = &wanted->budget.cpus;
	IdSet mask = lease ? placement_mask(&lease->placement) : (IdSet){};

	return lease && lease->state == LEASE_RUNNING &&
	       (id_set_is_empty(cpus) || id_set_overlaps(cpus, &mask));
}

/* A background job has no cores to draw on, so what it launches runs in the background too. */
static void draw_on(PlacementRequest *wanted, const Lease *parent)
{
	Request *request = &wanted->request;

	strcpy(wanted->parent, parent ? parent->id : "");
	if (!parent || parent->placement.kind != LEASE_BACKGROUND)
		return;
	strcpy(wanted->parent, parent->parent);
	wanted->budget.cpus = parent->budget.cpus;
	request->background = true;
	request->min_cores = request->weight = request->lend = 0;
}

static const Lease *lease_of_caller(const Call *call)
{
	Allocator *allocator = call->api->allocator;
	const ProcessEntry *entry;

	if (allocator_find_members(allocator, NULL) < 0)
		return NULL;
	entry = process_table_find(&allocator->processes, call->peer->pid);
	/* A connection can outlive the process that made it, whose pid is then reused. */
	return entry && entry->id.start_time <= call->peer->connected_at ? entry->owner : NULL;
}

void call_find_parent(const Call *call, PlacementRequest *wanted)
{
	const Lease *parent = lease_table_find(call->api->table, wanted->parent);
	const IdSet *cpus = &wanted->budget.cpus;
	bool may_be_inside = may_draw_on(wanted, parent);

	/* A lease's owner need only name it as the parent. Other users must run inside it. */
	if (may_be_inside && parent->uid == wanted->uid) {
		draw_on(wanted, parent);
		return;
	}
	/*
	 * The caller may be in a lease without NUMAPIN_LEASE: it was unset, or the job was adopted.
	 */
	if (!id_set_is_empty(cpus))
		LEASES_FOREACH(lease, lease_table_leases(call->api->table)) {
			IdSet mask;

			if (may_be_inside || !lease_has_local_job(lease))
				continue;
			mask = placement_mask(&lease->placement);
			may_be_inside = id_set_contains(&mask, cpus);
		}
	parent = may_be_inside ? lease_of_caller(call) : NULL;
	draw_on(wanted, may_draw_on(wanted, parent) ? parent : NULL);
}

bool call_may_change(const Call *call, const Lease *lease)
{
	return lease->uid == call->peer->uid || call->peer->admin;
}

int call_find_lease(const Call *call, const Lease **ret_lease, Error *error)
{
	const char *id = "";
	const Lease *lease;

	if (json_read_string(call->parameters, "lease", &id, error) < 0)
		return -EINVAL;
	lease = lease_table_find(call->api->table, id);
	if (!lease || lease->state == LEASE_WAITING) {
		error_format(error, "there is no lease \"%.64s\": it may have ended or expired",
			     id);
		error_hint(error, "numapin status lists the leases");
		return -ENOENT;
	}
	if (lease->state == LEASE_POOL)
		return error_set(error, -EPERM, "lease %s is pool %s, which numapind.conf holds",
				 id, lease->name);
	if (!call_may_change(call, lease))
		return error_set(error, -EPERM, "lease %s is another user's", id);
	*ret_lease = lease;
	return 0;
}

int refuse_taken_up(const Lease *lease, Error *error)
{
	return error_set(error, -EINVAL, "lease %s is already taken up, by process %d", lease->id,
			 lease->process.pid);
}

static void on_waited(int result, const PlacementRequest *wanted, const Plan *plan, Error *error,
		      void *userdata)
{
	Call *call = userdata;
	int r = result < 0 ? result : ((Grant)call->userdata)(call, wanted, plan, error);

	if (r < 0)
		call_fail(call, r, error);
}

static void stop_waiting(Call *call)
{
	queue_cancel(call->api->queue, call);
}

int call_submit(Call *call, PlacementRequest *wanted, Grant grant, Error *error)
{
	_cleanup_(plan_clear) Plan plan = {};
	int r = queue_submit(call->api->queue, wanted, on_waited, call, &plan, error);

	if (r <= 0)
		return r < 0 ? r : grant(call, wanted, &plan, error);
	call->cancel = stop_waiting;
	call->userdata = grant;
	(void)call_notify(call, json_pack("{s:[],s:s,s:o,s:[]}", "placements", "basis", "topology",
					  "reason", json_text(error->message), "notes"));
	return 0;
}
