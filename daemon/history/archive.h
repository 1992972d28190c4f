/*
 * history.db: a row for each job, and one for each minute in which it worked. These functions block
 * on disk I/O.
 */
#pragma once

#include "daemon/history/totals.h"
#include "daemon/model/lease.h"
#include "daemon/store/database.h"

#define ARCHIVE_JOBS_MAX 10000
#define ARCHIVE_POINTS_MAX 1000

/* Times are CLOCK_REALTIME. */
typedef struct Entry {
	char lease[LEASE_ID_MAX], name[LEASE_NAME_MAX];
	uid_t uid;
	uint64_t started, seen;
	Totals gained; /* since its last entry, all in the minute of `seen` */
} Entry;

typedef struct Batch {
	Entry *entries;
	size_t count;
	uint64_t oldest; /* data from before this time is deleted */
	uint64_t bytes_max;
} Batch;

typedef struct Inquiry {
	char name[LEASE_NAME_MAX]; /* empty for all jobs, and then there is no timeline */
	uid_t uid;
	bool all_users;
	uint64_t since;
	unsigned points;
	json_t *running; /* an object with the ids of the leases that have not ended */

	/* The answer. */
	json_t *jobs; /* the latest to be seen come first */
	json_t *timeline;
	bool is_cut; /* at ARCHIVE_JOBS_MAX */
} Inquiry;

Database archive_in(const char *directory);

/* Adds the entries, and deletes what is too old or does not fit. */
int archive_write(Database *archive, const Batch *batch, Error *error);
int archive_read(Database *archive, Inquiry *inquiry, Error *error);
