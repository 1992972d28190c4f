/*
 * Leases on the disk, never synced: ID.json describes one, and whoever holds a shared lock on
 * ID.hold keeps it alive. NAME.page is its page. Each boot has a folder of its own, so none
 * outlives its host's boot.
 */
#pragma once

#include "daemon/model/lease.h"

/* Creates what is missing, and refuses a folder that another user owns or can write to. */
int folder_open(const char *base, Error *error);

/* Waits a bounded time for the other embedded daemons. */
int folder_lock(int folder, Error *error);
void folder_unlock(int folder);

/* Appends every lease, oldest first. A file that cannot be read is set aside, and its page ended.
 */
int folder_read(int folder, const Topology *topology, Leases *leases);

int folder_write(int folder, const Lease *lease);
void folder_remove(int folder, const Lease *lease);

/* These return -ENOENT for a lease without a page. */
int folder_open_page(int folder, const Lease *lease, int flags);
int folder_page_path(int folder, const Lease *lease, char path[static PATH_MAX]);
/* Adds the count of moves and the checksum. */
int folder_write_page(int folder, const Lease *lease, const Page *page);

/* Until the batch is ended, folder_read() deletes the leases that were created at this time. */
void folder_begin_batch(int folder, uint64_t created);
void folder_end_batch(int folder);

/* A pause is a file, and so ends with the boot. */
bool folder_is_paused(int folder);
int folder_set_paused(int folder, bool paused);

int folder_hold(int folder, const char *id);
bool folder_is_held(int folder, const char *id);
