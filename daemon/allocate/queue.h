/* Orders that wait for room: first come, first served among one user's. */
#pragma once

#include "daemon/allocate/order.h"

/* Commits the plan and ends the call, or returns a negative errno. */
typedef int (*Grant)(Call *call, const Order *order, const Plan *plan, Error *error);

int queue_new(Manager *manager, Queue **ret_queue);

/* After the server, whose calls it holds. */
void queue_free(Queue *queue);

/*
 * Plans and grants the order now, or if it asks for that, when there is room. Call it in a turn of
 * the ledger. It takes over the order's records.
 */
int queue_submit(Call *call, Order *order, Grant grant, Error *error);

/* Tries the waiting orders again. */
void queue_advance(Queue *queue);
