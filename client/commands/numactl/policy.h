/*
 * Memory policies, through the system calls: libnuma's wrappers report no failure to their caller,
 * and older ones lack some modes.
 */
#pragma once

#include "lib/error.h"
#include "lib/id-set.h"

/* The kernel's numbers, which its headers may be too old to have. */
typedef enum NodePolicyMode {
	NODE_POLICY_DEFAULT,
	NODE_POLICY_PREFERRED,
	NODE_POLICY_BIND,
	NODE_POLICY_INTERLEAVE,
	NODE_POLICY_LOCAL,
	NODE_POLICY_PREFERRED_MANY,
	NODE_POLICY_WEIGHTED_INTERLEAVE,
} NodePolicyMode;

typedef struct NodePolicy {
	NodePolicyMode mode;
	bool balancing;
	IdSet nodes;
} NodePolicy;

const char *node_policy_name(const NodePolicy *policy);
bool node_policy_equal(const NodePolicy *a, const NodePolicy *b);

/* The policy at an address, or with NULL the calling thread's. */
int node_policy_get(void *address, NodePolicy *ret_policy);

/* The node of the page at an address, which this faults in. NULL: the next to interleave. */
int node_policy_node_at(void *address);

int node_policy_set(const NodePolicy *policy, Error *error);

/* With `strict`, a page that is mapped and lies elsewhere is an error. */
int node_policy_set_range(const NodePolicy *policy, void *start, size_t length, bool strict,
			  Error *error);
