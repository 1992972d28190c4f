/* The processes that Slurm, MPI or torchrun started side by side on this host. */
#pragma once

#include "lib/budget.h"

/* How many local ranks share `mask`, the caller's: 1 when bound apart, 0 for no rank. */
unsigned ranks_in_mask(const IdSet *mask);

/* Where Slurm has allocated fewer CPUs than it has left in the mask, they count as a quota. */
void slurm_limit_budget(Budget *budget);

/* The entry of `task` in a list of hexadecimal masks, which Slurm cycles through. */
IdSet slurm_task_mask(const char *masks, unsigned task);

/* How many of `tasks` get the same entry of that list as `task`. */
unsigned slurm_tasks_bound_alike(const char *masks, unsigned tasks, unsigned task);

/* One node's entry in a Slurm list such as "2(x3),1"; 0 where there is none. */
unsigned slurm_tasks_on_node(const char *list, unsigned node);
