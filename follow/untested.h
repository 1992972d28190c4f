/*
 * Only code that was tested may see a lowered count. Other code may have sized a buffer by the
 * count, or may wait for that many threads. So its calls into a runtime are watched, and the first
 * one ends that runtime's following for good. Loading it ends nothing.
 */
#pragma once

#include "follow/object.h"

typedef enum Family {
	FAMILY_OPENMP,
	FAMILY_TBB,
	FAMILY_COUNT,
} Family;

typedef struct Guard {
	/* Whether the function belongs to the copy of the runtime that follows. */
	bool (*owns)(const void *function);
	/* Before each such call of that library's. It puts the program's count back. The name
	 * lasts. */
	void (*stop)(const char *library);
} Guard;

/* For every object, in whichever order they and the runtime load. */
void untested_watch(const Object *object);

/* Before a count is lowered: calls `stop` for a library that was loaded unseen, and may call it. */
void untested_look_for_unseen(void);

/* As a runtime starts to follow. Calls `stop` at once if a library has used it already. */
void untested_guard(Family family, const Guard *guard);

/* Whether it is one of those that were tested with that runtime, or --follow is all. */
bool untested_trusts(Family family, const Object *object);
