/* What the monitor remembers of each lease. */
#pragma once

#include "daemon/allocate/drift.h"
#include "daemon/allocate/spread.h"
#include "daemon/process/meter.h"
#include "daemon/process/workers.h"

typedef struct MonitorState {
	char id[LEASE_ID_MAX]; /* first, as the key */
	Drift drift;
	Meter meter;
	Spreading spreading;
	PinnedWorkers workers;
	Demand demand;
	bool reading; /* a look of `demand` is under way */
	uint64_t count_after, settings_after;
} MonitorState;

/* A zeroed struct is an empty set. */
typedef struct MonitorStates {
	void *tree; /* of tsearch() */
} MonitorStates;

/* Finds the lease's state, or creates a zeroed one. NULL when out of memory. */
MonitorState *monitor_state_of(MonitorStates *states, const Lease *lease);
void monitor_state_forget(MonitorStates *states, const Lease *lease);
void monitor_states_clear(MonitorStates *states);
