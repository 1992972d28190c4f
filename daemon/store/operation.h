/* The inside of the store: what it holds, and one read or write of the database. */
#pragma once

#include <pthread.h>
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
	pthread_mutex_t mutex; /* held to change these two, and by other threads to read them */
	Records records;
	Records unsaved; /* what the disk lacks: without a directory, every record */
	Profiles profiles;
	bool unread;  /* there was a database, and opening it failed */
	bool on_disk; /* the database has been read or written */
	Error problem;
	Error notice;
	Worker *worker;
	/* Only the first is under way, so its thread sees in memory all that came before it. */
	TAILQ_HEAD(, Operation) operations;
	sd_event_source *merge_timer, *check_timer;
	struct stat checked; /* the file, when it was last found sound */
};

typedef struct OperationKind {
	int patience_ms;   /* for other processes' locks; 0 for a read */
	DatabaseWork work; /* in the thread, with the operation; skipped without a directory */
	void (*apply)(Operation *operation); /* then in the event loop, whatever the result */
	void (*run)(Operation *operation);   /* in the thread, in place of operation_transact() */
	bool merges;                         /* on success, its records join the store's */
	bool for_the_host;                   /* it is wanted even when its caller has gone */
	bool quiet;                          /* a read that fails is no problem to tell of */
} OperationKind;

/* A user's command waits long for the lock, since the alternative is to fail. */
#define COMMAND_PATIENCE_MS 10000

struct Operation {
	WorkerTask task;
	const OperationKind *kind;
	Store *store;
	TAILQ_ENTRY(Operation) link;
	bool may_refill;

	Records records;
	RecordFilter filter;
	RecordListing *listing;
	Profiles profiles;
	uid_t uid;
	char name[PROFILE_NAME_MAX];

	int result;
	size_t count, merged;
	bool wrote; /* or tried to */
	Error error, notice;

	StoreDone done;
	void *userdata;
};

/* Queues a copy of `draft`, which takes over its records, profiles and listing, also on failure. */
int operation_start(Store *store, Operation *draft, StoreDone done, void *userdata);

/* Does the kind's work. A file that is damaged or gone is first written anew from memory. */
void operation_transact(Operation *operation);

/* Finishes the writes that are queued, without calling back. */
void operations_drain(Store *store);

/* Queues a check of the file, which is written anew where it is damaged or gone. */
void store_check(Store *store);

/* Puts some more of the operation's records into the store's. Returns whether any are left. */
bool records_merge_slice(Operation *operation);

/*
 * These return SQLite's result codes, and a load replaces the list. A NULL `fingerprint` is every
 * one, and `ret_unreadable` may be NULL.
 */
int record_table_load(sqlite3 *db, const char *fingerprint, Records *records,
		      size_t *ret_unreadable);
int record_table_save(sqlite3 *db, const Records *records, size_t *ret_count);
int record_table_forget(sqlite3 *db, const RecordFilter *filter, size_t *ret_count);
int record_table_refill(sqlite3 *db, Store *store);
int profile_table_load(sqlite3 *db, Profiles *profiles);
int profile_table_save(sqlite3 *db, const Profiles *profiles);
