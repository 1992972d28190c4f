/* Repin, Unpin and CountMigration: jobs that are running already. */
#include "daemon/allocate/monitor.h"
#include "daemon/allocate/repin.h"
#include "daemon/api/methods.h"
#include "daemon/lease/table.h"

/* A clone() that has copied the old mask shows in /proc only when it is done. */
#define SETTLE_TIME (25 * USEC_PER_MSEC)
#define SETTLE_ROUNDS_MAX 8

/* A call that is answered after some waits, in which other clients are served. */
typedef struct Pending Pending;

/* Returns -EAGAIN once it has called wait_for(). */
typedef int (*Step)(Pending *pending, Error *error);

struct Pending {
	Call *call;
	Step step;
	sd_event_source *timer;
	unsigned rounds;
	Repin repin;
	json_t *reply;
};

static void pending_free(Pending *pending)
{
	Manager *manager = pending->call->manager;
	_cleanup_(ledger_endp) Ledger *ledger = NULL;
	Lease *lease;

	/* Its threads have left, whether or not the caller stays for the answer. */
	if (pending->repin.move.restoring && ledger_begin(manager->ledger, &ledger, NULL) >= 0 &&
	    (lease = ledger_find(ledger, pending->repin.lease)))
		ledger_remove(ledger, lease, "unpinned");
	sd_event_source_disable_unref(pending->timer);
	repin_clear(&pending->repin);
	json_decref(pending->reply);
	free(pending);
}

static void on_hang_up(Call *call)
{
	pending_free(call->userdata);
}

static void advance(Pending *pending)
{
	_cleanup_(ledger_endp) Ledger *ledger = NULL;
	Call *call = pending->call;
	Error error = {};
	json_t *reply;
	int r;

	r = ledger_begin(call->manager->ledger, &ledger, &error) ?: pending->step(pending, &error);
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
	advance(userdata);
	return 0;
}

static int wait_for(Pending *pending, uint64_t usec, Step step)
{
	int r;

	pending->step = step;
	pending->timer = sd_event_source_disable_unref(pending->timer);
	r = sd_event_add_time(pending->call->manager->event, &pending->timer, CLOCK_MONOTONIC,
			      now_usec() + usec, USEC_PER_MSEC, on_waited, pending);
	return r < 0 ? r : -EAGAIN;
}

static int find_target(Pending *pending, Lease **ret_lease, Error *error)
{
	const Call *call = pending->call;
	Repin *repin = &pending->repin;
	pid_t pid = repin->target.pid;
	Lease *lease = NULL;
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
	r = lease_find_of_process(call->manager, repin->target, &lease);
	if (r < 0 && r != -ENOENT)
		return error_set(error, -EIO, "cannot read /proc: %s", strerror(-r));
	if (lease && lease->uid != call->peer->uid && !call->peer->admin)
		return error_set(error, -EPERM,
				 "process %d runs in lease %s, which is another user's", pid,
				 lease->id);
	if (lease && lease->care.leaving)
		return error_set(error, -EBUSY, "process %d is being unpinned", pid);
	*ret_lease = lease;
	return 0;
}

static int settle(Pending *pending, Error *error)
{
	Manager *manager = pending->call->manager;
	Lease *lease = ledger_find(manager->ledger, pending->repin.lease);
	Move *move = &pending->repin.move;

	/* The job may have ended meanwhile, or been moved on. */
	if (!lease ||
	    (!move->restoring &&
	     (lease->care.leaving || !id_set_equal(&lease->placement.cpus, &move->remap.to))))
		return 0;
	if (keeper_take_census(manager->keeper, NULL) < 0 ||
	    move_run(manager, lease, move, NULL) < 0)
		return 0;
	move_describe(move, lease, pending->reply);
	return move->grew && ++pending->rounds < SETTLE_ROUNDS_MAX
		       ? wait_for(pending, SETTLE_TIME, settle)
		       : 0;
}

static int find_reservation(const Call *call, Lease **ret_lease, Error *error)
{
	int r = json_get(call->parameters, "lease") ? lease_of_call(call, ret_lease, error) : 0;

	if (r >= 0 && *ret_lease && (*ret_lease)->state != LEASE_RESERVED)
		return error_set(error, -EINVAL, "lease %s is already taken up, by process %d",
				 (*ret_lease)->id, (*ret_lease)->process.pid);
	return r;
}

static int repin(Pending *pending, Error *error)
{
	Manager *manager = pending->call->manager;
	Lease *lease, *reservation = NULL;
	const Move *move = &pending->repin.move;
	int r;

	r = find_target(pending, &lease, error)
		    ?: find_reservation(pending->call, &reservation, error)
		    ?: repin_run(manager, &pending->repin, lease, reservation, &pending->reply, error);
	if (r < 0)
		return r == -EAGAIN ? wait_for(pending, BUSY_WINDOW, repin) : r;
	move_describe(move, ledger_find(manager->ledger, pending->repin.lease), pending->reply);
	/* Where no thread was seen to start, a straggler is rare, and the keeper's to find. */
	return move->grew || manager->options.embedded ? wait_for(pending, SETTLE_TIME, settle) : 0;
}

static int unpin(Pending *pending, Error *error)
{
	Move *move = &pending->repin.move;
	Lease *lease;
	int r;

	r = find_target(pending, &lease, error);
	if (r < 0)
		return r;
	if (!lease) {
		error_format(error, "process %d has no lease", pending->repin.target.pid);
		error_hint(error, "numapin status lists the leases");
		return -ENOENT;
	}
	r = unpin_run(pending->call->manager, lease, move, error);
	if (r < 0)
		return r;
	lease->care.leaving = true;
	memcpy(pending->repin.lease, lease->id, sizeof(lease->id));
	pending->reply =
		json_pack("{s:s,s:o}", "lease", lease->id, "cpus", json_id_set(&move->reach));
	move_describe(move, lease, pending->reply);
	return wait_for(pending, SETTLE_TIME, settle);
}

static int read_target(const Call *call, Repin *repin, Error *error)
{
	unsigned pid = 0;

	if (call->manager->topology->simulated)
		return error_set(error, -EOPNOTSUPP,
				 "the service simulates another machine, so it moves no process");
	/* To the kernel, pid 0 would be the service itself. */
	if (json_read_unsigned(call->parameters, "pid", 1, INT32_MAX, &pid, error) < 0 ||
	    json_read_uint64(call->parameters, "start_time", &repin->target.start_time, error) < 0)
		return -EINVAL;
	if (pid == 0)
		return error_set(error, -EINVAL, "\"pid\" is missing");
	repin->target.pid = (pid_t)pid;
	return peer_process(call->peer, &repin->stat, error);
}

static int read_request(const Call *call, Repin *repin, Error *error)
{
	const json_t *given = json_get(call->parameters, "request");
	const Request *request = &repin->order.request;
	int r;

	r = order_from_call(call, &repin->order, error);
	if (r < 0)
		return r;
	if (json_read_boolean(call->parameters, "force", &repin->force, error) < 0)
		return -EINVAL;
	repin->resident = json_get(call->parameters, "resident");
	if (repin->resident && !json_is_object(repin->resident))
		return error_set(error, -EINVAL, "\"resident\" must be an object");
	if (json_object_size(given) && json_get(call->parameters, "lease"))
		return error_set(error, -EINVAL, "give a request or a lease, not both");
	if (request->instances > 1 || request->layout)
		return error_set(error, -EINVAL,
				 "a running process is one instance: leave out --instances");
	if (json_get(given, "mem_policy") && request->mem_policy != MEM_POLICY_AUTO)
		return error_set(error, -EINVAL,
				 "only a process itself can set its memory policy: leave out "
				 "--mem-policy");
	return 0;
}

static int start(Call *call, Step step, Error *error)
{
	Pending *pending = calloc(1, sizeof(*pending));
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
	_cleanup_(ledger_endp) Ledger *ledger = NULL;
	const Topology *topology = call->manager->topology;
	uint64_t bytes = 0, all = 0;
	Lease *lease = NULL;
	int r;

	if (json_read_uint64(call->parameters, "bytes", &bytes, error) < 0)
		return -EINVAL;
	ARRAY_FOREACH(node, topology->nodes, topology->node_count)
		all += node->bytes;
	if (all && bytes > all)
		return error_set(error, -EINVAL, "\"bytes\" is more than the host's memory");
	r = ledger_begin(call->manager->ledger, &ledger, error)
		    ?: lease_of_call(call, &lease, error);
	if (r < 0)
		return r;
	keeper_count_migration(call->manager->keeper, lease, bytes);
	return call_reply(call, NULL);
}
