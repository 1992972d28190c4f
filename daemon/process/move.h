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
 * Moves the threads of the job's members. After a pass that moved any, it calls `refresh` to find
 * the members again, and repeats until no thread is left behind. A thread that the survey did not
 * see is moved unless it is inside `remap.to`. Without a survey, only stray threads move.
 */
int move_run(Move *move, const Topology *topology, int (*refresh)(Move *move, void *userdata),
	     void *userdata, Error *error);
