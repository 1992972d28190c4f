/* What is durable. Reads come from memory, and writes never block the event loop. */
#pragma once

#include <systemd/sd-event.h>

#include "daemon/model/profile.h"
#include "daemon/model/record.h"

typedef struct Store Store;

/*
 * Fails only for lack of memory: without a usable database, or with `directory` NULL, the store
 * lives in memory. Opening a store that does not exist yet creates nothing.
 */
int store_open(sd_event *event, const char *directory, const char *fingerprint, Store **ret_store);

/* Finishes the writes that are under way, without calling back. */
void store_free(Store *store);
DEFINE_CLEANUP(Store *, store_free)

/* What the user should know about the database, in one sentence; NULL when all is well. */
const char *store_problem(const Store *store);

/* The part of that which tells of a damaged or lost file, or NULL. */
const char *store_notice(const Store *store);

/*
 * For a store with a directory that lives long: it checks the file whenever that has changed, and
 * as it is freed, so that a damaged or deleted one is written anew while the memory still has its
 * contents.
 */
int store_watch(Store *store);

/* Whether there is a database that could not be read, so that an empty list would be a lie. */
bool store_is_unreadable(const Store *store);

/* The records of this host's fingerprint. Valid until the event loop runs again. */
const Records *store_records(Store *store);
/* One of them, for another thread. Returns false past the last. */
bool store_copy_record(Store *store, size_t index, Record *ret_record);

/*
 * Called from the event loop once a write is on the disk, or has failed. `result` is how many
 * things it wrote or deleted, or a negative errno.
 */
typedef void (*StoreDone)(int result, const Error *error, void *userdata);

/*
 * store_records() has them at once. If they cannot be written, they are tried again with the next
 * ones. `done` may be NULL.
 */
int store_add_records(Store *store, const Records *records, StoreDone done, void *userdata);

/* These change the disk and the memory together, or neither. An import takes `records` over. */
int store_import_records(Store *store, Records *records, StoreDone done, void *userdata);
int store_forget_records(Store *store, const RecordFilter *filter, StoreDone done, void *userdata);

/* Adds to store_records() what other processes have written. */
int store_refresh_records(Store *store, StoreDone done, void *userdata);

/* A look at the records of every fingerprint, which only the disk holds. */
typedef struct RecordListing RecordListing;
struct RecordListing {
	RecordFilter filter;
	void (*digest)(RecordListing *listing, const Records *matches); /* in the store's thread */
	void (*destroy)(RecordListing *listing);

	size_t unused;     /* records of other fingerprints, whether they match or not */
	size_t unreadable; /* rows that hold no record */
};

/*
 * Takes `listing` over, also on failure, and keeps it until `done` has returned. That gets an error
 * only when the disk cannot be read and the memory has no record either.
 */
int store_list_records(Store *store, RecordListing *listing, StoreDone done, void *userdata);

/* Every user's. Valid until the event loop runs again. */
const Profiles *store_profiles(Store *store);

/* With those that are still being written. */
size_t store_count_profiles(const Store *store, uid_t uid);

/* These change the disk and the memory together, or neither. An empty `name` is every one. */
int store_save_profiles(Store *store, const Profiles *profiles, StoreDone done, void *userdata);
int store_forget_profiles(Store *store, uid_t uid, const char *name, StoreDone done,
			  void *userdata);

/* Nothing calls back with `userdata` any more. What a command began may then be left undone. */
void store_cancel(Store *store, const void *userdata);
