/* What a process may use: a plan never leaves it. */
#pragma once

#include "lib/json.h"

/* Zeroed, it is the whole host. */
typedef struct Budget {
	IdSet cpus;   /* empty: all */
	IdSet mems;   /* empty: all */
	double quota; /* in CPUs; 0: none */
} Budget;

/* The caller's own mask, memory nodes and quota. */
int budget_of_self(Budget *ret_budget);

/* Another process's cpuset, memory nodes and quota: its mask is what a re-pin changes. */
int budget_of_process(pid_t pid, Budget *ret_budget);

/* The quota in whole CPUs, rounded down and at least 1; ID_SET_SIZE where there is none. */
unsigned budget_whole_cpus(const Budget *budget);

/* The CPUs that a plan may take: one more where the fraction is over a fifth of the quota. */
unsigned budget_cpu_limit(const Budget *budget);

json_t *budget_to_json(const Budget *budget);

/* NULL is the whole host. */
int budget_from_json(const json_t *object, Budget *ret_budget, Error *error);
