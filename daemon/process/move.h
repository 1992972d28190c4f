/* Sets the masks of all a job's threads, while more of them are being created. */
#pragma once

#include "daemon/process/binding.h"
#include "daemon/process/remap.h"
#include "daemon/process/tasks.h"
#include "lib/proc.h"

typedef struct Move {
	const Lease *job; /* to be set in each transaction: a lease of the table, or `draft` */
	Lease draft;      /* for a job without a lease */
	Remap remap;
	Bindings bindings;
	ThreadMasks before;
	bool surveyed;  /* and nothing has been moved since */
	bool restoring; /* back to `before`, and not to `remap.to` */
	bool strict;    /* a thread that the kernel will not move is a failure */

	/* Of the last run. */
	unsigned moved, refused;
	Tasks tasks;
	pid_t first_moved;
	bool grew;         /* threads appeared on the old CPUs meanwhile */
	IdSet reach;       /* the threads' masks together, as read back */
	OwnBindings bound; /* with the CPUs inside the mask too */
	PidList skipped;   /* processes with threads that the lease's owner could not move */
} Move;

void move_clear(Move *move);

/* Fills in `before`, `tasks` and `reach`, from the job's members. */
int move_survey(Move *move);

/*
 * Goes over the job's members, and if that moved a thread, has `refresh` find them anew, until no
 * thread is left behind. Threads that the survey did not see are moved unless they are inside
 * `remap.to` already, so a move without a survey is a repair.
 */
int move_run(Move *move, const Topology *topology, int (*refresh)(Move *move, void *userdata),
	     void *userdata, Error *error);
