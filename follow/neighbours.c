/*
 * A visit to the board takes some system calls, which is too much for each small operation. So
 * visits are spaced by what they cost. An operation that may be long is claimed from its start to
 * its end. Then a short claim covers those that follow, until the next visit.
 */
#include "follow/neighbours.h"

#include <stdatomic.h>

#include "follow/held.h"

/* From one visit to the next, in multiples of a visit's cost. */
#define PAUSE_PER_COST 300
#define PAUSE_MIN 250
/* A claim outlasts the gaps between the operations of one request. */
#define LINGER_TIME 1500
/* After a longer gap, an operation opens a request. */
#define REST_TIME (5 * USEC_PER_MSEC)
/* Such a one waits for claims that are about to end: for a part of its usual length, at most. */
#define LENGTH_PER_WAIT 6
#define WAIT_MAX (4 * USEC_PER_MSEC)
#define WAIT_STEP 200
/* Even the fine clock costs too much for each small operation, so some go by without a reading. */
#define SKIP_TIME 200
#define SKIPS_MAX 7U
/* With each visit, the longest operation is forgotten by this part. */
#define FORGETTING 64

static struct {
	HeldFile file;
	_Atomic bool seated;
	_Atomic bool has_company; /* the job is seated, or has other workers */
	_Atomic Moment moment;
	_Atomic uint64_t next_visit, visits;
	_Atomic uint64_t longest; /* of the recent operations that made no visit */
	_Atomic uint64_t opening_length;

	/* Only the thread that has set `busy` uses these. */
	atomic_flag busy;
	uint32_t seat;
	Roster roster;
	Teams teams;
	Claims claims;
	uint64_t cost, former_cost;
} board;

static PER_THREAD struct {
	uint64_t read_at, tick; /* of the fine clock, and of the coarse one then */
	unsigned stride, skips;
} thread;

void neighbours_attach(const char *page_path)
{
	const char *name = strrchr(page_path, '/');

	if (name)
		snprintf(board.file.path, sizeof(board.file.path), "%.*s/" BOARD_NAME,
			 (int)(name - page_path), page_path);
}

void neighbours_forget(void)
{
	atomic_flag_clear(&board.busy);
	board.next_visit = 0;
}

/* A roster that is being written is read again at the next look. */
static void read_roster(uint32_t seat)
{
	static uint64_t known;
	static uint32_t known_seat;
	static Roster fresh;
	int fd = board.file.fd;
	ssize_t size = pread(fd, &fresh, offsetof(Roster, seats), 0);

	if (size == offsetof(Roster, seats) && fresh.checksum == known && seat == known_seat)
		return;
	size = size == offsetof(Roster, seats) ? pread(fd, &fresh, sizeof(fresh), 0) : 0;
	if (size < (ssize_t)offsetof(Roster, seats) || fresh.version != ROSTER_VERSION ||
	    fresh.count > SEATS_MAX) {
		known = board.roster.count = 0;
	} else if (fresh.checksum == roster_checksum(&fresh)) {
		known = fresh.checksum;
		known_seat = seat;
		memcpy(&board.roster, &fresh, roster_size(&fresh));
		roster_narrow(&board.roster, seat);
		board.next_visit = 0;
	}
}

bool neighbours_look(uint32_t seat, const Teams *teams)
{
	if (atomic_flag_test_and_set(&board.busy))
		return board.seated;
	held_file_open(&board.file);
	read_roster(seat);
	board.seat = seat;
	board.teams = *teams;
	board.seated = board.roster.count > 0;
	board.has_company = board.seated || teams->needs_claims;
	atomic_flag_clear(&board.busy);
	return board.seated;
}

static void claim(uint64_t until)
{
	claim_publish(board.file.fd, board.seat, until);
}

static Moment moment_at(uint64_t time)
{
	Moment moment = { .spinning = SPINNING_FREE };

	claims_read(board.file.fd, time, &board.claims);
	board.claims.incomplete |= board.file.fd < 0;
	if (board.seated)
		moment = moment_of(&board.roster, &board.claims);
	if (board.teams.needs_claims)
		moment.spinning = MIN(moment.spinning, SPINNING_BRIEF);
	moment.teams = teams_at_work(&board.teams, &board.claims);
	return moment;
}

static bool differ_in_threads(Moment a, Moment b)
{
	return a.threads != b.threads || a.teams != b.teams;
}

/*
 * In a pipeline the last stage's claim lingers as the next one wakes. ggml would then read the
 * whole prompt, which is one operation, on half the cores.
 */
static void wait_for_last_stage(uint64_t now)
{
	uint64_t until = now + MIN(board.opening_length / LENGTH_PER_WAIT, WAIT_MAX);
	Moment present = board.moment, later = moment_at(until);

	for (; differ_in_threads(present, later) && now < until; present = moment_at(now)) {
		(void)usleep(WAIT_STEP);
		now = now_usec();
	}
	board.moment = present;
}

static void claim_until_next_visit(uint64_t now)
{
	uint64_t until = board.next_visit + MAX(board.longest, LINGER_TIME / 2);

	claim(MIN(MAX(now + LINGER_TIME, until), now + CLAIM_TIME_MAX));
}

/* Returns the visit's number if the operation has to end its claim. A small one need not. */
__attribute__((noinline)) static uint64_t visit(uint64_t now, bool opens, bool is_small)
{
	int saved = errno;
	uint64_t number = 0;

	if (atomic_flag_test_and_set(&board.busy))
		return 0;
	if (board.has_company) {
		/* The lower of two, since the thread may have been preempted. */
		board.next_visit =
			now + MAX(PAUSE_PER_COST * MIN(board.cost, board.former_cost), PAUSE_MIN);
		/* First, so that of two jobs that wake together at least one sees the other. */
		if (is_small)
			claim_until_next_visit(now);
		else
			claim(now + CLAIM_TIME_MAX);
		board.moment = moment_at(now);
		board.longest -= board.longest / FORGETTING;
		board.former_cost = board.cost;
		board.cost = now_usec() - now;
		number = ++board.visits;
		if (opens && differ_in_threads(board.moment, (Moment){}) &&
		    board.opening_length > REST_TIME)
			wait_for_last_stage(now);
	}
	atomic_flag_clear(&board.busy);
	errno = saved;
	return is_small ? 0 : number;
}

Operation neighbours_begin(uint64_t tick)
{
	uint64_t now, elapsed;
	bool opens;

	if (!board.has_company)
		return (Operation){};
	if (thread.skips && tick == thread.tick) {
		thread.skips--;
		return (Operation){ thread.read_at, tick };
	}
	now = now_usec();
	elapsed = now - thread.read_at;
	thread.stride =
		elapsed < SKIP_TIME ? MIN(2 * thread.stride + 1, SKIPS_MAX) : thread.stride / 2;
	opens = elapsed > REST_TIME;
	thread.skips = opens ? 0 : thread.stride;
	thread.read_at = now;
	thread.tick = tick;
	return (Operation){ now, tick,
			    now >= board.next_visit ? visit(now, opens, thread.skips > 0) : 0,
			    opens };
}

void neighbours_end(Operation operation)
{
	uint64_t now;
	int saved;

	if (!operation.began ||
	    (!operation.visit && clock_usec(CLOCK_MONOTONIC_COARSE) == operation.tick))
		return;
	thread.read_at = now = now_usec();
	if (operation.opens)
		board.opening_length = now - operation.began;
	if (operation.visit != board.visits || atomic_flag_test_and_set(&board.busy)) {
		if (now - operation.began > board.longest)
			board.longest = MIN(now - operation.began, CLAIM_TIME_MAX);
		return;
	}
	saved = errno;
	if (board.has_company)
		claim_until_next_visit(now);
	atomic_flag_clear(&board.busy);
	errno = saved;
}

void neighbours_rest(void)
{
	uint64_t now = now_usec();

	thread.skips = 0;
	if (!board.has_company || atomic_flag_test_and_set(&board.busy))
		return;
	if (board.next_visit)
		claim(now - LINGER_TIME);
	board.next_visit = 0;
	board.moment = moment_at(now);
	atomic_flag_clear(&board.busy);
}

Moment neighbours_moment(void)
{
	return board.has_company ? board.moment : (Moment){ .spinning = SPINNING_FREE };
}
