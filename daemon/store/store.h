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

/* Whether there is a database that could not be read, so that an empty list would be a lie. */
bool store_is_unreadable(const Store *store);

/* The records of this host's fingerprint. Valid until the event loop runs again. */
const Records *store_records(Store *store);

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

/* These change the disk and the memory together, or neither. */
int store_import_records(Store *store, const Records *records, StoreDone done, void *userdata);
int store_forget_records(Store *store, const RecordFilter *filter, StoreDone done, void *userdata);

/*
 * The records of every fingerprint, which only the disk holds. NULL when it cannot be read and the
 * memory has none either: store_problem() says why.
 */
typedef void (*StoreListed)(const Records *records, void *userdata);
int store_list_records(Store *store, StoreListed listed, void *userdata);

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
