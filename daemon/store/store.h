/* What is durable. Reads come from memory, and writes never block the event loop. */
#pragma once

#include <systemd/sd-event.h>

#include "daemon/store/record.h"

typedef struct Store Store;

/*
 * Fails only for lack of memory: without a usable database, or with `directory` NULL, the store
 * lives in memory. Opening a store that does not exist yet creates nothing.
 */
int store_open(sd_event *event, const char *directory, const char *fingerprint, Store **ret_store);

/* Finishes the writes that are under way. */
void store_free(Store *store);

/* What the user should know about the database, in one sentence; NULL when all is well. */
const char *store_problem(const Store *store);

/* The records of this host's fingerprint. Valid until the event loop runs again. */
const Records *store_records(Store *store);

/* Called from the event loop once a write is on the disk, or has failed. */
typedef void (*StoreDone)(int result, const Error *error, void *userdata);

/* store_records() has them at once. `done` may be NULL. */
int store_add_records(Store *store, const Records *records, StoreDone done, void *userdata);
