/* What is done to an attached segment page by page. */

#include <inttypes.h>
#include <sys/mman.h>

#include "client/commands/numactl/lists.h"
#include "client/commands/numactl/segment.h"

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

int segment_touch(const Segment *segment, Error *error)
{
	/* Where memory runs out this fails, while a touch would raise SIGBUS. */
	if (madvise(segment->start, segment->length, MADV_POPULATE_WRITE) == 0)
		return 0;
	if (errno == EFAULT || errno == ENOMEM) {
		error_format(error, "cannot allocate every page of the range");
		error_hint(error, "check the room in its file system and on its nodes");
		return -ENOMEM;
	}
	/* Before Linux 5.14. */
	numa_police_memory(segment->start, segment->length);
	return 0;
}

static int unreadable(const Segment *segment, size_t at, int code, Error *error)
{
	return error_set(error, code, "cannot inspect the page at offset %#" PRIx64 ": %s",
			 segment->offset + at, strerror(-code));
}

static void print_range(const Segment *segment, size_t from, size_t to)
{
	printf("%016" PRIx64 "-%016" PRIx64 ": ", segment->offset + from, segment->offset + to);
}

int segment_print_policies(const Segment *segment, Error *error)
{
	for (size_t from = 0, to; from < segment->length; from = to) {
		NodePolicy first, next;
		int r = node_policy_get(segment->start + from, &first);

		if (r < 0)
			return unreadable(segment, from, r, error);
		for (to = from + segment->page_size; to < segment->length; to += segment->page_size)
			if (node_policy_get(segment->start + to, &next) < 0 ||
			    !node_policy_equal(&first, &next))
				break;
		if (first.mode == NODE_POLICY_DEFAULT)
			continue;
		print_range(segment, from, to);
		printf("%s ", node_policy_name(&first));
		list_print("", &first.nodes);
	}
	return 0;
}

int segment_print_nodes(const Segment *segment, Error *error)
{
	for (size_t from = 0, to; from < segment->length; from = to) {
		int node = node_policy_node_at(segment->start + from);

		if (node < 0)
			return unreadable(segment, from, node, error);
		for (to = from + segment->page_size; to < segment->length; to += segment->page_size)
			if (node_policy_node_at(segment->start + to) != node)
				break;
		print_range(segment, from, to);
		printf("%d\n", node);
	}
	return 0;
}

/* `previous` is the node of the page before, or -1. */
static bool node_follows_policy(const NodePolicy *policy, int previous, int node)
{
	int next = id_set_next(&policy->nodes, previous);

	if (policy->mode != NODE_POLICY_INTERLEAVE || previous < 0)
		return id_set_has(&policy->nodes, node);
	return node == (next < 0 ? id_set_first(&policy->nodes) : next);
}

int segment_verify(const Segment *segment, const NodePolicy *policy, Error *error)
{
	int previous = -1;

	for (size_t at = 0; at < segment->length; at += segment->page_size) {
		NodePolicy found;
		int r = node_policy_get(segment->start + at, &found);
		int node = r < 0 ? r : node_policy_node_at(segment->start + at);

		if (node < 0)
			return unreadable(segment, at, node, error);
		if (!node_policy_equal(&found, policy) ||
		    !node_follows_policy(policy, previous, node))
			return error_set(error, -EXDEV,
					 "the page at offset %#" PRIx64
					 " is out of place: it lies on node %d, under policy %s %s",
					 segment->offset + at, node, node_policy_name(&found),
					 ID_SET_TEXT(&found.nodes));
		previous = node;
	}
	return 0;
}
