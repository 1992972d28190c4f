#include "containers/nri/running.h"

#include "client/output/output.h"
#include "containers/lease.h"

void running_clear(Running *running)
{
	json_decref(running->containers);
	*running = (Running){};
}

void running_add(Running *running, const char *id, json_t *query, const char *lease, pid_t pid)
{
	running->containers = running->containers ?: json_object();
	json_object_set_new(
		running->containers, id,
		json_pack("{s:o,s:s*,s:i}", "query", query, "lease", lease, "pid", pid));
	running->behind |= pid > 0;
}

static const char *name_of(const json_t *container)
{
	return json_get_string(json_get(container, "query"), "name");
}

static const char *lease_in(const json_t *reply)
{
	return json_get_string(json_array_get(json_get(reply, "placements"), 0), "lease");
}

/* Without a lease of this plugin's making, the service may still have one, or grant one now. */
static int start(const char *id, json_t *container, pid_t pid, Error *error)
{
	_cleanup_(json_decrefp) json_t *leases = NULL, *reply = NULL;
	const char *lease = json_get_string(container, "lease");
	int r = lease[0] ? container_lease_start(lease, pid, error) : -ENOENT;

	if (r != -ENOENT)
		return r;
	r = container_leases(&leases, error);
	if (r >= 0 && !json_get(leases, id))
		r = container_lease_reserve(json_get(container, "query"), &reply, error);
	if (r < 0)
		return r;
	lease = reply ? lease_in(reply) : json_get_string(json_get(leases, id), "lease");
	json_set_text(container, "lease", lease);
	return container_lease_start(lease, pid, error);
}

static void settle(json_t *container, int code, const Error *error)
{
	json_object_set_new(container, "settled", json_true());
	if (code < 0)
		warning("%s runs without a lease: %s", name_of(container),
			error_message(error, code));
}

void running_start(Running *running, const char *id, pid_t pid)
{
	json_t *container = json_get(running->containers, id);
	Error error = {};
	int r;

	if (!container)
		return;
	json_set_count(container, "pid", pid);
	r = start(id, container, pid, &error);
	if (r >= 0 || service_refused(r))
		settle(container, r, &error);
	else
		running->behind = true;
}

void running_remove(Running *running, const char *id)
{
	const json_t *container = json_get(running->containers, id);

	/* One that has run has ended its lease itself. */
	if (json_get(container, "lease") && !json_get_integer(container, "pid"))
		(void)container_lease_release(json_get_string(container, "lease"), NULL);
	json_object_del(running->containers, id);
}

void running_doubt(Running *running)
{
	json_t *container;
	const char *id;

	json_object_foreach(running->containers, id, container)
		json_object_del(container, "settled");
	running->behind = true;
}

/* `held` may be a reservation whose reply came too late. The service refuses too many threads. */
static int lease_late(json_t *container, const json_t *held, Error *error)
{
	_cleanup_(json_decrefp) json_t *reply = NULL;
	const char *lease = json_get_string(held, "lease");
	int r = held ? 0 : container_lease_reserve(json_get(container, "query"), &reply, error);

	if (r < 0)
		return r;
	lease = held ? lease : lease_in(reply);
	r = container_lease_adopt(lease, (pid_t)json_get_integer(container, "pid"), error);
	if (r >= 0)
		note("%s now has lease %s", name_of(container), lease);
	else if (service_refused(r))
		(void)container_lease_release(lease, NULL);
	return r;
}

void running_catch_up(Running *running)
{
	_cleanup_(json_decrefp) json_t *leases = NULL;
	json_t *container;
	Error error = {};
	const char *id;
	int r;

	running->unanswered =
		json_object_size(running->containers) && container_leases(&leases, NULL) < 0;
	if (running->unanswered)
		return;
	json_object_foreach(running->containers, id, container) {
		const json_t *held = json_get(leases, id);

		if (json_get(container, "settled") || !json_get_integer(container, "pid") ||
		    json_has_text(held, "state", "running"))
			continue;
		r = lease_late(container, held, &error);
		running->unanswered = r < 0 && !service_refused(r);
		if (!running->unanswered)
			settle(container, r, &error);
		return;
	}
	running->behind = false;
}
