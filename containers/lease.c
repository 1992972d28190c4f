#include "containers/lease.h"

#include "client/calls/client.h"
#include "client/job/environment.h"
#include "lib/file.h"

/* Never embedded: that daemon would end with the caller, and nothing would watch the container. */
static int call_service(const char *method, json_t *parameters, json_t **ret_reply, Error *error)
{
	_cleanup_(client_close) Client client = { CLIENT_SERVICE };

	return client_call(&client, method, parameters, ret_reply, error);
}

bool service_refused(int code)
{
	return code == -EINVAL || code == -EBUSY || code == -ERANGE || code == -EDQUOT ||
	       code == -EUSERS || code == -ETXTBSY || code == -ENOENT || code == -ESRCH;
}

json_t *container_lease_query(const Container *container)
{
	json_t *query = json_pack(
		"{s:o,s:o*,s:o,s:o,s:o,s:b}", "request", request_to_json(&container->request),
		"guess", guess_to_json(&container->guess), "budget",
		budget_to_json(&container->budget), "name", json_text(container->name), "container",
		json_text(container->id), "until_exit", container->ends_with_caller);

	json_set_count(query, "ttl", container->ttl);
	if (!container->keeps_counts)
		json_set_count(query, "inherited_threads",
			       environment_own_count(container->variables, "OMP_NUM_THREADS"));
	return query;
}

int container_lease_reserve(json_t *query, json_t **ret_reply, Error *error)
{
	int r = query ? call_service("Reserve", json_incref(query), ret_reply, error) : -ENOMEM;

	/* The service's own hint names options that a container cannot use. */
	if (r == -EBUSY)
		error_hint(error, "ask for less, or add --elastic");
	return r;
}

int container_lease_start(const char *lease, pid_t pid, Error *error)
{
	return call_service("Launch", json_pack("{s:s,s:i}", "lease", lease, "pid", pid), NULL,
			    error);
}

int container_lease_adopt(const char *lease, pid_t pid, Error *error)
{
	return call_service("Repin", json_pack("{s:s,s:i}", "lease", lease, "pid", pid), NULL,
			    error);
}

int container_lease_release(const char *lease, Error *error)
{
	int r = call_service("Release", json_pack("{s:s}", "lease", lease), NULL, error);

	return r == -ENOENT ? 0 : r;
}

int container_leases(json_t **ret_leases, Error *error)
{
	_cleanup_(json_decrefp) json_t *status = NULL, *leases = json_object();
	int r = call_service("GetStatus", NULL, &status, error);
	json_t *lease;
	size_t i;

	if (r < 0)
		return r;
	/* Any user can reserve under any container's id. */
	json_array_foreach(json_get(status, "leases"), i, lease)
		if (json_get(lease, "container") && json_get_integer(lease, "uid") == geteuid())
			json_object_set(leases, json_get_string(lease, "container"), lease);
	*ret_leases = TAKE_PTR(leases);
	return 0;
}

json_t *container_lease_hook(const char *verb, const char *lease)
{
	static const char *const passed[] = { "NUMAPIN_SOCKET", "NUMAPIN_TIMEOUT",
					      "XDG_RUNTIME_DIR" };
	_cleanup_(freep) char *path = program_path("NUMAPIN_RUNTIME", "numapin-runtime", BINDIR);
	json_t *env = json_array();

	ARRAY_FOREACH(name, passed, ELEMENTSOF(passed))
		if (getenv(*name))
			json_array_append_new(env, json_sprintf("%s=%s", *name, getenv(*name)));
	return json_pack("{s:s,s:[s,s,s],s:o}", "path", path, "args", "numapin-runtime", verb,
			 lease, "env", env);
}
