#include "daemon/allocate/queue.h"

#include "daemon/base/timer.h"
#include "lib/text.h"

/* Nobody announces free memory, or what another daemon does to a shared table. */
#define POLL_INTERVAL USEC_PER_SEC
#define SHARED_POLL_INTERVAL (50 * USEC_PER_MSEC)

typedef struct Waiter {
	TAILQ_ENTRY(Waiter) entry;
	PlacementRequest wanted;
	QueueDone done;
	void *userdata;
	uint64_t deadline;
	char ticket[LEASE_ID_MAX]; /* its place in the table, which other daemons see too */
	int hold;
	char ahead[LEASE_ID_MAX]; /* the last ticket that goes first */
} Waiter;

static bool competes(const PlacementRequest *wanted, const Lease *earlier)
{
	const IdSet *ours = &wanted->budget.cpus, *theirs = &earlier->budget.cpus;

	return earlier->state == LEASE_WAITING &&
	       lease_is_own(earlier, account_of(wanted->uid, wanted->exempt, wanted->container)) &&
	       streq(earlier->parent, wanted->parent) &&
	       (id_set_is_empty(ours) || id_set_is_empty(theirs) || id_set_overlaps(ours, theirs));
}

static const Lease *find_ahead(const Queue *queue, const PlacementRequest *wanted,
			       const char *ticket)
{
	const Lease *ahead = NULL;

	/* What is never refused does not queue. */
	if (wanted->if_full == IF_FULL_SHARE ||
	    (!wanted->always_firm && !request_is_exact(&wanted->request)))
		return NULL;
	LEASES_FOREACH(lease, lease_table_leases(queue->allocator->table)) {
		if (streq(lease->id, ticket))
			break;
		if (competes(wanted, lease))
			ahead = lease;
	}
	return ahead;
}

static int refuse_behind(Error *error)
{
	error_format(error, "no room: an earlier request of this user is waiting for the cores");
	error_hint(error, "try --if-full=wait or --if-full=share");
	return -EBUSY;
}

static bool may_pass(int code)
{
	return code == -EBUSY || code == -EUSERS;
}

/* Only the first in line wakes for a job's exit, or a hundred daemons would read the table. */
static void watch_blockers(Queue *queue, Waiter *waiter)
{
	const Lease *ahead;

	if (!lease_table_is_shared(queue->allocator->table))
		return;
	ahead = find_ahead(queue, &waiter->wanted, waiter->ticket);
	strcpy(waiter->ahead, ahead ? ahead->id : "");
	LEASES_FOREACH(lease, lease_table_leases(queue->allocator->table))
		if (ahead ? lease == ahead : lease->state != LEASE_WAITING)
			(void)expiry_watch(queue->expiry, lease);
}

static void arm(Queue *queue)
{
	bool shared = lease_table_is_shared(queue->allocator->table);
	uint64_t poll = now_usec() + (shared ? SHARED_POLL_INTERVAL : POLL_INTERVAL),
		 due = UINT64_MAX;
	const Waiter *waiter;

	TAILQ_FOREACH(waiter, &queue->waiters, entry)
		due = MIN(due, MIN(poll, waiter->deadline));
	(void)sd_event_source_set_time(queue->timer, due);
	(void)sd_event_source_set_enabled(queue->timer, SD_EVENT_ONESHOT);
}

static void waiter_leave(Queue *queue, Waiter *waiter)
{
	_cleanup_(lease_table_endp) LeaseTable *transaction = NULL;
	const Lease *ticket;

	TAILQ_REMOVE(&queue->waiters, waiter, entry);
	if (lease_table_begin(queue->allocator->table, &transaction, NULL) >= 0 &&
	    (ticket = lease_table_find(transaction, waiter->ticket)))
		allocator_release(queue->allocator, ticket, "left the queue");
}

static void waiter_free(Waiter *waiter)
{
	closep(&waiter->hold);
	placement_request_clear(&waiter->wanted);
	free(waiter);
}

void queue_cancel(Queue *queue, const void *userdata)
{
	Waiter *waiter;

	TAILQ_FOREACH(waiter, &queue->waiters, entry)
		if (waiter->userdata == userdata) {
			waiter_leave(queue, waiter);
			waiter_free(waiter);
			return;
		}
}

/* A repeated reservation needs no room of its own once its twin has got some. */
static bool twin_is_granted(const Queue *queue, const PlacementRequest *wanted)
{
	LEASES_FOREACH(lease, lease_table_leases(queue->allocator->table))
		if (wanted->always_firm && placement_request_has_key_of(wanted, lease))
			return true;
	return false;
}

static void waiter_try(Queue *queue, Waiter *waiter)
{
	_cleanup_(plan_clear) Plan plan = {};
	const PlacementRequest *wanted = &waiter->wanted;
	Error error = {};
	int r = 0;

	if (!twin_is_granted(queue, wanted))
		r = find_ahead(queue, wanted, waiter->ticket)
			    ? refuse_behind(&error)
			    : allocator_plan(queue->allocator, wanted, &plan, &error);
	if (may_pass(r) && now_usec() < waiter->deadline) {
		watch_blockers(queue, waiter);
		return;
	}
	waiter_leave(queue, waiter);
	if (may_pass(r)) {
		error_format(&error, "gave up after %s: %s", DURATION_TEXT(wanted->wait_timeout),
			     error.message);
		error_hint(&error, "try a longer --wait-timeout%s",
			   r == -EBUSY ? ", or --if-full=share" : "");
	}
	waiter->done(r, wanted, &plan, &error, waiter->userdata);
	waiter_free(waiter);
}

static void advance(void *userdata)
{
	_cleanup_(lease_table_endp) LeaseTable *transaction = NULL;
	Queue *queue = userdata;

	if (TAILQ_EMPTY(&queue->waiters))
		return;
	if (lease_table_begin(queue->allocator->table, &transaction, NULL) >= 0)
		for (Waiter *waiter = TAILQ_FIRST(&queue->waiters), *next; waiter; waiter = next) {
			next = TAILQ_NEXT(waiter, entry);
			waiter_try(queue, waiter);
		}
	arm(queue);
}

static int on_poll_due(sd_event_source *source, uint64_t usec, void *userdata)
{
	Queue *queue = userdata;
	const Waiter *waiter;

	/* While the ticket ahead is held, reading the table would bring no news. */
	TAILQ_FOREACH(waiter, &queue->waiters, entry)
		if (now_usec() >= waiter->deadline || !waiter->ahead[0] ||
		    !lease_table_is_held(queue->allocator->table, waiter->ahead)) {
			advance(queue);
			return 0;
		}
	arm(queue);
	return 0;
}

static int take_ticket(Queue *queue, const PlacementRequest *wanted, Waiter *waiter, Error *error)
{
	_cleanup_(leases_clear) Leases granted = {};
	LeaseTable *table = queue->allocator->table;
	Lease draft = placement_request_draft(wanted, LEASE_WAITING);
	Plan plan = {
		.placements = &(Placement){ .dtype = DTYPE_FP32, .mem_policy = MEM_POLICY_LOCAL },
		.placement_count = 1,
		.request = wanted->request,
		.parent = lease_table_find(table, wanted->parent),
	};
	ProcStat self;
	int r;

	r = proc_stat_read(getpid(), 0, &self);
	if (r < 0)
		return r;
	/* The place lasts as long as the daemon that keeps it. */
	draft.process = (ProcessId){ getpid(), self.start_time };
	draft.key[0] = '\0';
	r = allocator_grant(queue->allocator, &plan, &draft, NULL, &granted, error);
	if (r < 0)
		return r;
	strcpy(waiter->ticket, granted.items[0]->id);
	waiter->hold =
		lease_table_is_shared(table) ? lease_table_hold(table, granted.items[0]) : -1;
	return 0;
}

static int enqueue(Queue *queue, PlacementRequest *wanted, QueueDone done, void *userdata,
		   Error *error)
{
	_cleanup_(freep) Waiter *waiter = malloc(sizeof(*waiter));
	int r;

	if (!waiter)
		return -ENOMEM;
	*waiter = (Waiter){ .wanted = *wanted,
			    .done = done,
			    .userdata = userdata,
			    .deadline = now_usec() + wanted->wait_timeout };
	r = take_ticket(queue, wanted, waiter, error);
	if (r < 0)
		return r;
	wanted->records = (Records){};
	wanted->profile.profile = NULL;
	watch_blockers(queue, waiter);
	TAILQ_INSERT_TAIL(&queue->waiters, waiter, entry);
	waiter = NULL;
	arm(queue);
	return 1;
}

int queue_submit(Queue *queue, PlacementRequest *wanted, QueueDone done, void *userdata,
		 Plan *ret_plan, Error *error)
{
	int r;

	/* Room that has only just come free is for those who waited. */
	advance(queue);
	r = allocator_plan(queue->allocator, wanted, ret_plan, error);
	if (r >= 0 && find_ahead(queue, wanted, "")) {
		plan_clear(ret_plan);
		r = refuse_behind(error);
	}
	if (may_pass(r) && wanted->if_full == IF_FULL_WAIT)
		return enqueue(queue, wanted, done, userdata, error);
	return MIN(r, 0);
}

int queue_start(Queue *queue)
{
	int r = timer_new(queue->allocator->event, USEC_PER_MSEC, on_poll_due, queue,
			  &queue->timer);

	TAILQ_INIT(&queue->waiters);
	return r < 0 ? r
		     : lease_table_subscribe(queue->allocator->table,
					     (Subscriber){ .settled = advance, .userdata = queue });
}

void queue_clear(Queue *queue)
{
	sd_event_source_disable_unref(queue->timer);
}
