#include "client/calls/probe.h"

#include "client/calls/query.h"
#include "client/output/measurements.h"
#include "client/output/output.h"

static int service_free_cpus(Client *service, IdSet *ret_cpus, Error *error)
{
	_cleanup_(json_decrefp) json_t *status = NULL;
	int r = client_call(service, "GetStatus", NULL, &status, error);

	if (r >= 0)
		*ret_cpus = json_get_id_set(status, "free_cpus");
	return r;
}

static int on_progress(json_t *reply, void *userdata)
{
	const json_t *progress = json_get(reply, "progress");
	const json_t *current = json_get(progress, "current");
	double done = json_get_number(progress, "done"), left = json_get_number(progress, "left");
	IdSet cpus = json_get_id_set(current, "cpus"), free_cpus;
	ProbeCall *probe = userdata;
	const char *name = json_get_string(current, probe->request.shape.m ? "shape" : "workload");
	char size[64] = "";

	if (probe->service && service_free_cpus(probe->service, &free_cpus, NULL) >= 0 &&
	    !id_set_contains(&free_cpus, &cpus))
		return -EAGAIN;
	if (probe->for_launch && !probe->announced)
		note("probing this host for %s first; later launches reuse that, and --no-probe "
		     "skips it",
		     name);
	probe->announced = true;
	/* A result can schedule more measurements, and the bar must not go back. */
	probe->fraction = MAX(probe->fraction, done / MAX(done + left, 1));
	measurement_describe_size(current, size, sizeof(size));
	progress_show(probe->fraction, "%s, %s, %s", name, json_get_string(current, "dtype"), size);
	return 0;
}

static int call_probe(Client *client, ProbeCall *probe, json_t **ret_reply, Error *error)
{
	json_t *parameters = json_pack(
		"{so sO* so so* sb}", "request", request_to_json(&probe->request), "guess",
		probe->guess, "budget", budget_to_json(&probe->budget), "time_limit",
		probe->time_limit ? json_integer((json_int_t)probe->time_limit) : NULL,
		"for_launch", probe->for_launch);
	int r = client_stream(client, "Probe", parameters, on_progress, probe, ret_reply, error);

	progress_end();
	return r;
}

/* The probe starts again on the remaining cores whenever the service leases one of its own. */
static int probe_beside_service(ProbeCall *probe, json_t **ret_reply, Error *error)
{
	for (;;) {
		_cleanup_(client_close) Client own = { CLIENT_EMBEDDED };
		IdSet free_cpus;
		int r;

		r = service_free_cpus(probe->service, &free_cpus, error);
		if (r < 0)
			return r;
		id_set_intersect(&probe->budget.cpus, &free_cpus);
		if (id_set_is_empty(&probe->budget.cpus))
			return error_set(error, -EBUSY,
					 "no core is free to probe: each is leased or reserved");
		r = call_probe(&own, probe, ret_reply, error);
		if (r != -EAGAIN)
			return r;
	}
}

int probe_measure(Client *client, ProbeCall *probe, json_t **ret_reply, Error *error)
{
	int r = caller_budget(0, &probe->budget, error);

	if (r < 0)
		return r;
	if (!id_set_is_empty(&probe->request.on_cpus))
		budget_add_isolated(&probe->budget);
	r = call_probe(client, probe, ret_reply, error);
	if (r != -EPERM || !probe->request.shape.m)
		return r;
	*error = (Error){};
	probe->service = client;
	return probe_beside_service(probe, ret_reply, error);
}

json_t *probe_for_request(Client *client, const Request *request, json_t *guess,
			  const char *fallback)
{
	ProbeCall probe = { .request = *request, .guess = guess, .for_launch = true };
	_cleanup_(json_decrefp) json_t *reply = NULL;
	Error error = {};
	int r = probe_measure(client, &probe, &reply, &error);

	if (r < 0)
		note("cannot probe, so %s: %s", fallback, error_message(&error, r));
	else if (!json_get_boolean(reply, "complete"))
		print_notes(reply);
	return probe.service ? json_incref(json_get(reply, "measurements")) : NULL;
}
