/* Moves chosen pages of one process, with the caller's own rights. */
#pragma once

#include "lib/id-set.h"

/* A whole number of huge pages: the kernel moves each of those as one. */
#define BATCH_PAGES 4096

typedef struct PageBatch {
	void *addresses[BATCH_PAGES];
	int nodes[BATCH_PAGES]; /* where each is */
	size_t count;
} PageBatch;

/* Locates the pages, and drops those that are on `nodes`, or nowhere. `pid` 0 is the caller. */
int batch_keep_away(pid_t pid, PageBatch *batch, const IdSet *nodes);

/*
 * Spreads the pages over `nodes`, reads back where they are, and keeps those that did not move.
 * Pages that another process maps move only with `shared_too`. Returns -ENOMEM when a node is full.
 */
int batch_move(pid_t pid, PageBatch *batch, const IdSet *nodes, bool shared_too);

/* Whether the kernel lets the caller use `shared_too`, which takes CAP_SYS_NICE. */
bool may_move_shared_pages(void);
