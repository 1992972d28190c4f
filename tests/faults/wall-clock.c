/*
 * Preloaded, it moves one process's wall clock by the seconds that the link $WALL_CLOCK_LINK points
 * to. libfaketime would also move sd-event's monotonic timers, as no real jump does.
 */
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
	const char *link = getenv("WALL_CLOCK_LINK");
	int r = (int)syscall(SYS_clock_gettime, clock_id, tp);
	char seconds[32] = "";

	if (r == 0 && link && (clock_id == CLOCK_REALTIME || clock_id == CLOCK_REALTIME_COARSE) &&
	    readlink(link, seconds, sizeof(seconds) - 1) > 0)
		tp->tv_sec += strtol(seconds, NULL, 10);
	return r;
}
