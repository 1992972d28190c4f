/* What each process of a job wants of the CPUs, and keeping it on its home. */
#pragma once

#include "daemon/plan/homes.h"
#include "daemon/process/table.h"

void residents_clear(Residents *residents);

/* Since the last call, which was `elapsed` ago. */
int residents_read(const Lease *lease, ProcessTable *processes, uint64_t elapsed,
		   Residents *residents);

/* Gives their homes to the threads that have their process's mask. */
void residents_move(const Lease *lease, const Residents *residents);
