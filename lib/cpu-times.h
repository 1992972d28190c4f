/* How each CPU has spent its time since boot, from /proc/stat. */
#pragma once

#include "lib/id-set.h"

/* In ticks. `all` is `busy` and the idle time. Neither has `stolen`. */
typedef struct CpuTimes {
	int cpu;        /* below ID_SET_SIZE */
	uint64_t tasks; /* the part of `busy` that is not interrupts */
	uint64_t niced; /* the part of that with a nice value above 0 */
	uint64_t busy, all, stolen;
} CpuTimes;

int cpu_times_read(char **ret_text);

/* Moves `cursor` through that text, one CPU at a time. Returns false after the last. */
bool cpu_times_next(char **cursor, CpuTimes *ret_times);
