#include "follow/held.h"

#include <sys/syscall.h>

#include "lib/descriptor.h"

/* fstat() is in the C library only since glibc 2.33. */
static bool status_of(int fd, struct stat *ret_status)
{
	return syscall(SYS_fstat, fd, ret_status) == 0;
}

static bool is_held(const HeldFile *file, int fd, struct stat *ret_status)
{
	return fd > 0 && status_of(fd, ret_status) && ret_status->st_ino == file->inode &&
	       ret_status->st_dev == file->device;
}

void held_file_open(HeldFile *file)
{
	_cleanup_(closep) int fd = -1;
	int former = file->fd, copy;
	struct stat status;
	bool was_open = is_held(file, former, &status);

	if (was_open && status.st_nlink > 0)
		return;
	if (!was_open)
		file->fd = -1;
	fd = open(file->path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	if (fd < 0 || !status_of(fd, &status) || !S_ISREG(status.st_mode))
		return;
	copy = descriptor_copy_aside(fd, F_DUPFD_CLOEXEC);
	/* Before any lock is taken, since closing any descriptor of a file drops them all. */
	closep(&fd);
	file->device = status.st_dev;
	file->inode = status.st_ino;
	file->fd = copy;
	if (was_open)
		close(former);
}

int held_file_descriptor(const HeldFile *file)
{
	struct stat status;
	int fd = file->fd;

	return is_held(file, fd, &status) ? fd : -1;
}
