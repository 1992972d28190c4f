/* Totals by name and user, for counters that outlast a job. */
#pragma once

#include "daemon/history/totals.h"
#include "daemon/model/lease.h"

#define SERIES_MAX 256

typedef struct Series {
	char name[LEASE_NAME_MAX];
	uid_t uid;
	Totals totals;
	uint64_t used_at;
} Series;

/* Zeroed, it is empty. */
typedef struct SeriesTable {
	Series items[SERIES_MAX];
	size_t count;
} SeriesTable;

/*
 * If the table is full, a new name replaces the series that has been unused longest. If every
 * series is in use, the new name is not counted.
 */
void series_add(SeriesTable *table, const Lease *lease, const Totals *gained, uint64_t now);

/* Those of one user, or of `all`. */
json_t *series_to_json(const SeriesTable *table, uid_t uid, bool all);
