/* The service's memory of its jobs: it books their totals, and has a thread write them each minute.
 */
#pragma once

#include "daemon/base/worker.h"
#include "daemon/history/account.h"
#include "daemon/history/archive.h"
#include "daemon/history/series.h"
#include "daemon/lease/table.h"

/* Zeroed, and given its first five members, it is ready for history_start(). */
typedef struct History {
	sd_event *event;
	const Config *config;
	const Topology *topology;
	LeaseTable *table;
	Database archive; /* the worker's */

	uint64_t started_at; /* CLOCK_BOOTTIME */
	void *books;         /* of tsearch(), one for each running job */
	Batch pending;
	SeriesTable series;
	Worker *worker;
	sd_event_source *timer;
	bool is_writing, has_failed;
} History;

int history_start(History *history);
/* Writes the remaining totals. Call it before the lease table is freed. */
void history_stop(History *history);

/* Once a second for each running job, and once as it ends. They take the meter's unbooked time. */
void history_look(History *history, const Lease *lease, Meter *meter);
void history_end(History *history, const Lease *lease, Meter *meter);

/* Queues a write of the pending totals and then `task`, so that `task` can read them. */
int history_submit(History *history, WorkerTask *task);

/* CLOCK_REALTIME. */
uint64_t lease_started(const Lease *lease);
