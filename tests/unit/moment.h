/* What a job of a scene finds on the board. */
#pragma once

#include "follow/moment.h"
#include "tests/unit/sharing.h"

/* `working` has a 1 for each lease that claims its cores. */
static inline Moment moment(Scene *scene, size_t index, const char *working)
{
	static Roster roster;
	Claims claims = { .incomplete = streq(working, "?") };

	for (size_t i = 0; working[i]; i++)
		if (working[i] == '1')
			claims.seats[claims.count++] = lease_seat(scene->leases.items[i]);
	scene_reconcile_onto(scene, &roster);
	roster_narrow(&roster, lease_seat(scene->leases.items[index]));
	return roster.count ? moment_of(&roster, &claims) : (Moment){ .spinning = SPINNING_FREE };
}
