#include "containers/nri/running.h"

#include "client/output/output.h"
#include "containers/lease.h"

void running_clear(Running *running)
{
	json_decref(running->containers);
	*running = (Running){};
}

void running_add(Running *running, const Container *container, const Adjustment *adjustment,
		 pid_t pid)
{
	json_t *query = container_lease_query(container);
	bool has_counts = container->threads == WISH_NO ||
			  variable_get(container->variables, "NUMAPIN_THREADS");

	/* Should it need a lease again, that has to lie in the cpuset of this one. */
	json_set_text(json_get(query, "budget"), "cpus", adjustment->cpus);
	running->containers = running->containers ?: json_object();
	json_object_set_new(running->containers, container->id,
			    json_pack("{s:o,s:s*,s:i,s:b}", "query", query, "lease",
				      adjustment->lease, "pid", pid, "has_counts", has_counts));
	running->behind |= pid > 0;
}

static const char *name_of(const json_t *container)
{
	return json_get_string(json_get(container, "query"), "name");
}

static const char *lease_of(const json_t *container)
{
	return json_get_string(container, "lease");
}

/* `held` is the lease that the service has for it, if any: one whose reply came too late, say. */
static int find_or_reserve(json_t *container, const json_t *held, Error *error)
{
	_cleanup_(json_decrefp) json_t *reply = NULL;
	int r = held ? 0 : container_lease_reserve(json_get(container, "query"), &reply, error);

	if (r >= 0)
		json_set_text(container, "lease",
			      lease_of(held ?: json_array_get(json_get(reply, "placements"), 0)));
	return r;
}

static int start(const char *id, json_t *container, pid_t pid, Error *error)
{
	_cleanup_(json_decrefp) json_t *leases = NULL;
	int r = lease_of(container)[0] ? container_lease_start(lease_of(container), pid, error)
				       : -ENOENT;

	if (r != -ENOENT)
		return r;
	r = container_leases(&leases, error);
	if (r >= 0)
		r = find_or_reserve(container, json_get(leases, id), error);
	return r < 0 ? r : container_lease_start(lease_of(container), pid, error);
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
		(void)container_lease_release(lease_of(container), NULL);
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

static int lease_late(json_t *container, const json_t *held, Error *error)
{
	int r;

	/* Its pools may be sized for the whole host, and would crowd the lease. */
	if (!json_get_boolean(container, "has_counts"))
		r = error_set(error, -EINVAL, "it started without thread counts; restart it");
	else
		r = find_or_reserve(container, held, error);
	if (r >= 0)
		r = container_lease_adopt(lease_of(container),
					  (pid_t)json_get_integer(container, "pid"), error);
	if (r >= 0)
		note("%s now has lease %s", name_of(container), lease_of(container));
	else if (service_refused(r))
		(void)container_lease_release(lease_of(held ?: container), NULL);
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
