#include "client/memory/policy.h"

#include <numaif.h>
#include <sys/syscall.h>

#include "client/output/output.h"
#include "lib/parse.h"
#include "lib/request.h"

#ifndef MPOL_PREFERRED_MANY
#define MPOL_PREFERRED_MANY 5
#endif

/* Not through libnuma, whose constructor would slow each start of a container. */
static int set_mode(int mode, const IdSet *nodes)
{
	/* The kernel reads no more than a page of the mask, and one bit less than it is told. */
	const unsigned long size = ID_SET_SIZE;

	return syscall(SYS_set_mempolicy, mode, nodes->words, size) < 0 ? -errno : 0;
}

static int set_policy(MemPolicy policy, const IdSet *nodes)
{
	if (policy == MEM_POLICY_BIND)
		return set_mode(MPOL_BIND, nodes);
	if (policy == MEM_POLICY_INTERLEAVE)
		return set_mode(MPOL_INTERLEAVE, nodes);
	if (policy != MEM_POLICY_PREFERRED)
		return set_mode(MPOL_LOCAL, &(IdSet){});
	if (id_set_count(nodes) > 1 && set_mode(MPOL_PREFERRED_MANY, nodes) >= 0)
		return 0;
	return set_mode(MPOL_PREFERRED, nodes);
}

int memory_policy_enter(const json_t *placement, Error *error)
{
	const char *name = json_get_string(placement, "mem_policy");
	int policy = parse_word(name, mem_policy_names, MEM_POLICY_COUNT);
	IdSet nodes = json_get_id_set(placement, "mems");
	int r = set_policy(MAX(policy, 0), &nodes);

	/* A kernel without NUMA has one node, so any policy holds. */
	if (r >= 0 || (r == -ENOSYS && access("/sys/devices/system/node", F_OK) < 0))
		return 0;
	if (policy != MEM_POLICY_BIND) {
		warning("cannot set the memory policy (%s), so only the CPUs are pinned%s",
			strerror(-r),
			r == -EPERM ? "; in a container, CAP_SYS_NICE allows it" : "");
		return 0;
	}
	error_format(error, "cannot bind memory to node %.200s: %s", ID_SET_TEXT(&nodes),
		     strerror(-r));
	error_hint(error, "%sleave out --mem-policy bind",
		   r == -EPERM ? "give the container CAP_SYS_NICE, or " : "");
	return -EIO;
}
