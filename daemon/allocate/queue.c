#include "daemon/allocate/queue.h"

#include <sys/queue.h>

#include "daemon/lease/table.h"
#include "daemon/plan/size.h"
#include "lib/clock.h"
#include "lib/text.h"

/* An embedded daemon hears of no other's leases, and nobody announces free memory. */
#define EMBEDDED_POLL (50 * USEC_PER_MSEC)
#define SERVICE_POLL USEC_PER_SEC

typedef struct Waiter {
	TAILQ_ENTRY(Waiter) entry;
	Call *call;
	Order order;
	Grant grant;
	uint64_t deadline;
	char ticket[LEASE_ID_MAX]; /* its entry in the ledger, which other daemons see too */
	int hold;
} Waiter;

struct Queue {
	Manager *manager;
	TAILQ_HEAD(, Waiter) waiters;
	sd_event_source *timer;
};

static bool competes(const Order *order, const Lease *earlier)
{
	const IdSet *ours = &order->budget.cpus, *theirs = &earlier->budget.cpus;

	return earlier->state == LEASE_WAITING && earlier->uid == order->uid &&
	       streq(earlier->parent, order->parent) &&
	       (id_set_is_empty(ours) || id_set_is_empty(theirs) || id_set_overlaps(ours, theirs));
}

static bool is_behind(const Manager *manager, const Order *order, const char *ticket)
{
	/* What is never refused does not queue. */
	if (order->if_full == IF_FULL_SHARE ||
	    (!order->always_firm && (order->request.elastic || !request_is_sized(&order->request))))
		return false;
	LEASES_FOREACH(lease, ledger_leases(manager->ledger)) {
		if (streq(lease->id, ticket))
			break;
		if (competes(order, lease))
			return true;
	}
	return false;
}

static int plan_in_turn(Manager *manager, const Order *order, const char *ticket, Plan *plan,
			Error *error)
{
	bool behind = is_behind(manager, order, ticket);
	int r = behind && ticket[0] ? 0 : order_plan(manager, order, plan, error);

	if (r < 0 || !behind)
		return r;
	error_format(error, "no room: an earlier request of this user is waiting for the cores");
	error_hint(error, "try --if-full=wait or --if-full=share");
	return -EBUSY;
}

static void waiter_leave(Queue *queue, Waiter *waiter)
{
	_cleanup_(ledger_endp) Ledger *ledger = NULL;
	Lease *ticket;

	TAILQ_REMOVE(&queue->waiters, waiter, entry);
	if (ledger_begin(queue->manager->ledger, &ledger, NULL) >= 0 &&
	    (ticket = ledger_find(ledger, waiter->ticket)))
		ledger_remove(ledger, ticket, "left the queue");
}

static void waiter_free(Waiter *waiter)
{
	closep(&waiter->hold);
	order_clear(&waiter->order);
	free(waiter);
}

static void on_hang_up(Call *call)
{
	waiter_leave(call->manager->queue, call->userdata);
	waiter_free(call->userdata);
}

static void arm(Queue *queue)
{
	uint64_t due =
		now_usec() + (queue->manager->options.embedded ? EMBEDDED_POLL : SERVICE_POLL);
	const Waiter *waiter;

	TAILQ_FOREACH(waiter, &queue->waiters, entry)
		due = MIN(due, waiter->deadline);
	(void)sd_event_source_set_time(queue->timer, due);
	(void)sd_event_source_set_enabled(
		queue->timer, TAILQ_EMPTY(&queue->waiters) ? SD_EVENT_OFF : SD_EVENT_ONESHOT);
}

/* A repeated reservation needs no room of its own once its twin has got some. */
static bool twin_is_granted(const Manager *manager, const Order *order)
{
	LEASES_FOREACH(lease, ledger_leases(manager->ledger))
		if (order->always_firm && order_has_key_of(order, lease))
			return true;
	return false;
}

static void waiter_try(Queue *queue, Waiter *waiter)
{
	_cleanup_(plan_clear) Plan plan = {};
	Error error = {}, last;
	int r = 0;

	if (!twin_is_granted(queue->manager, &waiter->order))
		r = plan_in_turn(queue->manager, &waiter->order, waiter->ticket, &plan, &error);
	if (r == -EBUSY && now_usec() < waiter->deadline)
		return;
	waiter_leave(queue, waiter);
	if (r == -EBUSY) {
		last = error;
		error_format(&error, "gave up after %s: %s",
			     DURATION_TEXT(waiter->order.wait_timeout), last.message);
		error_hint(&error, "try a longer --wait-timeout, or --if-full=share");
	} else if (r >= 0) {
		r = waiter->grant(waiter->call, &waiter->order, &plan, &error);
	}
	if (r < 0)
		call_fail(waiter->call, r, &error);
	waiter_free(waiter);
}

void queue_advance(Queue *queue)
{
	_cleanup_(ledger_endp) Ledger *ledger = NULL;

	if (TAILQ_EMPTY(&queue->waiters))
		return;
	if (ledger_begin(queue->manager->ledger, &ledger, NULL) >= 0)
		for (Waiter *waiter = TAILQ_FIRST(&queue->waiters), *next; waiter; waiter = next) {
			next = TAILQ_NEXT(waiter, entry);
			waiter_try(queue, waiter);
		}
	arm(queue);
}

static int on_timer(sd_event_source *source, uint64_t usec, void *userdata)
{
	queue_advance(userdata);
	return 0;
}

static int check_waiting_limit(const Manager *manager, const Order *order, Error *error)
{
	unsigned count = 0;

	LEASES_FOREACH(lease, ledger_leases(manager->ledger))
		count += lease->state == LEASE_WAITING && lease->uid == order->uid;
	if (order->admin || count < manager->config.max_waiting)
		return 0;
	error_format(error, "a user may have %u request%s waiting at most",
		     manager->config.max_waiting, plural(manager->config.max_waiting));
	error_hint(error, "try again later, or have max-waiting raised in numapind.conf");
	return -EDQUOT;
}

static int enqueue(Call *call, Order *order, Grant grant, Error *error)
{
	_cleanup_(freep) Waiter *waiter = malloc(sizeof(*waiter));
	Manager *manager = call->manager;
	Lease draft = { .state = LEASE_WAITING,
			.uid = order->uid,
			.placement = { .dtype = DTYPE_FP32, .mem_policy = MEM_POLICY_LOCAL },
			.request = order->request,
			.budget = order->budget },
	      *ticket;
	ProcStat self;
	int r;

	r = waiter ? check_waiting_limit(manager, order, error) : -ENOMEM;
	if (r >= 0)
		r = proc_stat_read(getpid(), 0, &self);
	if (r < 0)
		return r;
	/* The place lasts as long as the daemon that keeps it. */
	draft.process = (ProcessId){ getpid(), self.start_time };
	memcpy(draft.name, order->name, sizeof(draft.name));
	memcpy(draft.parent, order->parent, sizeof(draft.parent));
	r = ledger_add(manager->ledger, &draft, &ticket, error);
	if (r < 0)
		return r;
	*waiter = (Waiter){
		.call = call,
		.order = *order,
		.grant = grant,
		.deadline = now_usec() + order->wait_timeout,
		.hold = manager->options.embedded ? ledger_hold(manager->ledger, ticket) : -1,
	};
	order->records = (Records){};
	order->profile.profile = NULL;
	memcpy(waiter->ticket, ticket->id, sizeof(waiter->ticket));
	TAILQ_INSERT_TAIL(&manager->queue->waiters, waiter, entry);
	call->cancel = on_hang_up;
	call->userdata = TAKE_PTR(waiter);
	arm(manager->queue);
	(void)call_notify(call, json_pack("{s:[],s:s,s:o,s:[]}", "placements", "basis", "topology",
					  "reason", json_text(error->message), "notes"));
	return 0;
}

int queue_submit(Call *call, Order *order, Grant grant, Error *error)
{
	_cleanup_(plan_clear) Plan plan = {};
	int r;

	/* Room that has only just come free is for those who waited. */
	queue_advance(call->manager->queue);
	r = plan_in_turn(call->manager, order, "", &plan, error);
	if (r == -EBUSY && order->if_full == IF_FULL_WAIT)
		return enqueue(call, order, grant, error);
	return r < 0 ? r : grant(call, order, &plan, error);
}

int queue_new(Manager *manager, Queue **ret_queue)
{
	_cleanup_(freep) Queue *queue = calloc(1, sizeof(*queue));
	int r;

	if (!queue)
		return -ENOMEM;
	queue->manager = manager;
	TAILQ_INIT(&queue->waiters);
	r = sd_event_add_time(manager->event, &queue->timer, CLOCK_MONOTONIC, UINT64_MAX,
			      USEC_PER_MSEC, on_timer, queue);
	if (r < 0)
		return r;
	*ret_queue = TAKE_PTR(queue);
	return 0;
}

void queue_free(Queue *queue)
{
	if (!queue)
		return;
	sd_event_source_disable_unref(queue->timer);
	free(queue);
}
