#include "lib/report.h"

#include "lib/clock.h"

/* Each lock of the job's makes every query slower. */
#define READ_TIME (2 * USEC_PER_MSEC)
#define THREADS_MAX 4095

/* From the lowest bit of the offset. That one stays 0, or the kernel would merge two reports. */
enum {
	SHIFT_GROWS = 1,
	SHIFT_HOOKS = 2,
	SHIFT_THREADS = 10,
	SHIFT_SECOND = 22,
	SHIFT_PID = 38,
};

#define PID_LIMIT (1 << 23)

const char *const hook_names[] = { "ggml", "PyTorch", "oneTBB", "OpenVINO", "ONNX Runtime" };

uint16_t report_second(void)
{
	return (uint16_t)(clock_usec(CLOCK_MONOTONIC_COARSE) / USEC_PER_SEC);
}

static int lock_range(int page, int command, struct flock *range)
{
	return fcntl(page, command, range) < 0 ? -errno : 0;
}

int report_publish(int page, const Report *report)
{
	static int64_t former;
	int64_t offset = (int64_t)getpid() << SHIFT_PID | (int64_t)report->second << SHIFT_SECOND |
			 MIN(report->threads, THREADS_MAX) << SHIFT_THREADS |
			 report->hooks << SHIFT_HOOKS | report->grows << SHIFT_GROWS;
	int r = lock_range(page, F_SETLK, &(struct flock){ F_RDLCK, SEEK_SET, offset, 1 });

	if (r < 0 || offset == former)
		return r;
	r = lock_range(page, F_SETLK, &(struct flock){ F_UNLCK, SEEK_SET, former, 1 });
	former = offset;
	return r;
}

/* The kernel names any one lock of a range, so what lies on each side of it is asked for next. */
static void read_pids(int page, int64_t first, int64_t end, uint64_t deadline, Reports *reports)
{
	while (first < end && reports->count < REPORTS_MAX) {
		struct flock lock = { F_WRLCK, SEEK_SET, first << SHIFT_PID,
				      (end - first) << SHIFT_PID };
		int64_t found;

		if (clock_usec(CLOCK_THREAD_CPUTIME_ID) > deadline ||
		    lock_range(page, F_GETLK, &lock) < 0 || lock.l_type == F_UNLCK ||
		    lock.l_len != 1)
			return;
		found = lock.l_start >> SHIFT_PID;
		reports->items[reports->count++] = (Report){
			.pid = lock.l_pid,
			.hooks = (lock.l_start >> SHIFT_HOOKS) & ((1 << HOOK_COUNT) - 1),
			.grows = (lock.l_start >> SHIFT_GROWS) & 1,
			.threads = (lock.l_start >> SHIFT_THREADS) & THREADS_MAX,
			.second = (uint16_t)(lock.l_start >> SHIFT_SECOND),
		};
		read_pids(page, first, found, deadline, reports);
		first = found + 1;
	}
}

void reports_read(int page, Reports *ret_reports)
{
	ret_reports->count = 0;
	read_pids(page, 0, PID_LIMIT, clock_usec(CLOCK_THREAD_CPUTIME_ID) + READ_TIME, ret_reports);
}
