/* Repin, Unpin and CountMigration: jobs that are running already. */
#include "daemon/allocate/repin.h"
#include "daemon/api/methods.h"
#include "daemon/api/reply.h"
#include "daemon/api/request.h"
#include "daemon/base/timer.h"

/* A clone() that has copied the old mask shows in /proc only when it is done. */
#define SETTLE_TIME (25 * USEC_PER_MSEC)
#define SETTLE_ROUNDS_MAX 8

/* A call that is answered after some waits, in which other clients are served. */
typedef struct RepinCall RepinCall;

/* Returns -EAGAIN once it has called wait_for(). */
typedef int (*RepinStep)(RepinCall *pending, Error *error);

struct RepinCall {
	Call *call;
	RepinStep step;
	sd_event_source *timer;
	unsigned rounds;
	bool counting; /* busy threads, before the next step */
	Repin repin;
	json_t *reply;
};

static void pending_free(RepinCall *pending)
{
	Api *api = pending->call->api;
	_cleanup_(lease_table_endp) LeaseTable *transaction = NULL;
	const Lease *lease;

	/* Its threads have left, whether or not the caller stays for the answer. */
	if (pending->repin.move.restoring &&
	    lease_table_begin(api->table, &transaction, NULL) >= 0 &&
	    (lease = lease_table_find(transaction, pending->repin.lease)))
		allocator_release(api->allocator, lease, "unpinned");
	sd_event_source_disable_unref(pending->timer);
	repin_clear(&pending->repin);
	json_decref(pending->reply);
	free(pending);
}

static void on_hang_up(Call *call)
{
	pending_free(call->userdata);
}

static void advance(RepinCall *pending)
{
	_cleanup_(lease_table_endp) LeaseTable *transaction = NULL;
	Call *call = pending->call;
	Error error = {};
	json_t *reply;
	int r;

	r = lease_table_begin(call->api->table, &transaction, &error);
	if (r >= 0)
		r = pending->step(pending, &error);
	if (r == -EAGAIN)
		return;
	reply = r < 0 ? NULL : TAKE_PTR(pending->reply);
	pending_free(pending);
	if (r < 0)
		call_fail(call, r, &error);
	else
		call_reply(call, reply);
}

static int on_waited(sd_event_source *source, uint64_t usec, void *userdata)
{
	RepinCall *pending = userdata;
	Demand *demand = &pending->repin.demand;

	if (!pending->counting) {
		advance(pending);
	} else if (demand_read(demand, now_usec() + SLICE_TIME) == -EAGAIN) {
		timer_wake_in(source, 0);
	} else {
		pending->counting = false;
		timer_wake_in(source, demand->finished ? 0 : DEMAND_WINDOW);
	}
	return 0;
}

static int wait_for(RepinCall *pending, uint64_t usec, RepinStep step)
{
	int r = pending->timer ? 0
			       : timer_new(pending->call->api->allocator->event, 1, on_waited,
					   pending, &pending->timer);

	if (r < 0)
		return r;
	pending->step = step;
	timer_wake_in(pending->timer, usec);
	return -EAGAIN;
}

static int find_target(RepinCall *pending, const Lease **ret_lease, Error *error)
{
	const Call *call = pending->call;
	Repin *repin = &pending->repin;
	pid_t pid = repin->target.pid;
	const Lease *lease;
	int r;

	r = peer_other_process(call->peer, pid, &repin->stat, error);
	if (r < 0)
		return r;
	if (repin->target.start_time && repin->target.start_time != repin->stat.start_time)
		return error_set(error, -ESRCH,
				 "process %d has exited, and another has its pid now", pid);
	if (pid == getpid())
		return error_set(error, -EPERM, "process %d is numapind itself", pid);
	repin->target.start_time = repin->stat.start_time;
	r = allocator_find_members(call->api->allocator, NULL);
	if (r < 0)
		return error_set(error, -EIO, "cannot read /proc: %s", strerror(-r));
	lease = leases_find_member(lease_table_leases(call->api->table), repin->target);
	if (lease && !call_may_change(call, lease))
		return error_set(error, -EPERM,
				 "process %d runs in lease %s, which is another user's", pid,
				 lease->id);
	if (lease && lease->leaving)
		return error_set(error, -EBUSY, "process %d is being unpinned", pid);
	*ret_lease = lease;
	return 0;
}

/* Adds to the reply what became of the threads. */
static void describe_move(const Move *move, json_t *reply)
{
	json_t *pids = json_array(), *skipped = json_array();

	ARRAY_FOREACH(member, move->job->members.items, move->job->members.count)
		if (!pid_list_has(&move->skipped, member->pid))
			json_array_append_new(pids, json_integer(member->pid));
	ARRAY_FOREACH(pid, move->skipped.pids, move->skipped.count)
		json_array_append_new(skipped, json_integer(*pid));
	json_put(reply, "pids", pids);
	json_put(reply, "skipped", skipped);
	json_put_integer(reply, "thread_count", move->tasks.count - move->refused);
}

static int settle(RepinCall *pending, Error *error)
{
	Api *api = pending->call->api;
	Move *move = &pending->repin.move;
	const Lease *lease = move->job = lease_table_find(api->table, pending->repin.lease);
	IdSet mask = lease ? placement_mask(&lease->placement) : (IdSet){};

	/* The job may have ended meanwhile, or been moved on. */
	if (!lease ||
	    (!move->restoring && (lease->leaving || !id_set_equal(&mask, &move->remap.to))))
		return 0;
	if (allocator_find_members(api->allocator, NULL) < 0 ||
	    allocator_move_threads(api->allocator, move, NULL) < 0)
		return 0;
	describe_move(move, pending->reply);
	return move->grew && ++pending->rounds < SETTLE_ROUNDS_MAX
		       ? wait_for(pending, SETTLE_TIME, settle)
		       : 0;
}

static int find_reservation(const Call *call, const Lease **ret_lease, Error *error)
{
	int r = json_get(call->parameters, "lease") ? call_find_lease(call, ret_lease, error) : 0;

	if (r >= 0 && *ret_lease && (*ret_lease)->state != LEASE_RESERVED)
		return refuse_taken_up(*ret_lease, error);
	return r;
}

static int repin(RepinCall *pending, Error *error)
{
	_cleanup_(plan_clear) Plan plan = {};
	const Lease *lease, *reservation = NULL;
	const Demand *demand = &pending->repin.demand;
	Move *move = &pending->repin.move;
	Api *api = pending->call->api;
	int r;

	r = find_target(pending, &lease, error);
	if (r >= 0)
		r = find_reservation(pending->call, &reservation, error);
	if (r >= 0)
		r = repin_run(api->allocator, &pending->repin, lease, reservation, &plan, error);
	pending->counting = r == -EAGAIN;
	if (r < 0)
		return pending->counting ? wait_for(pending, 0, repin) : r;
	pending->reply = describe_plan(api, &plan, &(Leases){ &move->job, 1 });
	if (demand->finished)
		json_put_integer(pending->reply, "busy_threads", demand->threads);
	describe_move(move, pending->reply);
	/* Where no thread was seen to start, a straggler is rare, and the monitor's to find. */
	return move->grew || !api->allocator->monitored ? wait_for(pending, SETTLE_TIME, settle)
							: 0;
}

static int unpin(RepinCall *pending, Error *error)
{
	const Move *move = &pending->repin.move;
	const Lease *lease;
	int r;

	r = find_target(pending, &lease, error);
	if (r < 0)
		return r;
	if (!lease) {
		error_format(error, "process %d has no lease", pending->repin.target.pid);
		error_hint(error, "numapin status lists the leases");
		return -ENOENT;
	}
	r = repin_undo(pending->call->api->allocator, &pending->repin, lease, error);
	if (r < 0)
		return r;
	pending->reply =
		json_pack("{s:s,s:o}", "lease", lease->id, "cpus", json_id_set(&move->reach));
	describe_move(move, pending->reply);
	return wait_for(pending, SETTLE_TIME, settle);
}

static int read_target(const Call *call, Repin *repin, Error *error)
{
	unsigned pid = 0;

	/* To the kernel, pid 0 would be the service itself. */
	if (json_read_unsigned(call->parameters, "pid", 1, INT32_MAX, &pid, error) < 0 ||
	    json_read_uint64(call->parameters, "start_time", &repin->target.start_time, error) < 0)
		return -EINVAL;
	if (pid == 0)
		return error_set(error, -EINVAL, "\"pid\" is missing");
	repin->target.pid = (pid_t)pid;
	return peer_process(call->peer, &repin->stat, error);
}

static int read_resident(const Call *call, Repin *repin, Error *error)
{
	const json_t *resident = json_get(call->parameters, "resident");
	const Topology *topology = call->api->topology;

	if (!resident)
		return 0;
	if (!json_is_object(resident))
		return error_set(error, -EINVAL, "\"resident\" must be an object");
	repin->resident = calloc(ID_SET_SIZE, sizeof(uint64_t));
	if (!repin->resident)
		return -ENOMEM;
	ARRAY_FOREACH(node, topology->nodes, topology->node_count) {
		char key[16];

		snprintf(key, sizeof(key), "%d", node->id);
		repin->resident[node->id] = MAX(json_get_integer(resident, key), 0);
	}
	return 0;
}

static int read_request(const Call *call, Repin *repin, Error *error)
{
	const Request *given = &repin->wanted.given;
	int r;

	r = call_read_request(call, &repin->wanted, error);
	if (r >= 0)
		r = json_read_boolean(call->parameters, "force", &repin->force, error);
	if (r >= 0)
		r = read_resident(call, repin, error);
	if (r < 0)
		return r;
	if (json_object_size(json_get(call->parameters, "request")) &&
	    json_get(call->parameters, "lease"))
		return error_set(error, -EINVAL, "give a request or a lease, not both");
	if (given->instances > 1 || given->layout)
		return error_set(error, -EINVAL,
				 "a running process is one instance: leave out --instances");
	if (given->mem_policy > MEM_POLICY_AUTO)
		return error_set(error, -EINVAL,
				 "only a process itself can set its memory policy: leave out "
				 "--mem-policy");
	return 0;
}

static int start(Call *call, RepinStep step, Error *error)
{
	RepinCall *pending = calloc(1, sizeof(*pending));
	int r;

	if (!pending)
		return -ENOMEM;
	pending->call = call;
	pending->step = step;
	r = read_target(call, &pending->repin, error);
	if (r >= 0 && step == repin)
		r = read_request(call, &pending->repin, error);
	if (r < 0) {
		pending_free(pending);
		return r;
	}
	call->cancel = on_hang_up;
	call->userdata = pending;
	advance(pending);
	return 0;
}

int method_repin(Call *call, Error *error)
{
	return start(call, repin, error);
}

int method_unpin(Call *call, Error *error)
{
	return start(call, unpin, error);
}

int method_count_migration(Call *call, Error *error)
{
	const Topology *topology = call->api->topology;
	Allocator *allocator = call->api->allocator;
	uint64_t bytes = 0, all = 0;
	const Lease *lease = NULL;
	Lease next;
	int r;

	if (json_read_uint64(call->parameters, "bytes", &bytes, error) < 0)
		return -EINVAL;
	ARRAY_FOREACH(node, topology->nodes, topology->node_count)
		all += node->bytes;
	if (all && bytes > all)
		return error_set(error, -EINVAL, "\"bytes\" is more than the host's memory");
	r = call_find_lease(call, &lease, error);
	if (r < 0)
		return r;
	/* The sums have to fit JSON's integers, whatever a caller says. */
	next = *lease;
	next.migrated_bytes = MIN(next.migrated_bytes + bytes, (uint64_t)INT64_MAX);
	allocator->migrated_bytes = MIN(allocator->migrated_bytes + bytes, (uint64_t)INT64_MAX);
	allocator_amend(allocator, lease, &next, NULL);
	return call_reply(call, NULL);
}
