#include "daemon/lease/board.h"

#define BOARD_MODE 0644

int board_open(int folder, int flags)
{
	int fd =
		openat(folder, BOARD_NAME, flags | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC, BOARD_MODE);

	return fd < 0 ? -errno : fd;
}

static int by_number(const void *a, const void *b)
{
	return (int)((const Seat *)a)->number - (int)((const Seat *)b)->number;
}

int board_write(int folder, Seat *seats, size_t count)
{
	_cleanup_(closep) int fd = board_open(folder, O_RDWR | O_CREAT);
	Roster roster;
	uint64_t old;

	if (fd < 0)
		return fd;
	roster.version = ROSTER_VERSION;
	roster.count = MIN(count, SEATS_MAX);
	if (count) {
		qsort(seats, count, sizeof(*seats), by_number);
		memcpy(roster.seats, seats, roster.count * sizeof(*seats));
	}
	roster.checksum = roster_checksum(&roster);
	if (pread(fd, &old, sizeof(old), 0) == sizeof(old) && old == roster.checksum)
		return 0;
	if (fchmod(fd, BOARD_MODE) < 0)
		return -errno;
	return pwrite(fd, &roster, roster_size(&roster), 0) < 0 ? -errno : 0;
}
