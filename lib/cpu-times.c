#include "lib/cpu-times.h"

#include "lib/file.h"

#define STAT_SIZE_MAX (16 << 20)

enum {
	USER,
	NICE,
	SYSTEM,
	IDLE,
	IO_WAIT,
	IRQ,
	SOFT_IRQ,
	STEAL,
	COLUMN_COUNT
};

int cpu_times_read(char **ret_text)
{
	return file_read(AT_FDCWD, "/proc/stat", STAT_SIZE_MAX, ret_text, NULL);
}

bool cpu_times_next(char **cursor, CpuTimes *ret_times)
{
	/* The newline passes over the first line, which is the sum of all CPUs. */
	for (char *line; (line = strstr(*cursor, "\ncpu"));) {
		unsigned long cpu = strtoul(line + strlen("\ncpu"), cursor, 10);
		uint64_t ticks[COLUMN_COUNT], tasks, busy;

		if (cpu >= ID_SET_SIZE)
			continue;
		for (size_t i = 0; i < COLUMN_COUNT; i++)
			ticks[i] = strtoull(*cursor, cursor, 10);
		tasks = ticks[USER] + ticks[NICE] + ticks[SYSTEM];
		busy = tasks + ticks[IRQ] + ticks[SOFT_IRQ];
		*ret_times = (CpuTimes){
			.cpu = (int)cpu,
			.tasks = tasks,
			.niced = ticks[NICE],
			.busy = busy,
			.all = busy + ticks[IDLE] + ticks[IO_WAIT],
			.stolen = ticks[STEAL],
		};
		return true;
	}
	return false;
}
