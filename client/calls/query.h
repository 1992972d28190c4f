/* The parameters that Plan, Launch and Reserve have in common. */
#pragma once

#include "client/cli/command.h"
#include "client/job/profile.h"
#include "lib/budget.h"

#define OPTION_IF_FULL "if-full", "fail|wait|share", "what a sized job does without room"
#define OPTION_WAIT_TIMEOUT "wait-timeout", "TIME", "how long to wait for room (10m)"

/*
 * What the caller may use: its mask, memory nodes and quota, within Slurm's allocation. `task` is 0
 * but in Slurm's prolog, which speaks for a task whose mask may be narrower than its own.
 */
int caller_budget(pid_t task, Budget *ret_budget, Error *error);

/* The request and the two options above, with the caller's budget, lease, rank and thread count. */
int query_of_caller(const Arguments *arguments, pid_t task, json_t **ret_parameters, Error *error);

/* No shell has the CPUs of isolcpus in its mask, so a job that names some gets its cpuset's. */
void budget_add_isolated(Budget *budget);

/* The request, and what its model and its command suggest. */
json_t *query_of_request(const Arguments *arguments);

/* Adds the keys that find the command's profile. */
void query_add_command(const Arguments *arguments, const CommandIdentity *command,
		       json_t *parameters);
