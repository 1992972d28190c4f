/*
 * The containers that should have a lease. containerd and numapind keep the truth, so all of this
 * can be lost: it is built anew from the one, and compared with the other when that comes back.
 */
#pragma once

#include "containers/container.h"

/* Zeroed, it is empty. */
typedef struct Running {
	json_t *containers; /* by id: its "query", and where known its "lease" and its "pid" */
	bool behind;        /* the service may lack some of their leases */
	bool unanswered;    /* its last call got no answer */
} Running;

void running_clear(Running *running);

/* `adjustment` may be empty, and `pid` 0. */
void running_add(Running *running, const Container *container, const Adjustment *adjustment,
		 pid_t pid);

/* Before its first process execs. */
void running_start(Running *running, const char *id, pid_t pid);
void running_remove(Running *running, const char *id);

/* The service has gone, and may come back without its leases. */
void running_doubt(Running *running);

/* Leases at most one container, so that containerd's calls are answered in between. */
void running_catch_up(Running *running);
