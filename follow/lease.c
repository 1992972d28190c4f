#include "follow/lease.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "follow/workers.h"
#include "lib/clock.h"
#include "lib/runtime.h"

#define LOOK_INTERVAL (50 * USEC_PER_MSEC)
#define READ_TRIES 4
/* Out of the way of a program that counts on its next descriptor's number. */
#define REPORT_FD_FLOOR 256

/* What the page and the other workers leave this process. Zeroed, there is no limit. */
typedef struct Limits {
	_Alignas(8) uint16_t threads;
	uint16_t most;
	bool may_spin;
} Limits;

static struct {
	const Page *mapped;
	char path[PATH_MAX]; /* a program may overwrite its variables */
	struct stat file;
	unsigned first_count, first_moves;

	_Atomic Limits limits;
	_Atomic uint64_t checksum, next_look;
	_Atomic bool has_workers;

	/* For the report, gathered in this second. */
	_Atomic unsigned hooks, threads;
	_Atomic bool grows;
	_Atomic uint16_t second;

	/* Of the thread that has set `looking`. */
	atomic_flag looking;
	int fd; /* 0 for none */
	unsigned former_threads;
	bool grew;
	Workers workers;
} lease;

static bool read_page(Page *ret_page)
{
	for (int i = 0; i < READ_TRIES; i++) {
		atomic_thread_fence(memory_order_acquire);
		*ret_page = *lease.mapped;
		if (page_is_valid(ret_page))
			return true;
	}
	return false;
}

bool lease_read(Page *ret_page)
{
	return read_page(ret_page) && ret_page->threads;
}

bool lease_has_moved(const Page *page)
{
	return page->moves != lease.first_moves;
}

bool lease_has_workers(void)
{
	return lease.has_workers;
}

bool lease_gave(const char *variable, unsigned count)
{
	return count == lease.first_count && count == count_in_variable(variable);
}

/* fstat() is in the C library only since glibc 2.33. */
static bool status_of(int fd, struct stat *ret_status)
{
	return syscall(SYS_fstat, fd, ret_status) == 0;
}

/* The child has no lock, and no clock of its parent's. */
static void on_fork(void)
{
	atomic_flag_clear(&lease.looking);
	lease.next_look = 0;
	lease.hooks = 0;
	lease.threads = lease.former_threads = 0;
	workers_forget(&lease.workers);
}

bool lease_attach(void)
{
	const char *path = secure_getenv(PAGE_VARIABLE);
	_cleanup_(closep) int fd = -1;
	void *mapped;
	Page page;

	if (lease.mapped)
		return lease_read(&page);
	if (!path || strlen(path) >= sizeof(lease.path))
		return false;
	fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	if (fd < 0 || !status_of(fd, &lease.file) || !S_ISREG(lease.file.st_mode) ||
	    pread(fd, &page, sizeof(page), 0) != sizeof(page) || page.version != PAGE_VERSION)
		return false;
	mapped = mmap(NULL, sizeof(page), PROT_READ, MAP_SHARED, fd, 0);
	if (mapped == MAP_FAILED)
		return false;
	lease.mapped = mapped;
	strcpy(lease.path, path);
	lease.first_count = count_in_variable("NUMAPIN_THREADS");
	lease.first_moves = page.moves;
	(void)pthread_atfork(NULL, NULL, on_fork);
	return lease_read(&page);
}

static bool is_page(int fd)
{
	struct stat status;

	return fd > 0 && status_of(fd, &status) && status.st_ino == lease.file.st_ino &&
	       status.st_dev == lease.file.st_dev;
}

/* The program may have closed the descriptor, and have its number for something else. */
static bool open_for_reports(void)
{
	_cleanup_(closep) int fd = -1;

	if (is_page(lease.fd))
		return true;
	fd = open(lease.path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	lease.fd = fd < 0 ? 0 : MAX(fcntl(fd, F_DUPFD_CLOEXEC, REPORT_FD_FLOOR), 0);
	return is_page(lease.fd);
}

static void report(void)
{
	Report own = { .hooks = lease.hooks, .grows = lease.grows, .second = report_second() };

	own.grows |= lease.grew;
	own.threads = MIN(MAX(lease.threads, lease.former_threads), UINT16_MAX);
	if (own.second != lease.second) {
		lease.former_threads = atomic_exchange(&lease.threads, 0);
		lease.grew = atomic_exchange(&lease.grows, false);
		lease.second = own.second;
	}
	(void)report_publish(lease.fd, &own);
}

/* Seldom, since the page is seldom written and the rest is due only now and then. */
__attribute__((noinline)) static void look(uint64_t now)
{
	int saved = errno;
	unsigned share;
	Page page;

	if (atomic_flag_test_and_set(&lease.looking))
		return;
	lease.checksum = lease.mapped->checksum;
	if (!read_page(&page)) {
		/* The next look will find the write finished. */
		lease.next_look = now + LOOK_INTERVAL;
	} else {
		if (now >= lease.next_look && page.threads && open_for_reports()) {
			report();
			workers_look(&lease.workers, lease.fd, page.total);
			lease.has_workers = lease.workers.count > 0;
		}
		if (now >= lease.next_look)
			lease.next_look = now + LOOK_INTERVAL;
		share = split_share(&lease.workers.split, page.total);
		lease.limits = (Limits){ MIN(page.threads, share), MIN(page.most, share),
					 !page.shared && !lease.workers.split.others_are_busy };
	}
	atomic_flag_clear(&lease.looking);
	errno = saved;
}

/* Each thread that enters a runtime brings a team of its own. */
static void count_team(Hook hook, unsigned threads)
{
	static PER_THREAD struct {
		uint16_t second, threads;
	} counted[HOOK_COUNT];
	uint16_t second = lease.second;

	if (counted[hook].second != second)
		counted[hook].threads = 0;
	if (threads <= counted[hook].threads)
		return;
	lease.threads += threads - counted[hook].threads;
	counted[hook].second = second;
	counted[hook].threads = threads;
}

Allowance lease_allow(Hook hook, unsigned own, bool inherited)
{
	uint64_t now = clock_usec(CLOCK_MONOTONIC_COARSE);
	unsigned threads;
	Limits limits;

	if (!(lease.hooks & 1U << hook)) {
		lease.hooks |= 1U << hook;
		lease.next_look = 0;
	}
	if (now >= lease.next_look ||
	    lease.checksum != __atomic_load_n(&lease.mapped->checksum, __ATOMIC_RELAXED))
		look(now);
	limits = lease.limits;
	if (!limits.threads)
		return (Allowance){ own };
	threads = inherited ? limits.threads : MIN(own, limits.most);
	if (!lease.grows && (inherited || own > threads))
		lease.grows = true;
	count_team(hook, threads);
	return (Allowance){ threads, limits.may_spin };
}

unsigned lease_limit(unsigned own)
{
	Limits limits = lease.limits;

	return limits.threads ? MIN(own, limits.most) : own;
}
