/* Times and durations are microseconds throughout. */
#pragma once

#include <stdint.h>
#include <time.h>
#include <unistd.h>

#define USEC_PER_MSEC UINT64_C(1000)
#define USEC_PER_SEC UINT64_C(1000000)

static inline uint64_t clock_usec(clockid_t clock)
{
	struct timespec now = {};

	clock_gettime(clock, &now);
	return now.tv_sec * USEC_PER_SEC + now.tv_nsec / 1000;
}

static inline uint64_t now_usec(void)
{
	return clock_usec(CLOCK_MONOTONIC);
}

/* The CPU time of all of a process's threads, which anyone may read. 0 once it has gone. */
static inline uint64_t process_cpu_usec(pid_t pid)
{
	/* The kernel's number for that clock. clock_getcpuclockid() would cost a second call. */
	return pid > 0 ? clock_usec((clockid_t)(~(unsigned)pid << 3 | 2)) : 0;
}

/* The unit of the times in /proc. */
static inline uint64_t usec_per_tick(void)
{
	return USEC_PER_SEC / sysconf(_SC_CLK_TCK);
}

/* What a counter has gained, as a part of `whole`. */
static inline double counter_share(uint64_t then, uint64_t now, uint64_t whole)
{
	return now > then && whole ? (double)(now - then) / (double)whole : 0;
}
