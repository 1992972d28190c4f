/* Measures the CPU demand of each process of a job, and pins it to its `home` CPUs. */
#pragma once

#include "daemon/plan/homes.h"
#include "daemon/process/table.h"

void residents_clear(Residents *residents);

/* Since the last call, which was `elapsed` ago. */
int residents_read(const Lease *lease, ProcessTable *processes, uint64_t elapsed,
		   Residents *residents);

/* Moves each process to its `home`. Threads whose mask differs from the process's stay. */
void residents_move(const Lease *lease, const Residents *residents);
