/* The planner's decisions in words. */
#pragma once

#include "daemon/plan/board.h"

/* Writes the reason and the notes of a finished plan. */
void explain_plan(const Board *board, Plan *plan);

/*
 * Say why `instances` of `cores` each, spare ones included, failed with `code` on a board that
 * nothing has been placed on. They return -ERANGE and -EBUSY.
 */
int explain_never(const Board *idle, int code, unsigned instances, unsigned cores, Error *error);
int explain_no_room(const Board *board, int code, unsigned instances, unsigned cores, Error *error);
