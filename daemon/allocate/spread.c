#include "daemon/allocate/spread.h"

#include "daemon/allocate/reconcile.h"
#include "daemon/plan/growth.h"
#include "daemon/process/residents.h"
#include "lib/clock.h"

#define CROWDED_LOOKS 2
/*
 * Wait this many looks before moving a process. New processes may even the nodes out meanwhile, and
 * they have no pages to leave behind.
 */
#define UNEVEN_LOOKS 4

static void grow(Allocator *allocator, const Lease *lease, const Placement *placement,
		 Residents *residents)
{
	IdSet before = placement_mask(&lease->placement), after;
	Lease next = *lease;

	lease_set_placement(&next, placement);
	if (allocator_move(allocator, lease, &next, NULL, NULL, "has more busy processes than CPUs",
			   NULL) < 0)
		return;
	allocator_reconcile(allocator);
	after = placement_mask(&lease->placement);
	ARRAY_FOREACH(resident, residents->items, residents->count)
		if (id_set_equal(&resident->mask, &before))
			resident->mask = after;
}

void spreading_look(Allocator *allocator, const Lease *lease, Spreading *spreading)
{
	_cleanup_(residents_clear) Residents residents = {};
	uint64_t now = now_usec(), elapsed = now - spreading->looked_at;
	Placement placement;
	IdSet mask;

	if (lease->use.average < CORE_DEMAND || !lease_has_local_job(lease) || lease->leaving ||
	    !lease_is_enforced(lease) ||
	    !lease_may_spread(lease, lease_table_leases(allocator->table)) ||
	    residents_read(lease, &allocator->processes, elapsed, &residents) < 0) {
		spreading->crowded = spreading->uneven = 0;
		return;
	}
	spreading->looked_at = now;
	if (!plan_spread(allocator->topology, lease, &residents, &placement)) {
		spreading->crowded = 0;
	} else if (++spreading->crowded >= CROWDED_LOOKS) {
		spreading->crowded = spreading->uneven = 0;
		grow(allocator, lease, &placement, &residents);
	}
	if (lease->placement.spread != SPREAD_NODES)
		return;
	mask = placement_mask(&lease->placement);
	spreading->uneven = plan_homes(allocator->topology, &mask, &residents,
				       spreading->uneven >= UNEVEN_LOOKS)
				    ? spreading->uneven + 1
				    : 0;
	residents_move(lease, &residents);
}
