#include "lib/board.h"

#include "lib/page.h"

/* A claim's time counts in units of 64 microseconds, which last for eight years of uptime. */
#define TIME_SHIFT 6
#define TIME_BITS 42
/* Anyone can add locks, and each makes every call slower. */
#define READ_TIME USEC_PER_MSEC

size_t roster_size(const Roster *roster)
{
	return offsetof(Roster, seats) + MIN(roster->count, SEATS_MAX) * sizeof(Seat);
}

uint64_t roster_checksum(const Roster *roster)
{
	return checksum_of(&roster->version, roster_size(roster) - offsetof(Roster, version));
}

static int64_t offset_of(uint64_t time, uint32_t seat)
{
	return (int64_t)((time >> TIME_SHIFT) % (UINT64_C(1) << TIME_BITS) << SEAT_BITS | seat);
}

void claim_publish(int board, uint32_t seat, uint64_t until)
{
	static int64_t former;
	int64_t offset = offset_of(until, seat);

	if (fcntl(board, F_SETLK, &(struct flock){ F_RDLCK, SEEK_SET, offset, 1 }) < 0 ||
	    offset == former)
		return;
	(void)fcntl(board, F_SETLK, &(struct flock){ F_UNLCK, SEEK_SET, former, 1 });
	former = offset;
}

bool claims_have(const Claims *claims, uint32_t seat)
{
	ARRAY_FOREACH(claimed, claims->seats, claims->count)
		if (*claimed == seat)
			return true;
	return false;
}

/* The kernel names any one lock of a range, so what lies on each side of it is asked for next. */
static void read_range(int board, int64_t first, int64_t end, uint64_t deadline, Claims *claims)
{
	while (first < end && !claims->incomplete) {
		struct flock lock = { F_WRLCK, SEEK_SET, first, end - first };

		if (fcntl(board, F_GETLK, &lock) < 0 || lock.l_type == F_UNLCK)
			return;
		/* A longer lock is no claim, and may hide those that are. */
		claims->incomplete =
			lock.l_len != 1 || claims->count == CLAIMS_MAX || now_usec() > deadline;
		if (claims->incomplete)
			return;
		claims->pids[claims->count] = lock.l_pid;
		claims->seats[claims->count++] = lock.l_start % (1 << SEAT_BITS);
		read_range(board, first, lock.l_start, deadline, claims);
		first = lock.l_start + 1;
	}
}

void claims_read(int board, uint64_t now, Claims *ret_claims)
{
	ret_claims->count = 0;
	ret_claims->incomplete = false;
	/* A claim may have been renewed since `now`. */
	read_range(board, offset_of(now, 0), offset_of(now + CLAIM_TIME_MAX * 9 / 8, 0),
		   now + READ_TIME, ret_claims);
}
