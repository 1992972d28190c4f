/* Releases the leases that have expired, or whose job has ended, as each transaction begins. */
#pragma once

#include "daemon/allocate/change.h"

typedef struct Expiry {
	Allocator *allocator;

	void *watches; /* a tree of tsearch() */
	int exits;     /* an epoll of their pidfds, which `exit_source` owns */
	sd_event_source *exit_source, *timer;
} Expiry;

int expiry_start(Expiry *expiry);
void expiry_clear(Expiry *expiry);

/* Wakes the table when the lease's process exits. Returns false where that cannot be heard. */
bool expiry_watch(Expiry *expiry, const Lease *lease);

/* For the service: from now on a lease ends when it is due, and not at the next call. */
int expiry_watch_all(Expiry *expiry);
