/* Choosing among candidates by several criteria. */
#pragma once

#include "lib/base.h"

/* Compares two lists of criteria, each of them the lower the better. */
static inline bool ranks_before(const uint64_t *a, const uint64_t *b, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (a[i] != b[i])
			return a[i] < b[i];
	return false;
}

/* True, and kept in `best`, for a new best rank. Start `best` as { UINT64_MAX }. */
#define IMPROVES(best, ...)                                                                        \
	({                                                                                         \
		const uint64_t rank_[ELEMENTSOF(best)] = { __VA_ARGS__ };                          \
		bool better_ = ranks_before(rank_, (best), ELEMENTSOF(best));                      \
		if (better_)                                                                       \
			memcpy((best), rank_, sizeof(best));                                       \
		better_;                                                                           \
	})
