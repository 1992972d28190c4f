/* The call Probe, with a progress bar. */
#pragma once

#include "client/calls/client.h"
#include "lib/budget.h"
#include "lib/request.h"

/* The caller sets the first three. */
typedef struct ProbeCall {
	Request request;
	json_t *guess;       /* may be NULL */
	uint64_t time_limit; /* 0: the configured one */
	bool for_launch;
	Budget budget;
	bool announced;
	double fraction;
	Client *service; /* set once it runs embedded, and has to keep off this service's leases */
} ProbeCall;

/* What the service leaves to the user, such as a shape, is measured embedded. */
int probe_measure(Client *client, ProbeCall *probe, json_t **ret_reply, Error *error);

/*
 * Measures only what `request` needs, with a note. If it cannot, it notes the `fallback`.
 * Returns the measurements to send with the request if they were taken embedded, else NULL.
 */
json_t *probe_for_request(Client *client, const Request *request, json_t *guess,
			  const char *fallback);
