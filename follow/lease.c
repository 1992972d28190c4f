#include "follow/lease.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/syscall.h>

#include "follow/hooks.h"
#include "follow/workers.h"
#include "lib/clock.h"
#include "lib/descriptor.h"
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

/* What the page and the other workers leave this process. Zeroed, there is no limit. */
typedef struct Limits {
	_Alignas(4) uint16_t most;
	bool may_spin, starved;
} Limits;

/* The page is read and never mapped, since whoever truncates a mapped file kills its readers. */
static struct {
	char path[PATH_MAX]; /* a program may overwrite its variables */
	bool attached;
	unsigned first_moves;

	_Atomic Limits limits;
	_Atomic uint64_t read_at, next_look;

	/* For the report, gathered in this second. */
	_Atomic unsigned hooks, threads, teams;
	_Atomic bool grows;
	_Atomic uint16_t second;

	/* The hooks that no longer follow, and the library that stopped the first. */
	_Atomic unsigned stopped, stopped_threads;
	_Atomic(const char *) stopped_by;

	/* Only the thread that has set `looking` writes these. */
	atomic_flag looking;
	_Atomic int fd; /* positive once it is open */
	_Atomic uint64_t device, inode;
	unsigned former_threads, former_teams;
	bool grew;
	Workers workers;
} lease;

/* fstat() is in the C library only since glibc 2.33. */
static bool status_of(int fd, struct stat *ret_status)
{
	return syscall(SYS_fstat, fd, ret_status) == 0;
}

/* The program may have closed the descriptor, and have its number for something else. */
static bool is_page(int fd, struct stat *ret_status)
{
	return fd > 0 && status_of(fd, ret_status) && ret_status->st_ino == lease.inode &&
	       ret_status->st_dev == lease.device;
}

/* Also where the service has written the page anew, because somebody had deleted it. */
static void open_page(void)
{
	_cleanup_(closep) int fd = -1;
	struct stat status;
	bool was_open = is_page(lease.fd, &status);
	int former = lease.fd;

	if (was_open && status.st_nlink > 0)
		return;
	fd = open(lease.path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	if (fd < 0 || !status_of(fd, &status) || !S_ISREG(status.st_mode))
		return;
	lease.device = status.st_dev;
	lease.inode = status.st_ino;
	lease.fd = descriptor_copy_aside(fd, F_DUPFD_CLOEXEC);
	if (was_open)
		close(former);
}

static bool read_open_page(Page *ret_page)
{
	struct stat status;
	int fd = lease.fd;

	for (int i = is_page(fd, &status) ? READ_TRIES : 0; i > 0; i--)
		if (pread(fd, ret_page, sizeof(*ret_page), 0) == sizeof(*ret_page) &&
		    page_is_valid(ret_page))
			return true;
	return false;
}

static bool read_page(Page *ret_page)
{
	if (read_open_page(ret_page))
		return true;
	if (!lease.path[0] || atomic_flag_test_and_set(&lease.looking))
		return false;
	open_page();
	atomic_flag_clear(&lease.looking);
	return read_open_page(ret_page);
}

bool lease_read(Page *ret_page)
{
	return read_page(ret_page) && ret_page->threads;
}

bool lease_has_moved(const Page *page)
{
	return page->moves != lease.first_moves;
}

unsigned lease_count_set_by_pool(const char *variable)
{
	unsigned count = count_in_variable(variable);

	return count && !follow_lists(variable) ? count : 0;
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
	Page page;

	if (!lease.path[0] && path && strlen(path) < sizeof(lease.path)) {
		strcpy(lease.path, path);
		(void)pthread_atfork(NULL, NULL, on_fork);
	}
	if (!lease_read(&page))
		return false;
	if (!lease.attached)
		lease.first_moves = page.moves;
	lease.attached = true;
	return true;
}

static void report(void)
{
	unsigned threads = MAX(MAX(lease.threads, lease.former_threads), lease.stopped_threads);
	Report own = { .hooks = lease.hooks & ~lease.stopped,
		       .stopped = lease.stopped_by != NULL,
		       .grows = lease.grows || lease.grew,
		       .threads = MIN(threads, UINT16_MAX),
		       .second = report_second() };

	if (own.second != lease.second) {
		lease.former_threads = atomic_exchange(&lease.threads, 0);
		lease.former_teams = atomic_exchange(&lease.teams, 0);
		lease.grew = atomic_exchange(&lease.grows, false);
		lease.second = own.second;
	}
	if (own.stopped)
		(void)report_publish_name(lease.fd, lease.stopped_by);
	(void)report_publish(lease.fd, &own);
}

static Limits limits_of(const Page *page)
{
	const Split *split = &lease.workers.split;
	unsigned share = page->firm ? page->total : split_share(split, page->total);

	return (Limits){ page->threads ? MIN(page->most, share) : 0,
			 !page->shared && !split->others_are_busy &&
				 MAX(lease.teams, lease.former_teams) <= 1,
			 page->starved };
}

/* Once for each tick of the coarse clock, which is some milliseconds. Most of it is due less often.
 */
__attribute__((noinline)) static void look(uint64_t now)
{
	bool due = now >= lease.next_look, is_read;
	int saved = errno;
	Page page;

	if (atomic_flag_test_and_set(&lease.looking))
		return;
	lease.read_at = now;
	if (due) {
		lease.next_look =
			now + LOOK_INTERVAL * (1 + lease.workers.count / WORKERS_PER_INTERVAL);
		open_page();
	}
	is_read = read_open_page(&page);
	if (due && is_read && page.threads) {
		report();
		parts_claim();
		if (!page.firm)
			workers_look(&lease.workers, lease.fd, page.total);
	}
	/* A page that stays unreadable has no say, or the job might sleep for ever. */
	if (is_read || due)
		lease.limits = is_read ? limits_of(&page) : (Limits){};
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

static Limits present_limits(void)
{
	uint64_t now = clock_usec(CLOCK_MONOTONIC_COARSE);

	if (now != lease.read_at || now >= lease.next_look)
		look(now);
	return lease.limits;
}

static bool may_spin(Limits limits, unsigned threads)
{
	return limits.may_spin && threads <= limits.most;
}

Allowance lease_allow(Hook hook, unsigned own)
{
	unsigned threads;
	Limits limits;

	if (!(lease.hooks & 1U << hook)) {
		lease.hooks |= 1U << hook;
		lease.next_look = 0;
	}
	limits = present_limits();
	if (limits.starved) {
		sleep_while_starved();
		limits = lease.limits;
	}
	if (!limits.most)
		return (Allowance){ own };
	threads = lease.stopped & 1U << hook ? own : MIN(own, limits.most);
	if (!lease.grows && own > threads)
		lease.grows = true;
	count_team(hook, threads);
	return (Allowance){ threads, may_spin(limits, threads) };
}

unsigned lease_limit(unsigned own)
{
	Limits limits = lease.limits;

	return MIN(own, limits.most ?: own);
}

bool lease_may_spin(unsigned threads)
{
	return may_spin(present_limits(), threads);
}

void lease_stop_following(Hook hook, const char *library, unsigned threads)
{
	const char *none = NULL;

	(void)atomic_compare_exchange_strong(&lease.stopped_by, &none, library);
	lease.stopped |= 1U << hook;
	lease.stopped_threads = MAX(lease.stopped_threads, threads);
	lease.next_look = 0;
	(void)present_limits();
}
