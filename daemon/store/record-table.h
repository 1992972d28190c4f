/* Records in SQL. These return SQLite's result codes. */
#pragma once

#include "daemon/model/record.h"
#include "daemon/store/database.h"

/* Replaces `records` with those of `fingerprint`, or with all of them where that is NULL. */
int record_table_load(sqlite3 *db, const char *fingerprint, Records *records);

/* By the rule of records_put(). `ret_count` gets how many were taken. */
int record_table_save(sqlite3 *db, const Records *records, size_t *ret_count);

int record_table_delete(sqlite3 *db, const RecordFilter *filter, size_t *ret_count);
