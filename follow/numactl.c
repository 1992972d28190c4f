/* libnuma refuses CPUs outside the caller's mask, though an elastic job may bind itself to them. */
#include "follow/hooks.h"
#include "follow/lease.h"

static void *(*parse_within_mask)(const char *list), *(*parse_within_host)(const char *list);

/* Words such as "all" and "+0-3" go by the mask. */
static void *parse_cpus(const char *list)
{
	return *list >= '0' && *list <= '9' ? parse_within_host(list) : parse_within_mask(list);
}

void numactl_hook(const Object *object)
{
	Page page;

	if (!streq(program_invocation_short_name, "numactl") || !lease_attach() ||
	    !lease_read(&page) || page.firm)
		return;
	parse_within_mask = object_import(object, "numa_parse_cpustring");
	parse_within_host = object_import(object, "numa_parse_cpustring_all");
	if (parse_within_mask && parse_within_host)
		(void)object_redirect(object, "numa_parse_cpustring", parse_cpus);
}
