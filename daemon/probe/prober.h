/* Runs the probes, one measurement at a time, from the event loop. */
#pragma once

#include "daemon/probe/child.h"
#include "daemon/probe/context.h"
#include "daemon/probe/run.h"

/* Between the daemons that share a table. Zeroed, it is not taken. */
typedef struct ProbeLock {
	DIR *folder;
	bool held, was_refused, catching_up;
} ProbeLock;

typedef struct Prober {
	ProbeContext *context;

	ProbeRun **runs; /* oldest first */
	size_t run_count;
	sd_event_source *timer;
	ProbeLock lock;

	Child *child;
	ProbeRun *running; /* NULL once the child's result is not wanted */
	bool cut_by_limit; /* the child's deadline is the probe's time limit */
} Prober;

/*
 * Where the table is shared, so are the cores and the database: one daemon probes at a time, and
 * the next goes on from its records.
 */
int prober_start(Prober *prober);
/* Kills a measurement that is under way. */
void prober_clear(Prober *prober);

/* Its callbacks come from the event loop. More urgent ones go first, between two measurements. */
int prober_submit(Prober *prober, ProbeRun *run);
/* Stores what it has measured, and does not call back. */
void prober_withdraw(Prober *prober, ProbeRun *run);
