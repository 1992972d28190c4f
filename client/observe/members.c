#include "client/observe/members.h"

#include "lib/text.h"

pid_t status_member(const json_t *lease, size_t index)
{
	return (pid_t)json_integer_value(json_array_get(json_get(lease, "pids"), index));
}

const json_t *status_find_lease(const json_t *status, pid_t pid)
{
	const json_t *leases = json_get(status, "leases");

	/* A nested lease comes after its parent, and may have the same "pid". */
	for (size_t i = json_array_size(leases); i-- > 0;) {
		const json_t *lease = json_array_get(leases, i);

		for (size_t j = 0; status_member(lease, j); j++)
			if (status_member(lease, j) == pid)
				return lease;
	}
	return NULL;
}

int status_list_members(const json_t *lease, PidList *list)
{
	for (size_t i = 0; status_member(lease, i); i++)
		if (pid_list_add(list, status_member(lease, i)) < 0)
			return -ENOMEM;
	return 0;
}

IdSet status_lease_mask(const json_t *lease)
{
	IdSet mask = json_get_id_set(lease, "cpus"),
	      borrowed = json_get_id_set(lease, "borrowed_cpus");
	IdSet fallback = json_get_id_set(lease, "fallback_cpus");

	id_set_unite(&mask, &borrowed);
	id_set_unite(&mask, &fallback);
	return mask;
}

bool status_lacks_cores(const json_t *lease)
{
	return json_has_text(lease, "kind", "elastic") &&
	       json_get_integer(lease, "cores") < json_get_integer(lease, "best_cores");
}

bool status_is_shrunk(const json_t *lease)
{
	return status_lacks_cores(lease) &&
	       json_get_integer(lease, "cores") < json_get_integer(lease, "peak_cores");
}

IdSet status_meant_nodes(const json_t *lease, const IdSet *cpu_nodes)
{
	IdSet nodes = json_get_id_set(lease, "mems");

	if (status_lacks_cores(lease) && id_set_count(&nodes) > 1)
		id_set_subtract(&nodes, cpu_nodes);
	return nodes;
}

bool status_is_starved(const json_t *lease)
{
	return json_has_text(lease, "kind", "background") && !json_get_string(lease, "cpus")[0] &&
	       !json_get_string(lease, "borrowed_cpus")[0];
}

void status_refresh(Client *client, json_t **status)
{
	json_t *fresh;

	if (client_call(client, "GetStatus", NULL, &fresh, NULL) < 0)
		return;
	json_decref(*status);
	*status = fresh;
}

const char *status_follows(const json_t *lease, char text[static FOLLOWS_TEXT_MAX])
{
	int fixed = (int)json_get_integer(lease, "fixed_threads");
	const json_t *name;
	size_t i;

	json_array_foreach(json_get(lease, "follows"), i, name)
		text_append(text, FOLLOWS_TEXT_MAX, "%s%s", i ? ", " : "",
			    json_string_value(name) ?: "");
	if (fixed)
		text_append(text, FOLLOWS_TEXT_MAX, ", but not %d busy thread%s of another pool",
			    fixed, plural(fixed));
	return text;
}
