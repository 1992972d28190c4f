/* Plan and GetStatus: questions, which claim nothing. */
#include "daemon/allocate/monitor.h"
#include "daemon/allocate/order.h"
#include "daemon/api/methods.h"
#include "daemon/lease/lease-json.h"
#include "daemon/lease/table.h"

int method_plan(Call *call, Error *error)
{
	_cleanup_(ledger_endp) Ledger *ledger = NULL;
	_cleanup_(order_clear) Order order = {};
	_cleanup_(plan_clear) Plan plan = {};
	int r;

	r = order_from_call(call, &order, error);
	if (r >= 0)
		r = ledger_begin(call->manager->ledger, &ledger, error);
	if (r < 0)
		return r;
	order_find_parent(call->manager, &order, call->peer->pid);
	r = order_plan(call->manager, &order, &plan, error);
	return r < 0 ? r : call_reply(call, order_reply(call->manager, &order, &plan, NULL));
}

int method_get_status(Call *call, Error *error)
{
	_cleanup_(ledger_endp) Ledger *ledger = NULL;
	Manager *manager = call->manager;
	KeeperTotals totals;
	json_t *leases;
	int r, waiting = 0;
	IdSet cores, cpus;

	r = ledger_begin(manager->ledger, &ledger, error);
	if (r < 0)
		return r;
	if (ledger_leases(ledger)->count)
		(void)keeper_take_census(manager->keeper, NULL);
	leases = json_array();
	LEASES_FOREACH(lease, ledger_leases(ledger))
		if (lease->state == LEASE_WAITING)
			waiting++;
		else
			json_array_append_new(leases, lease_to_json(lease));
	cores = manager_free_cores(manager, &(Budget){});
	cpus = topology_cpus_of(manager->topology, &cores, NULL, true);
	totals = keeper_totals(manager->keeper);
	return call_reply(call, json_pack("{s:o,s:o,s:o,s:i,s:I,s:I,s:b,s:b}", "leases", leases,
					  "free_cpus", json_id_set(&cpus), "reserved_cpus",
					  json_id_set(&manager->config.reserved_cpus), "waiting",
					  waiting, "repairs", (json_int_t)totals.repairs,
					  "migrated_bytes", (json_int_t)totals.migrated_bytes,
					  "embedded", manager->options.embedded, "simulated",
					  manager->topology->simulated));
}
