#include "follow/lease.h"

#include <pthread.h>
#include <stdatomic.h>

#include "follow/held.h"
#include "follow/hooks.h"
#include "follow/turn.h"
#include "follow/workers.h"
#include "lib/runtime.h"

#define LOOK_INTERVAL (50 * USEC_PER_MSEC)
/* A look costs more with each other worker, so with every so many it waits once more. */
#define WORKERS_PER_INTERVAL 16
#define READ_TRIES 4

/* What the page and the other workers leave this process. Zeroed, there is no limit. */
typedef struct Limits {
	_Alignas(8) uint16_t most;
	uint16_t share; /* of the job's threads, while no other team of the job works */
	uint16_t parts; /* how many such shares the job has */
	bool may_spin, starved;
} Limits;

static struct {
	HeldFile page;
	bool attached;
	unsigned first_moves;

	_Atomic Limits limits;
	_Atomic uint64_t read_at, next_look;

	/* For the report, gathered in this second. */
	_Atomic unsigned hooks, threads, teams;
	_Atomic bool grows, bounded;
	_Atomic uint16_t second;

	/* The hooks that no longer follow, and the library that stopped the first. */
	_Atomic unsigned stopped, stopped_threads;
	_Atomic(const char *) stopped_by;

	/* Only the thread that has set `looking` writes these. */
	atomic_flag looking;
	bool seated;
	unsigned former_threads, former_teams;
	bool grew;
	Workers workers;
} lease;

static bool read_open_page(Page *ret_page)
{
	int fd = held_file_descriptor(&lease.page);

	for (int i = fd < 0 ? 0 : READ_TRIES; i > 0; i--)
		if (pread(fd, ret_page, sizeof(*ret_page), 0) == sizeof(*ret_page) &&
		    page_is_valid(ret_page))
			return true;
	return false;
}

static bool read_page(Page *ret_page)
{
	if (read_open_page(ret_page))
		return true;
	if (!lease.page.path[0] || atomic_flag_test_and_set(&lease.looking))
		return false;
	held_file_open(&lease.page);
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

bool lease_take_part(unsigned part)
{
	return report_take_part(lease.page.fd, part);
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
	lease.grows = lease.grew = false;
	workers_forget(&lease.workers);
	neighbours_forget();
}

bool lease_attach(void)
{
	const char *path = secure_getenv(PAGE_VARIABLE);
	Page page;

	if (!lease.page.path[0] && path && strlen(path) < sizeof(lease.page.path)) {
		strcpy(lease.page.path, path);
		neighbours_attach(path);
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
		       .claims = true,
		       .bounded = lease.bounded,
		       .threads = MIN(threads, UINT16_MAX),
		       .second = report_second() };

	if (own.second != lease.second) {
		lease.former_threads = atomic_exchange(&lease.threads, 0);
		lease.former_teams = atomic_exchange(&lease.teams, 0);
		lease.grew = atomic_exchange(&lease.grows, false);
		lease.second = own.second;
	}
	if (own.stopped)
		(void)report_publish_name(lease.page.fd, lease.stopped_by);
	(void)report_publish(lease.page.fd, &own);
}

/* For this process and those that share its CPUs. */
static unsigned total_here(const Page *page)
{
	return page->workers ? page->total
			     : MIN(lease.workers.cpu_count ?: page->total, page->total);
}

static Limits limits_of(const Page *page)
{
	const Split *split = &lease.workers.split;
	unsigned share = page->firm ? page->total : split_share(split, total_here(page));

	return (Limits){ page->threads ? MIN(page->most, share) : 0, share,
			 MAX(page->total / MAX(share, 1U), 1U),
			 (lease.seated || !page->shared) && !split->others_are_busy &&
				 MAX(lease.teams, lease.former_teams) <= 1,
			 page->starved };
}

/* A page of version 1 may end before the seat, until a later numapind has written it. */
static bool look_at_board(void)
{
	uint64_t seat;

	return pread(lease.page.fd, &seat, sizeof(seat), offsetof(PageFile, seat)) ==
		       sizeof(seat) &&
	       neighbours_look((uint32_t)seat, &lease.workers.split.teams);
}

/* Runs once for each tick of the coarse clock. The costly part runs only every LOOK_INTERVAL. */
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
		held_file_open(&lease.page);
	}
	is_read = read_open_page(&page);
	if (due && is_read && page.threads) {
		report();
		parts_claim();
		if (page.firm)
			workers_forget(&lease.workers);
		else
			workers_look(&lease.workers, lease.page.fd, page.workers ? page.total : 0);
		lease.seated = look_at_board();
	}
	/* A page that stays unreadable has no say, or the job might creep for ever. */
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

static Limits present_limits(void)
{
	uint64_t now = clock_usec(CLOCK_MONOTONIC_COARSE);

	if (now != lease.read_at || now >= lease.next_look)
		look(now);
	return lease.limits;
}

/* As far as the neighbours and the job's other teams allow, of those that work. */
static Limits limits_at_moment(Limits limits)
{
	Moment moment = neighbours_moment();
	unsigned share = limits.share;

	if (!limits.most || (!moment.threads && !moment.teams))
		return limits;
	if (moment.threads)
		share = MIN(share, (unsigned)moment.threads / limits.parts);
	limits.most = MIN(limits.most, MAX(share / (moment.teams + 1), 1U));
	return limits;
}

static Spinning spinning_for(Limits limits, unsigned threads)
{
	return limits.may_spin && threads <= limits.most ? neighbours_moment().spinning
							 : SPINNING_BOUND;
}

/* The ratio by which the job is outweighed, if that leaves it no core. Else 0. */
static unsigned outweighed(Limits limits)
{
	return limits.starved ? TURN_RATIO_MAX : limits.most ? neighbours_moment().outweighed : 0;
}

static bool has_core(void)
{
	Limits limits = present_limits();

	neighbours_rest();
	return !outweighed(limits);
}

Allowance lease_allow_or_rest(Hook hook, unsigned own, void (*rest)(void *pool), void *pool)
{
	unsigned ratio;
	Operation operation;
	unsigned threads;
	Limits limits;

	if (!(lease.hooks & 1U << hook)) {
		lease.hooks |= 1U << hook;
		lease.next_look = 0;
	}
	limits = present_limits();
	if (!limits.most)
		return (Allowance){ own };
	operation = neighbours_begin(lease.read_at);
	ratio = outweighed(limits);
	if (ratio && turn_is_over(ratio)) {
		if (rest)
			rest(pool);
		turn_wait(ratio, has_core);
		limits = present_limits();
		operation = neighbours_begin(lease.read_at);
	}
	limits = limits_at_moment(limits);
	threads = lease.stopped & 1U << hook ? own : MIN(own, limits.most ?: own);
	if (!lease.grows && own > threads)
		lease.grows = true;
	count_team(hook, threads);
	return (Allowance){ threads, spinning_for(limits, threads), operation };
}

unsigned lease_limit(unsigned own)
{
	return MIN(own, limits_at_moment(lease.limits).most ?: own);
}

Spinning lease_spinning(unsigned threads)
{
	return spinning_for(limits_at_moment(present_limits()), threads);
}

void lease_note_bounded_spinning(void)
{
	lease.bounded = true;
	if (atomic_flag_test_and_set(&lease.looking))
		return;
	report();
	atomic_flag_clear(&lease.looking);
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
