/* The measurements that a caller sends, in one call or in many. */
#pragma once

#include "daemon/model/record.h"

/* Each connection has one. Zeroed, it is empty. */
typedef struct StagedRecords {
	Records records;
	size_t entries;  /* that were sent, with those that repeat another */
	json_t *unknown; /* see interface_collect_unknown() */
	bool taken;      /* the call under way ends them, and its reply notes the unknown fields */
} StagedRecords;

/* A failure discards what was staged before. */
int staged_records_add(StagedRecords *staged, const Topology *topology, const json_t *list,
		       Error *error);

/* Adds the last part, and hands them all over. */
int staged_records_take(StagedRecords *staged, const Topology *topology, const json_t *list,
			Records *ret_records, Error *error);

void staged_records_clear(StagedRecords *staged);
