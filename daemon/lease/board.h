/* The board's file in the lease folder: see lib/board.h. */
#pragma once

#include "lib/board.h"

/* Returns a descriptor, or an errno. */
int board_open(int folder, int flags);

/* In place, since jobs hold it open and containers have it mounted. Sorts the seats. */
int board_write(int folder, Seat *seats, size_t count);
