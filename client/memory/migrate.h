/* Has a job's pages follow its threads. */
#pragma once

#include "lib/json.h"
#include "lib/proc.h"

typedef enum MigrateMode {
	MIGRATE_NONE,
	MIGRATE_OWN,
	MIGRATE_SHARED_TOO,
} MigrateMode;

/* Bytes that were on other nodes. */
typedef struct Migration {
	uint64_t moved, shared, left;
} Migration;

/* Parameter "resident" of Repin: the processes' private bytes on each node. */
json_t *migrate_measure(const PidList *job);

/* For the reply of Repin. It shows its progress, and warns of what goes wrong. */
Migration migrate_job(const json_t *reply, MigrateMode mode);
