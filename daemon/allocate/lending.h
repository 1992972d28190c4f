/* Watches what jobs use, closely enough to take a loan back soon after its owner wakes. */
#pragma once

#include "daemon/allocate/monitor-state.h"

typedef struct Lending {
	Allocator *allocator;
	MonitorStates *states;

	sd_event_source *timer;
	IdSet watched; /* the cores of the leases whose use could begin or end a loan */
	IdSet lent;    /* the cores that leases of the host, and not nested ones, have borrowed */
	unsigned lenders;
} Lending;

int lending_start(Lending *lending);
void lending_clear(Lending *lending);

/* Reads one job's clocks. The next lending_settle() acts on that. */
void lending_measure(Lending *lending, const Lease *lease);

/* Whether a count of the job's busy threads could change a loan. */
bool lending_needs_count(const Lending *lending, const Lease *lease);

/* Makes the loans fit the leases and their use. It also runs by itself after any change. */
void lending_settle(Lending *lending);

/* Ends every loan, since nobody will watch the owners. */
void lending_stop(Lending *lending);
