#include "lib/report.h"

#include "lib/clock.h"

/* Each lock of the job's makes every query slower. */
#define READ_TIME (2 * USEC_PER_MSEC)
#define THREADS_MAX 4095

/* Bit positions in a lock's offset. Bit 0 stays 0, or the kernel would merge adjacent locks. */
enum {
	SHIFT_GROWS = 1,
	SHIFT_HOOKS = 2,
	SHIFT_BOUNDED = 7,
	SHIFT_CLAIMS = 8,
	SHIFT_STOPPED = 9,
	SHIFT_THREADS = 10,
	SHIFT_SECOND = 22,
	SHIFT_PID = 38,
};

#define PID_LIMIT (1 << 23)

/* The locks of names lie above all reports. Each has four bytes, their place, and the pid. */
enum {
	SHIFT_BYTES = 1,
	SHIFT_PLACE = 33,
	SHIFT_NAMES = 62,
};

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
			 report->stopped << SHIFT_STOPPED | report->hooks << SHIFT_HOOKS |
			 report->grows << SHIFT_GROWS | report->claims << SHIFT_CLAIMS |
			 report->bounded << SHIFT_BOUNDED;
	int r = lock_range(page, F_SETLK, &(struct flock){ F_RDLCK, SEEK_SET, offset, 1 });

	if (r < 0 || offset == former)
		return r;
	r = lock_range(page, F_SETLK, &(struct flock){ F_UNLCK, SEEK_SET, former, 1 });
	former = offset;
	return r;
}

static int64_t name_offset(pid_t pid, size_t byte)
{
	return INT64_C(1) << SHIFT_NAMES | (int64_t)pid << SHIFT_PID |
	       (int64_t)(byte / sizeof(uint32_t)) << SHIFT_PLACE;
}

int report_publish_name(int page, const char *library)
{
	size_t length = strnlen(library, REPORT_NAME_MAX - 1);
	pid_t pid = getpid();
	int r = 0;

	for (size_t i = 0; r >= 0 && i < length; i += sizeof(uint32_t)) {
		uint32_t bytes = 0;

		memcpy(&bytes, library + i, MIN(sizeof(bytes), length - i));
		r = lock_range(page, F_SETLK,
			       &(struct flock){ F_RDLCK, SEEK_SET,
						name_offset(pid, i) | (int64_t)bytes << SHIFT_BYTES,
						1 });
	}
	return r;
}

/* These locks lie between the reports and the names. If two processes race, both may fail. */
bool report_take_part(int page, unsigned part)
{
	int64_t offset = ((int64_t)PID_LIMIT << SHIFT_PID) + INT64_C(2) * part;
	struct flock other = { F_WRLCK, SEEK_SET, offset, 1 };

	if (lock_range(page, F_SETLK, &(struct flock){ F_RDLCK, SEEK_SET, offset, 1 }) < 0)
		return false;
	if (lock_range(page, F_GETLK, &other) >= 0 && other.l_type == F_UNLCK)
		return true;
	(void)lock_range(page, F_SETLK, &(struct flock){ F_UNLCK, SEEK_SET, offset, 1 });
	return false;
}

/* F_GETLK returns an arbitrary lock in the range, so both sides of it are searched next. */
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
			.own_pid = (pid_t)found,
			.hooks = (lock.l_start >> SHIFT_HOOKS) & ((1 << HOOK_COUNT) - 1),
			.stopped = (lock.l_start >> SHIFT_STOPPED) & 1,
			.grows = (lock.l_start >> SHIFT_GROWS) & 1,
			.claims = (lock.l_start >> SHIFT_CLAIMS) & 1,
			.bounded = (lock.l_start >> SHIFT_BOUNDED) & 1,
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
	ret_reports->stopped_by[0] = '\0';
	read_pids(page, 0, PID_LIMIT, clock_usec(CLOCK_THREAD_CPUTIME_ID) + READ_TIME, ret_reports);
}

static void read_name(int page, pid_t pid, char name[static REPORT_NAME_MAX])
{
	memset(name, 0, REPORT_NAME_MAX);
	for (size_t i = 0; i < REPORT_NAME_MAX; i += sizeof(uint32_t)) {
		struct flock lock = { F_WRLCK, SEEK_SET, name_offset(pid, i),
				      INT64_C(1) << SHIFT_PLACE };
		uint32_t bytes;

		if (lock_range(page, F_GETLK, &lock) < 0 || lock.l_type == F_UNLCK)
			break;
		bytes = (uint32_t)(lock.l_start >> SHIFT_BYTES);
		memcpy(name + i, &bytes, sizeof(bytes));
	}
	name[REPORT_NAME_MAX - 1] = '\0';
}

void reports_read_name(int page, Reports *reports)
{
	ARRAY_FOREACH(report, reports->items, reports->count)
		if (report->stopped) {
			read_name(page, report->own_pid, reports->stopped_by);
			return;
		}
}
