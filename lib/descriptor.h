/* Moves numapin's descriptors in a job to high numbers that the program will not use. */
#pragma once

#include <sys/resource.h>

#include "lib/base.h"

/* Programs count on their next low number, and scripts choose round ones, such as 9 and 200. */
#define DESCRIPTOR_ASIDE 937

/* `command` is F_DUPFD or F_DUPFD_CLOEXEC. Returns -1 where no high number is free. */
static inline int descriptor_copy_aside(int fd, int command)
{
	struct rlimit limit = { RLIM_INFINITY };

	(void)getrlimit(RLIMIT_NOFILE, &limit);
	return fcntl(fd, command, (int)MIN(limit.rlim_cur - limit.rlim_cur / 12, DESCRIPTOR_ASIDE));
}
