/* Runs the probes, one measurement at a time, from the event loop. */
#pragma once

#include "daemon/probe/context.h"
#include "daemon/probe/run.h"

typedef struct Prober Prober;

/*
 * Where the table is shared, so are the cores and the database: one daemon probes at a time, and
 * the next goes on from its records.
 */
int prober_new(ProbeContext *context, Prober **ret_prober);
/* Kills a measurement that is under way. */
void prober_free(Prober *prober);

/* Its callbacks come from the event loop. More urgent ones go first, between two measurements. */
int prober_submit(Prober *prober, ProbeRun *run);
/* Stores what it has measured, and does not call back. */
void prober_withdraw(Prober *prober, ProbeRun *run);
