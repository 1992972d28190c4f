/* Whether a launch should wait for a probe, and how often a user's may. */
#pragma once

#include "daemon/probe/context.h"

/*
 * Whether the request's records are missing, doubtful or from a smaller budget, and a probe could
 * run now on free cores of `budget`. The request has the defaults filled in.
 */
bool probe_is_needed(const ProbeContext *context, const Request *request, const Budget *budget,
		     uid_t uid, bool exempt);

/* A launch is having doubtful records measured again, which the next ones must not wait for. */
void probe_note_retry(const ProbeContext *context, const Scope *scope);

bool rate_limit_allows(const ProbeContext *context, uid_t uid, bool exempt);
void rate_limit_spend(ProbeContext *context, uid_t uid, bool exempt);
