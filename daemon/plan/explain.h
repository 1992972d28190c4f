/* The planner's decisions in words. */
#pragma once

#include "daemon/plan/host-state.h"

/* Writes the reason and the notes of a finished plan. */
void explain_plan(const HostState *host, Plan *plan);

/* Say why `instances` of `cores` each, spare ones included, failed: -ERANGE and -EBUSY. */
int explain_never(const HostState *idle, int code, unsigned instances, unsigned cores,
		  Error *error);
int explain_no_room(const HostState *host, int code, unsigned instances, unsigned cores,
		    Error *error);
