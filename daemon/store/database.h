/* The SQLite file: its version, its transactions, and what to do when it is damaged. */
#pragma once

#include <sqlite3.h>

#include "lib/error.h"

#define DATABASE_NAME "numapin.db"

/* Step N is the SQL that takes version N to N + 1. A step that has been released never changes. */
typedef struct Schema {
	const char *const *steps;
	int version;
	int readable_from; /* the oldest version readable without migration; 0: only the latest */
} Schema;

/* Runs in a transaction, and returns an SQLite result code. It may be run again from scratch. */
typedef int (*DatabaseWork)(sqlite3 *db, void *userdata);

typedef struct Database {
	const char *directory;
	const Schema *schema;
	DatabaseWork refill; /* where set, it comes before the first write to a new file */
	const char *name;    /* of the file; NULL for DATABASE_NAME */
	bool refilled;
	Error notice; /* set when a damaged file was put aside, or an emptied one found */
} Database;

/*
 * Both return -EPROTO for a newer schema, and leave that file as it is.
 *
 * A read waits only a moment for a writer. It creates nothing: where there is no data it returns 0,
 * and otherwise 1. A write is all or nothing, and waits up to `patience_ms` for others.
 */
int database_read(Database *database, DatabaseWork work, void *userdata, Error *error);
int database_write(Database *database, int patience_ms, DatabaseWork work, void *userdata,
		   Error *error);

DEFINE_CLEANUP(sqlite3_stmt *, sqlite3_finalize)

/* Runs a statement that returns no rows, and makes it ready for new values. */
static inline int statement_run(sqlite3_stmt *statement)
{
	(void)sqlite3_step(statement);
	return sqlite3_reset(statement);
}

static inline const char *column_text(sqlite3_stmt *statement, int column)
{
	return (const char *)sqlite3_column_text(statement, column) ?: "";
}
