#include "client/commands/numactl/leased.h"

#include "client/calls/client.h"
#include "client/observe/members.h"

static int refuse(const json_t *lease, bool is_own, const IdSet *cpus, Error *error)
{
	error_format(error, "cannot bind to CPUs %.200s: %s %s (%s) has CPUs %.200s",
		     ID_SET_TEXT(cpus), is_own ? "this job's firm lease" : "the firm lease",
		     json_get_string(lease, "lease"), json_get_string(lease, "name"),
		     json_get_string(lease, "cpus"));
	error_hint(error, "name CPUs of $NUMAPIN_CPUS, or count within those: -C +0-3");
	return -EINVAL;
}

int lease_allows_binding(const IdSet *cpus, Error *error)
{
	_cleanup_(client_close) Client client = {};
	_cleanup_(json_decrefp) json_t *status = NULL;
	const json_t *own, *lease;
	size_t i;

	if (!getenv_nonempty("NUMAPIN_LEASE") ||
	    client_call(&client, "GetStatus", NULL, &status, NULL) < 0 ||
	    !(own = status_find_lease(status, getpid())))
		return 0;
	if (json_has_text(own, "kind", "firm")) {
		IdSet mask = status_lease_mask(own);

		return id_set_contains(&mask, cpus) ? 0 : refuse(own, true, cpus, error);
	}
	json_array_foreach(json_get(status, "leases"), i, lease) {
		IdSet held = json_get_id_set(lease, "cpus");

		if (json_has_text(lease, "kind", "firm") && !json_get(own, "parent") &&
		    id_set_overlaps(&held, cpus))
			return refuse(lease, false, cpus, error);
	}
	return 1;
}
