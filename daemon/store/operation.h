/* The inside of the store: what it holds, and one read or write of the database. */
#pragma once

#include <sys/queue.h>

#include "daemon/base/worker.h"
#include "daemon/store/database.h"
#include "daemon/store/store.h"

typedef struct Operation Operation;

extern const Schema store_schema;

struct Store {
	sd_event *event;
	char *directory;
	char fingerprint[FINGERPRINT_TEXT_MAX];
	Records records;
	Records unsaved; /* what the disk lacks: without a directory, every record */
	Profiles profiles;
	bool unread; /* there was a database, and opening it failed */
	Error problem;
	Error notice;
	Worker *worker;
	LIST_HEAD(, Operation) operations; /* under way */
};

typedef struct OperationKind {
	int patience_ms;   /* for other processes' locks; 0 for a read */
	DatabaseWork work; /* in the thread, with the operation; skipped without a directory */
	void (*apply)(Operation *operation); /* then in the event loop, whatever the result */
	bool for_the_host;                   /* it is wanted even when its caller has gone */
} OperationKind;

/* A user's command waits long for the lock, since the alternative is to fail. */
#define COMMAND_PATIENCE_MS 10000

struct Operation {
	WorkerTask task;
	const OperationKind *kind;
	Store *store;
	LIST_ENTRY(Operation) link;

	Records records;
	RecordFilter filter;
	Profiles profiles;
	uid_t uid;
	char name[PROFILE_NAME_MAX];

	int result;
	size_t count;
	Error error, notice;

	StoreDone done;
	StoreListed listed;
	void *userdata;
};

/* Starts a copy of `draft`, with records and profiles of its own. */
int operation_start(Store *store, const Operation *draft, StoreDone done, void *userdata);

/* These replace the list, and return SQLite's result codes. A NULL `fingerprint` is every one. */
int record_table_load(sqlite3 *db, const char *fingerprint, Records *records);
int profile_table_load(sqlite3 *db, Profiles *profiles);
