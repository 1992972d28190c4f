/* No launcher runs inside a managed unit, so its first process places itself. */
#include <linux/mempolicy.h>
#include <sys/syscall.h>

#include "follow/hooks.h"
#include "follow/lease.h"
#include "lib/runtime.h"
#include "lib/unit.h"

void unit_place(void)
{
	char *value = secure_getenv(UNIT_PLACE_VARIABLE);
	unsigned mode = value ? count_in_text(value) : 0;
	IdSet nodes;
	Page page;

	if (!value || !value[0] || value[0] == UNIT_PLACED)
		return;
	value[0] = UNIT_PLACED;
	if (!lease_attach() || !lease_read(&page))
		return;
	(void)syscall(SYS_sched_setaffinity, 0, sizeof(page.cpus), &page.cpus);
	if (mode != MPOL_DEFAULT && id_set_parse(getenv("NUMAPIN_MEMS") ?: "", &nodes) == 0)
		(void)syscall(SYS_set_mempolicy, mode, nodes.words, (unsigned long)ID_SET_SIZE);
}
