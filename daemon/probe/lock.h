/*
 * One user's embedded daemons take turns to probe: two probes at once would disturb each other, and
 * the first may measure all that both need. It is always the service's turn.
 */
#pragma once

#include "daemon/manager.h"

/* Zeroed, it is not taken. */
typedef struct Turn {
	Manager *manager;
	DIR *folder; /* that is locked */
	bool held, was_refused, catching_up;
} Turn;

/* Never blocks: ask again until it returns true. By then the store has what the others measured. */
bool turn_take(Turn *turn, Manager *manager);
void turn_end(Turn *turn);
