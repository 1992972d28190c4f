/* Sets the masks of all a job's threads, while more of them are being created. */
#pragma once

#include "daemon/manager.h"
#include "daemon/process/remap.h"
#include "daemon/process/tasks.h"
#include "lib/proc.h"

/* It holds no pointer into the ledger or the topology, so it can go on in a later turn. */
typedef struct Move {
	Remap remap;
	ThreadMasks before;
	bool surveyed;  /* and nothing has been moved since */
	bool restoring; /* back to `before`, and not to `remap.to` */
	bool strict;    /* a thread that the kernel will not move is a failure */

	/* Of the last run. */
	unsigned moved, refused;
	Tasks tasks;
	pid_t first_moved;
	bool grew;       /* threads appeared on the old CPUs meanwhile */
	IdSet reach;     /* the threads' masks together, as read back */
	PidList skipped; /* processes with threads that the lease's owner could not move */
} Move;

void move_clear(Move *move);

/* These need a turn of the ledger. `job` may be a draft, without an id. */

/* Fills in `before`, `tasks` and `reach`, from the processes of the last census. */
int move_survey(const Lease *job, Move *move);

/*
 * Goes over the processes of the last census, and if that moved a thread, over those of a new one,
 * until no thread is left behind. Threads that the survey did not see are moved unless they are
 * inside `remap.to` already, so a move without a survey is a repair.
 */
int move_run(Manager *manager, Lease *job, Move *move, Error *error);
