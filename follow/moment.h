/* How many threads a job has at this moment, beside the neighbours that work. Pure. */
#pragma once

#include "lib/board.h"

/* For how long idle threads may spin. */
typedef enum Spinning {
	SPINNING_BOUND, /* other threads may be waiting for their CPUs */
	SPINNING_BRIEF, /* through the gaps within a request, as a neighbour's may come next */
	SPINNING_FREE,
} Spinning;

typedef struct Moment {
	_Alignas(8) uint16_t threads; /* 0 for all that its mask allows */
	uint8_t spinning;
	uint8_t outweighed; /* by this ratio, and the others leave it no core; else 0 */
	uint16_t teams; /* the job's other processes that work now, and get as many as this one */
} Moment;

/*
 * Leaves on the roster the job's own seat, first, and those of its neighbours, cut to its reach.
 * A job that has no seat is left with none.
 */
void roster_narrow(Roster *roster, uint32_t seat);

/* For a narrowed roster with a seat. Not thread-safe. */
Moment moment_of(const Roster *roster, const Claims *claims);
