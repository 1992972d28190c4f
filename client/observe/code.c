#include "client/observe/code.h"

#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "lib/clock.h"

#define WATCH_TIME (200 * USEC_PER_MSEC)
#define PERIOD_NSEC 1000000
/* Each takes two pages of what the caller may lock, which is 516 KiB at least. */
#define THREADS_MAX 56
#define RING_SIZE (2 * (size_t)getpagesize())

typedef struct Ring {
	pid_t pid;
	struct perf_event_mmap_page *head; /* and a page of records after it */
} Ring;

typedef struct PerfRecord {
	struct perf_event_header header;
	uint64_t address;
} PerfRecord;

static bool ring_open(const Thread *thread, Ring *ret_ring)
{
	struct perf_event_attr attributes = {
		.size = sizeof(attributes),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_TASK_CLOCK,
		.sample_period = PERIOD_NSEC,
		.sample_type = PERF_SAMPLE_IP,
		.exclude_kernel = true,
		.exclude_hv = true,
	};
	_cleanup_(closep) int fd = (int)syscall(SYS_perf_event_open, &attributes, thread->tid, -1,
						-1, PERF_FLAG_FD_CLOEXEC);
	/* A writable ring stops when it is full, so it never wraps. It keeps the event alive. */
	void *head = fd < 0 ? MAP_FAILED
			    : mmap(NULL, RING_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (head == MAP_FAILED)
		return false;
	*ret_ring = (Ring){ thread->pid, head };
	return true;
}

static void ring_drain(const Ring *ring, CodeHandler *handler, void *userdata)
{
	const char *data = (const char *)ring->head + RING_SIZE / 2;
	uint64_t end = __atomic_load_n(&ring->head->data_head, __ATOMIC_ACQUIRE);
	PerfRecord record;

	for (uint64_t at = 0; at + sizeof(record) <= MIN(end, RING_SIZE / 2);
	     at += MAX(record.header.size, sizeof(record.header))) {
		memcpy(&record, data + at, sizeof(record));
		if (record.header.type == PERF_RECORD_SAMPLE)
			handler(ring->pid, record.address, userdata);
	}
}

bool code_sample(const Thread *const *threads, size_t count, CodeHandler *handler, void *userdata)
{
	size_t chosen = MIN(count, THREADS_MAX), opened = 0;
	Ring rings[THREADS_MAX];

	for (size_t i = 0; i < chosen; i++)
		opened += ring_open(threads[i * count / chosen], &rings[opened]);
	if (opened)
		usleep(WATCH_TIME);
	for (size_t i = 0; i < opened; i++) {
		ring_drain(&rings[i], handler, userdata);
		munmap(rings[i].head, RING_SIZE);
	}
	return opened || !chosen;
}
