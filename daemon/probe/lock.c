#include "daemon/probe/lock.h"

#include <sys/file.h>

static void on_listed(const Records *records, void *userdata)
{
	_cleanup_(records_clear) Records own = {};
	Turn *turn = userdata;

	for (size_t i = 0; records && i < records->count; i++)
		if (streq(records->items[i].fingerprint, turn->manager->topology->fingerprint))
			(void)records_append(&own, &records->items[i]);
	if (own.count > 0)
		(void)store_add_records(turn->manager->store, &own, NULL, NULL);
	turn->catching_up = false;
}

bool turn_take(Turn *turn, Manager *manager)
{
	const char *path = manager->options.embedded ? manager->options.lease_directory : NULL;

	if (!path || turn->held)
		return !turn->catching_up;
	turn->manager = manager;
	turn->folder = turn->folder ?: opendir(path);
	turn->held = !turn->folder || flock(dirfd(turn->folder), LOCK_EX | LOCK_NB) == 0 ||
		     errno != EWOULDBLOCK;
	turn->was_refused |= !turn->held;
	if (turn->held && turn->was_refused)
		turn->catching_up = store_list_records(manager->store, on_listed, turn) >= 0;
	return turn->held && !turn->catching_up;
}

void turn_end(Turn *turn)
{
	if (turn->catching_up)
		store_cancel(turn->manager->store, turn);
	closedirp(&turn->folder);
	*turn = (Turn){};
}
