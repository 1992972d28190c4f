/* How many threads a job has at this moment, beside the neighbours that work. Pure. */
#pragma once

#include "lib/board.h"

typedef struct Moment {
	_Alignas(4) uint16_t threads; /* 0 for all that its mask allows */
	bool may_spin;                /* no neighbour is about to want its CPUs */
} Moment;

/*
 * Leaves on the roster the job's own seat, first, and those of its neighbours, cut to its reach.
 * A job that has no seat is left with none.
 */
void roster_narrow(Roster *roster, uint32_t seat);

/* For a narrowed roster with a seat. Not thread-safe. */
Moment moment_of(const Roster *roster, const Claims *claims);
