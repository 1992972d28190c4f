#include "follow/lease.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "follow/hooks.h"
#include "follow/workers.h"
#include "lib/clock.h"
#include "lib/runtime.h"

#define LOOK_INTERVAL (50 * USEC_PER_MSEC)
/* A look costs more with each other worker, so with every so many it waits once more. */
#define WORKERS_PER_INTERVAL 16
#define READ_TRIES 4
/* Without a core, a thread sleeps for so many times as long as it last ran, within these bounds. */
#define SLEEP_PER_RUN 50
#define SLEEP_MIN USEC_PER_SEC
#define SLEEP_MAX (STARVED_SLEEP_MAX_SECONDS * USEC_PER_SEC)
#define RUN_TIME (5 * USEC_PER_MSEC)
#define SLEEP_STEP (25 * USEC_PER_MSEC)
/* Out of the way of a program that counts on its next descriptor's number. */
#define REPORT_FD_FLOOR 256

/* What the page and the other workers leave this process. Zeroed, there is no limit. */
typedef struct Limits {
	_Alignas(8) uint16_t threads;
	uint16_t most;
	bool may_spin, starved;
} Limits;

static struct {
	const Page *mapped;
	char path[PATH_MAX]; /* a program may overwrite its variables */
	struct stat file;
	unsigned first_count, first_moves;

	_Atomic Limits limits;
	_Atomic uint64_t checksum, next_look;

	/* For the report, gathered in this second. */
	_Atomic unsigned hooks, threads, teams;
	_Atomic bool grows;
	_Atomic uint16_t second;

	/* Of the thread that has set `looking`. */
	atomic_flag looking;
	int fd; /* positive once it is open */
	unsigned former_threads, former_teams;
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

bool lease_gave(const char *variable, unsigned count)
{
	uintptr_t value = (uintptr_t)getenv(variable);

	/* The kernel put the first variables between these two, and setenv() puts none there. */
	return count == lease.first_count && count == count_in_variable(variable) &&
	       value > getauxval(AT_RANDOM) && value < getauxval(AT_EXECFN);
}

unsigned lease_count_set_by_pool(const char *variable)
{
	unsigned count = count_in_variable(variable);

	return count && !follow_lists(variable) ? count : 0;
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

/* Returns a descriptor of it. A page that was mapped before is replaced at the same address. */
static int map_page(void)
{
	_cleanup_(closep) int fd = open(lease.path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	struct stat status;
	void *mapped;
	Page page;

	if (fd < 0 || !status_of(fd, &status) || !S_ISREG(status.st_mode) ||
	    pread(fd, &page, sizeof(page), 0) != sizeof(page) || page.version != PAGE_VERSION)
		return -1;
	mapped = mmap((void *)lease.mapped, sizeof(page), PROT_READ,
		      MAP_SHARED | (lease.mapped ? MAP_FIXED : 0), fd, 0);
	if (mapped == MAP_FAILED)
		return -1;
	lease.mapped = mapped;
	lease.file = status;
	return TAKE_FD(fd);
}

bool lease_attach(void)
{
	const char *path = secure_getenv(PAGE_VARIABLE);
	_cleanup_(closep) int fd = -1;
	Page page;

	if (lease.mapped)
		return lease_read(&page);
	if (!path || strlen(path) >= sizeof(lease.path))
		return false;
	strcpy(lease.path, path);
	fd = map_page();
	if (fd < 0)
		return false;
	lease.first_count = count_in_variable("NUMAPIN_THREADS");
	lease.first_moves = lease.mapped->moves;
	(void)pthread_atfork(NULL, NULL, on_fork);
	return lease_read(&page);
}

/*
 * The program may have closed the descriptor, and have its number for something else. And the
 * service writes a page anew when somebody has deleted it.
 */
static bool open_for_reports(void)
{
	struct stat status;
	bool is_ours = lease.fd > 0 && status_of(lease.fd, &status) &&
		       status.st_ino == lease.file.st_ino && status.st_dev == lease.file.st_dev;
	_cleanup_(closep) int fd = -1;

	if (is_ours && status.st_nlink > 0)
		return true;
	if (is_ours)
		close(lease.fd);
	fd = map_page();
	lease.fd = fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, REPORT_FD_FLOOR);
	return lease.fd > 0;
}

static void report(void)
{
	Report own = { .hooks = lease.hooks,
		       .grows = lease.grows || lease.grew,
		       .threads = MIN(MAX(lease.threads, lease.former_threads), UINT16_MAX),
		       .second = report_second() };

	if (own.second != lease.second) {
		lease.former_threads = atomic_exchange(&lease.threads, 0);
		lease.former_teams = atomic_exchange(&lease.teams, 0);
		lease.grew = atomic_exchange(&lease.grows, false);
		lease.second = own.second;
	}
	(void)report_publish(lease.fd, &own);
}

static Limits limits_of(const Page *page)
{
	const Split *split = &lease.workers.split;
	unsigned share = page->firm ? page->total : split_share(split, page->total);

	return (Limits){ MIN(page->threads, share), MIN(page->most, share),
			 !page->shared && !split->others_are_busy &&
				 MAX(lease.teams, lease.former_teams) <= 1,
			 page->starved };
}

/* Seldom, since the page is seldom written and the rest is due only now and then. */
__attribute__((noinline)) static void look(uint64_t now)
{
	bool due = now >= lease.next_look;
	int saved = errno;
	Page page;

	if (atomic_flag_test_and_set(&lease.looking))
		return;
	if (due && lease_read(&page) && open_for_reports()) {
		report();
		parts_claim();
		if (!page.firm)
			workers_look(&lease.workers, lease.fd, page.total);
	}
	if (due)
		lease.next_look =
			now + LOOK_INTERVAL * (1 + lease.workers.count / WORKERS_PER_INTERVAL);
	lease.checksum = lease.mapped->checksum;
	/* After a torn read, the next look finds the write finished. */
	if (read_page(&page))
		lease.limits = limits_of(&page);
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
	lease.teams += counted[hook].threads == 0;
	lease.threads += threads - counted[hook].threads;
	counted[hook].second = second;
	counted[hook].threads = threads;
}

/* A background job keeps out of the way, and yet gets on should the service never wake it. */
__attribute__((noinline)) static void sleep_while_starved(void)
{
	static PER_THREAD uint64_t woke_at;
	uint64_t now = now_usec(), ran = now - woke_at;
	uint64_t until =
		now +
		(ran > SLEEP_MIN ? SLEEP_MIN : MIN(MAX(SLEEP_PER_RUN * ran, SLEEP_MIN), SLEEP_MAX));
	int saved = errno;
	Page page;

	if (ran < RUN_TIME)
		return;
	/* A signal ends it, since Python runs its handlers only between operations. */
	while (now < until && lease_read(&page) && page.starved && usleep(SLEEP_STEP) == 0)
		now = now_usec();
	woke_at = now_usec();
	errno = saved;
	look(clock_usec(CLOCK_MONOTONIC_COARSE));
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
	if (limits.starved) {
		sleep_while_starved();
		limits = lease.limits;
	}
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
