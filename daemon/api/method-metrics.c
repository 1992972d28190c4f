/* GetMetrics: figures for monitoring, none of which needs the disk. */
#include "daemon/api/methods.h"
#include "daemon/api/server.h"
#include "daemon/lease/lease-json.h"
#include "daemon/lease/table.h"

static unsigned count_in_node(const Topology *topology, const IdSet *cores, unsigned node)
{
	unsigned count = 0;

	ID_SET_FOREACH(core, cores)
		count += topology->cores[core].node == node;
	return count;
}

static json_t *node_use(Manager *manager)
{
	IdSet free_cores = manager_free_cores(manager, &(Budget){}), leased = {};
	const Topology *topology = manager->topology;
	json_t *nodes = json_array();

	LEASES_FOREACH(lease, ledger_leases(manager->ledger))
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

static void add_latency(const Server *server, json_t *reply)
{
	json_t *buckets = json_array();
	json_int_t calls = 0;

	for (size_t i = 0; i <= LATENCY_BUCKETS; i++) {
		calls += (json_int_t)server->latency_counts[i];
		if (i < LATENCY_BUCKETS)
			json_array_append_new(buckets, json_pack("{s:I,s:I}", "bound",
								 (json_int_t)latency_bounds[i],
								 "count", calls));
	}
	json_object_set_new(reply, "calls", json_integer(calls));
	json_object_set_new(reply, "call_time", json_integer((json_int_t)server->latency_sum));
	json_object_set_new(reply, "call_buckets", buckets);
}

int method_get_metrics(Call *call, Error *error)
{
	_cleanup_(ledger_endp) Ledger *ledger = NULL;
	Manager *manager = call->manager;
	json_t *reply;
	int r;

	r = ledger_begin(manager->ledger, &ledger, error);
	if (r < 0)
		return r;
	reply = json_pack("{s:o,s:o}", "nodes", node_use(manager), "measurements",
			  records_to_json(store_records(manager->store)));
	add_lease_counts(ledger_leases(ledger), reply);
	add_latency(manager->server, reply);
	return call_reply(call, reply);
}
