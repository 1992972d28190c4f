#include "client/memory/pages.h"

#include <numaif.h>

#define HUGE_PAGE_SHIFT 21

int batch_keep_away(pid_t pid, PageBatch *batch, const IdSet *nodes)
{
	size_t kept = 0;

	if (batch->count &&
	    move_pages(pid, batch->count, batch->addresses, NULL, batch->nodes, 0) < 0)
		return -errno;
	for (size_t i = 0; i < batch->count; i++)
		if (batch->nodes[i] >= 0 && !id_set_has(nodes, batch->nodes[i])) {
			batch->addresses[kept] = batch->addresses[i];
			batch->nodes[kept++] = batch->nodes[i];
		}
	batch->count = kept;
	return 0;
}

int batch_move(pid_t pid, PageBatch *batch, const IdSet *nodes, bool shared_too)
{
	int targets[BATCH_PAGES], choices[ID_SET_SIZE], r = 0;
	size_t count = 0;

	ID_SET_FOREACH(node, nodes)
		choices[count++] = node;
	if (batch->count == 0 || count == 0)
		return 0;
	for (size_t i = 0; i < batch->count; i++)
		targets[i] = choices[((uintptr_t)batch->addresses[i] >> HUGE_PAGE_SHIFT) % count];
	/* move_pages() leaves the statuses incomplete after a failure, and for huge pages. */
	if (move_pages(pid, batch->count, batch->addresses, targets, batch->nodes,
		       shared_too ? MPOL_MF_MOVE_ALL : MPOL_MF_MOVE) < 0)
		r = -errno;
	if (batch_keep_away(pid, batch, nodes) < 0)
		return r ?: -ESRCH;
	return r;
}

bool may_move_shared_pages(void)
{
	return move_pages(0, 0, NULL, NULL, NULL, MPOL_MF_MOVE_ALL) == 0;
}
