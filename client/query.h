/* The parameters that Plan, Launch and Reserve have in common. */
#pragma once

#include "client/command.h"
#include "lib/budget.h"

#define OPTION_IF_FULL                                                                             \
	{                                                                                          \
		"if-full", "fail|wait|share", "what a sized job does without room"                 \
	}
#define OPTION_WAIT_TIMEOUT                                                                        \
	{                                                                                          \
		"wait-timeout", "TIME", "how long to wait for room (10m)"                          \
	}

/* The request, with what the calling process has inherited: budget, lease, rank and thread count.
 */
int query_of_self(const Request *request, json_t **ret_parameters, Budget *ret_budget,
		  Error *error);

/* Adds --if-full and --wait-timeout, where they were given. */
int query_add_if_full(json_t *parameters, const Arguments *arguments, Error *error);
