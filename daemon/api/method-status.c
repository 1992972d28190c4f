/* GetTopology, GetStatus and GetMetrics: the host as it is. None needs the database. */
#include "daemon/allocate/reconcile.h"
#include "daemon/api/methods.h"
#include "daemon/api/record-list.h"
#include "daemon/api/reply.h"
#include "daemon/api/store-call.h"
#include "daemon/history/history.h"
#include "daemon/plan/crowding.h"
#include "lib/clock.h"

#define REPORTS_TIME (10 * USEC_PER_MSEC)

int method_get_topology(Call *call, Error *error)
{
	json_t *reply = topology_to_json(call->api->topology);

	if (!reply)
		return -ENOMEM;
	json_put(reply, "reserved_cpus", json_id_set(&call->api->config->reserved_cpus));
	return call_reply(call, reply);
}

static void add_better_nodes(const Api *api, json_t *list)
{
	const Leases *leases = lease_table_leases(api->table);
	_cleanup_(freep) int *nodes = calloc(leases->count + 1, sizeof(*nodes));
	size_t listed = 0;

	if (!nodes)
		return;
	plan_better_nodes(api->topology, leases, &api->config->reserved_cpus, nodes);
	for (size_t i = 0; i < leases->count; i++) {
		if (nodes[i] >= 0)
			json_put_integer(json_array_get(list, listed), "better_node", nodes[i]);
		listed += leases->items[i]->state != LEASE_WAITING;
	}
}

int method_get_status(Call *call, Error *error)
{
	Api *api = call->api;
	const Leases *leases = lease_table_leases(api->table);
	uint64_t migrated_bytes = 0, deadline = now_usec() + REPORTS_TIME;
	bool has_jobs = false;
	int waiting = 0;
	IdSet cores, cpus;
	json_t *reply;

	LEASES_FOREACH(lease, leases) {
		waiting += lease->state == LEASE_WAITING;
		has_jobs |= lease_has_local_job(lease);
		migrated_bytes += lease->migrated_bytes;
		/* Jobs can slow these reads with many locks, so the total time is limited. */
		if (now_usec() < deadline)
			allocator_read_reports(api->allocator, lease, NULL);
	}
	if (has_jobs)
		(void)allocator_find_members(api->allocator, NULL);
	if (has_jobs && api->embedded)
		allocator_reconcile_once(api->allocator);
	cores = lease_table_free_cores(api->table, api->config);
	cpus = topology_cpus_of(api->topology, &cores, NULL, true);
	/*
	 * An embedded daemon keeps no running total, so it reports the sum over the present leases.
	 */
	if (!api->embedded)
		migrated_bytes = api->allocator->migrated_bytes;
	reply = json_pack("{s:o,s:o,s:o,s:i,s:I,s:I,s:b,s:b}", "leases",
			  describe_leases(api->topology, leases), "free_cpus", json_id_set(&cpus),
			  "reserved_cpus", json_id_set(&api->config->reserved_cpus), "waiting",
			  waiting, "repairs", (json_int_t)api->allocator->repairs, "migrated_bytes",
			  (json_int_t)migrated_bytes, "embedded", api->embedded, "simulated",
			  api->topology->simulated);
	json_put(reply, "paused", json_boolean(lease_table_is_paused(api->table)));
	json_put(reply, "notes", store_notes(api->store));
	add_better_nodes(api, json_get(reply, "leases"));
	return call_reply(call, reply);
}

static unsigned count_in_node(const Topology *topology, const IdSet *cores, unsigned node)
{
	unsigned count = 0;

	ID_SET_FOREACH(core, cores)
		count += topology->cores[core].node == node;
	return count;
}

static json_t *node_use(Api *api)
{
	IdSet free_cores = lease_table_free_cores(api->table, api->config), leased = {};
	const Topology *topology = api->topology;
	json_t *nodes = json_array();

	LEASES_FOREACH(lease, lease_table_leases(api->table))
		id_set_unite(&leased, &lease->placement.cores);
	for (unsigned i = 0; i < topology->node_count; i++)
		if (topology->nodes[i].core_count)
			json_array_append_new(
				nodes,
				json_pack("{s:i,s:i,s:i,s:i}", "node", topology->nodes[i].id,
					  "cores", topology->nodes[i].core_count, "free_cores",
					  count_in_node(topology, &free_cores, i), "leased_cores",
					  count_in_node(topology, &leased, i)));
	return nodes;
}

static void add_lease_counts(const Leases *leases, json_t *reply)
{
	int counts[LEASE_STATE_COUNT][LEASE_KIND_COUNT] = {}, waiting = 0;
	json_t *list = json_array();

	LEASES_FOREACH(lease, leases) {
		counts[lease->state][lease->placement.kind]++;
		waiting += lease->state == LEASE_WAITING;
	}
	for (int state = 0; state < LEASE_STATE_COUNT; state++)
		for (int kind = 0; state != LEASE_WAITING && kind < LEASE_KIND_COUNT; kind++)
			json_array_append_new(list, json_pack("{s:s,s:s,s:i}", "kind",
							      lease_kind_names[kind], "state",
							      lease_state_names[state], "count",
							      counts[state][kind]));
	json_object_set_new(reply, "lease_counts", list);
	json_object_set_new(reply, "waiting", json_integer(waiting));
}

static void add_call_times(const CallTimes *times, json_t *reply)
{
	json_t *buckets = json_array();
	json_int_t calls = 0;

	for (size_t i = 0; i <= CALL_TIME_BUCKETS; i++) {
		calls += (json_int_t)times->counts[i];
		if (i < CALL_TIME_BUCKETS)
			json_array_append_new(buckets, json_pack("{s:I,s:I}", "bound",
								 (json_int_t)call_time_bounds[i],
								 "count", calls));
	}
	json_object_set_new(reply, "calls", json_integer(calls));
	json_object_set_new(reply, "call_time", json_integer((json_int_t)times->sum));
	json_object_set_new(reply, "call_buckets", buckets);
}

int method_get_metrics(Call *call, Error *error)
{
	Api *api = call->api;
	json_t *reply = json_pack("{s:o}", "nodes", node_use(api));

	add_lease_counts(lease_table_leases(call->api->table), reply);
	add_call_times(&api->call_times, reply);
	if (api->history)
		json_put(reply, "series",
			 series_to_json(&api->history->series, call->peer->uid, call->peer->admin));
	return call_reply_with_records(call, reply);
}
