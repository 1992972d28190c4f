/* Requests that wait for room. Each user's requests are served in order of arrival. */
#pragma once

#include <sys/queue.h>

#include "daemon/allocate/expiry.h"
#include "daemon/allocate/reconcile.h"

typedef struct Queue {
	Allocator *allocator;
	Expiry *expiry;

	TAILQ_HEAD(, Waiter) waiters;
	sd_event_source *timer;
} Queue;

int queue_start(Queue *queue);
/* Call this only after every wait has been cancelled. */
void queue_clear(Queue *queue);

/* Called once, in a transaction: with a plan to grant, or with why there is none. */
typedef void (*QueueDone)(int result, const PlacementRequest *wanted, const Plan *plan,
			  Error *error, void *userdata);

/*
 * Plans the request after those that wait for the same cores. Returns 0 with a plan, or 1 when the
 * request waits, with the cause in `error`. The queue has then taken over its records and its
 * profile, and `done` follows. Call it in a transaction.
 */
int queue_submit(Queue *queue, PlacementRequest *wanted, QueueDone done, void *userdata,
		 Plan *ret_plan, Error *error);

/* Ends the wait that has this `userdata`, without calling back. */
void queue_cancel(Queue *queue, const void *userdata);
