/* refuse-mempolicy COMMAND...: answers the memory-policy calls with EPERM, as containers do. */
#include <errno.h>
#include <seccomp.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	static const int calls[] = { SCMP_SYS(set_mempolicy), SCMP_SYS(get_mempolicy),
				     SCMP_SYS(mbind), SCMP_SYS(migrate_pages),
				     SCMP_SYS(move_pages) };
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);

	for (size_t i = 0; filter && i < sizeof(calls) / sizeof(calls[0]); i++)
		seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), calls[i], 0);
	if (argc > 1 && filter && seccomp_load(filter) == 0)
		execvp(argv[1], argv + 1);
	perror("refuse-mempolicy");
	return 1;
}
