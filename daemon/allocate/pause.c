#include "daemon/allocate/pause.h"

#include "daemon/allocate/reconcile.h"
#include "daemon/base/log.h"

/* Sets up the remap from the threads' present masks, as a re-pin does. */
static void map_first_masks(const Topology *topology, Move *move)
{
	move->remap.from = move->reach;
	move->bindings = (Bindings){};
	ARRAY_FOREACH(mask, move->before.masks, move->before.mask_count)
		remap_add_pinned(&move->remap, topology, mask);
}

/* Keeps the pins that the job made itself. Workers' pins are numapin's, so a pause drops them. */
static void move_job(Allocator *allocator, const Lease *lease)
{
	_cleanup_(move_clear) Move move = { .job = lease };
	const Placement *placement = &lease->placement;
	IdSet leased = placement_mask(placement),
	      bare = *lease_bare_cpus(lease, lease_table_leases(allocator->table),
				      allocator->topology);
	bool is_split = placement->spread == SPREAD_NODES ||
			(placement->spread == SPREAD_PARTS && placement->workers > 1);

	if (lease->paused && lease->first_masks.mask_count) {
		move.restoring = true;
		if (thread_masks_copy(&lease->first_masks, &move.before) < 0)
			return;
	} else {
		if (allocator_survey(allocator, &move, lease->paused ? &leased : &bare) < 0)
			return;
		move.remap.to = lease->paused ? bare : leased;
		move.bindings = allocator_bindings(allocator, lease, &move.remap.from);
		if (is_split && lease->paused)
			move.remap.from = (IdSet){};
		else if (!lease->first_masks.mask_count)
			move.remap.kept = leased;
		else
			map_first_masks(allocator->topology, &move);
	}
	(void)allocator_move_threads(allocator, &move, NULL);
}

int allocator_set_paused(Allocator *allocator, bool paused, Error *error)
{
	const char *why = paused ? "paused" : "resumed";
	int r;

	if (paused == lease_table_is_paused(allocator->table))
		return 0;
	r = allocator_find_members(allocator, NULL);
	if (r >= 0)
		r = allocator_store_pause(allocator, paused);
	if (r < 0)
		return error_set(error, -EIO, "cannot be %s: %s", why, strerror(-r));
	log_message(LOG_NOTICE, "%s", why);
	LEASES_FOREACH(lease, lease_table_leases(allocator->table)) {
		if (!lease_has_local_job(lease) || lease->bare || lease->leaving)
			continue;
		move_job(allocator, lease);
		allocator_announce_move(allocator, lease, why);
	}
	allocator_reconcile(allocator);
	return 0;
}
