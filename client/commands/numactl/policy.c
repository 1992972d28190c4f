#include "client/commands/numactl/policy.h"

#include <numaif.h>

#include "client/commands/numactl/lists.h"

#define FLAG_BALANCING (1 << 13)
#define MODE_BITS 0xff

static const struct {
	const char *name;
	const char *since; /* the first Linux that has it, where that is recent */
} modes[] = {
	[NODE_POLICY_DEFAULT] = { "default" },
	[NODE_POLICY_PREFERRED] = { "preferred" },
	[NODE_POLICY_BIND] = { "bind" },
	[NODE_POLICY_INTERLEAVE] = { "interleave" },
	[NODE_POLICY_LOCAL] = { "local" },
	[NODE_POLICY_PREFERRED_MANY] = { "preferred-many", "5.15" },
	[NODE_POLICY_WEIGHTED_INTERLEAVE] = { "weighted-interleave", "6.9" },
};

const char *node_policy_name(const NodePolicy *policy)
{
	return policy->mode < ELEMENTSOF(modes) ? modes[policy->mode].name : "unknown";
}

bool node_policy_equal(const NodePolicy *a, const NodePolicy *b)
{
	return a->mode == b->mode && id_set_equal(&a->nodes, &b->nodes);
}

int node_policy_get(void *address, NodePolicy *ret_policy)
{
	IdSet nodes = {};
	int mode;

	if (get_mempolicy(&mode, nodes.words, ID_SET_SIZE, address, address ? MPOL_F_ADDR : 0) < 0)
		return -errno;
	*ret_policy = (NodePolicy){ mode & MODE_BITS, mode & FLAG_BALANCING, nodes };
	return 0;
}

int node_policy_node_at(void *address)
{
	int node;

	if (get_mempolicy(&node, NULL, 0, address, MPOL_F_NODE | (address ? MPOL_F_ADDR : 0)) < 0)
		return -errno;
	return node;
}

/* The kernel says EINVAL both of nodes that it cannot use and of a mode that it does not know. */
static int explain(const NodePolicy *policy, int code, Error *error)
{
	const char *name = node_policy_name(policy);
	const char *since = policy->balancing ? "5.12" : modes[policy->mode].since;
	IdSet allowed = list_from_bitmask(numa_all_nodes_ptr);

	error_format(error, "cannot set the %s policy: %s", name, strerror(-code));
	if (code == -EINVAL && policy->mode != NODE_POLICY_LOCAL &&
	    !id_set_overlaps(&policy->nodes, &allowed)) {
		error_format(error, "cannot set the %s policy: its list has no usable node", name);
		error_hint(error, "this process may take memory from nodes %s",
			   ID_SET_TEXT(&allowed));
	} else if (code == -EINVAL && since) {
		error_format(error, "this kernel does not have --%s",
			     policy->balancing ? "balancing" : name);
		error_hint(error, "it needs Linux %s or later", since);
	} else if (code == -EIO) {
		error_format(error, "pages in the range already lie outside the %s policy", name);
		error_hint(error, "without --strict they stay, and new pages follow the policy");
	} else if (code == -EPERM) {
		error_hint(error, "a container's seccomp profile may ask for CAP_SYS_NICE");
	} else if (code == -ENOSYS) {
		error_hint(error, "this kernel was built without NUMA");
	}
	return code;
}

int node_policy_set(const NodePolicy *policy, Error *error)
{
	int mode = policy->mode | (policy->balancing ? FLAG_BALANCING : 0);

	/* numactl's way to drop an inherited policy. */
	if (policy->mode == NODE_POLICY_INTERLEAVE && id_set_is_empty(&policy->nodes))
		mode = NODE_POLICY_DEFAULT;
	if (set_mempolicy(mode, policy->nodes.words, ID_SET_SIZE) < 0)
		return explain(policy, -errno, error);
	return 0;
}

int node_policy_set_range(const NodePolicy *policy, void *start, size_t length, bool strict,
			  Error *error)
{
	if (mbind(start, length, policy->mode, policy->nodes.words, ID_SET_SIZE,
		  strict ? MPOL_MF_STRICT : 0) < 0)
		return explain(policy, -errno, error);
	return 0;
}
