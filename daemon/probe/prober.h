/* Runs the probes, one measurement at a time, from the event loop. */
#pragma once

#include "daemon/manager.h"
#include "daemon/probe/run.h"

int prober_new(Manager *manager, Prober **ret_prober);

/* Kills a measurement that is under way. */
void prober_free(Prober *prober);

/* For the service: from now on, measures what is missing or stale, on free cores. */
void prober_refresh(Prober *prober);

/* Ends at once a measurement on any core that a lease now holds. Called on each lease change. */
void prober_yield(Prober *prober);

/* Adds the CPUs that measurements used since the last call: their load is no other program's. */
void prober_collect_cpus(Prober *prober, IdSet *cpus);

/*
 * Whether a launch with this request should have a probe first: its records are missing, doubtful
 * or from a smaller budget, and a probe could run now on free cores of `budget`.
 */
bool prober_is_needed(Prober *prober, const Request *request, const Budget *budget, uid_t uid);

/* Its callbacks come from the event loop. More urgent ones go first, between two measurements. */
int prober_submit(Prober *prober, ProbeRun *run);

/* Stores what it has measured, and does not call back. */
void prober_withdraw(Prober *prober, ProbeRun *run);

/* What measurements are taken with now, as far as that is known. */
Software *prober_software(Prober *prober);
