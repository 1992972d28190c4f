/* These take the place of the C library's functions, which a fortified header would inline. */
#undef _FORTIFY_SOURCE
#include "tests/fuzz/redirect.h"

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <time.h>

#include "lib/base.h"

const char *redirect_root;

static const char *redirect(const char *path, char buffer[static PATH_MAX])
{
	if (!redirect_root || !startswith(path, "/proc"))
		return path;
	snprintf(buffer, PATH_MAX, "%s%s", redirect_root, path);
	return buffer;
}

/* Whatever the caller asks for, a new file is its owner's alone. */
int openat(int fd, const char *file, int oflag, ...)
{
	char buffer[PATH_MAX];

	return (int)syscall(SYS_openat, fd, redirect(file, buffer), oflag, 0600);
}

int open(const char *file, int oflag, ...)
{
	return openat(AT_FDCWD, file, oflag);
}

DIR *opendir(const char *name)
{
	int fd = open(name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	return fd < 0 ? NULL : fdopendir(fd);
}

FILE *fopen(const char *filename, const char *modes)
{
	FILE *(*next)(const char *, const char *) = dlsym(RTLD_NEXT, "fopen");
	char buffer[PATH_MAX];

	return next(redirect(filename, buffer), modes);
}

int usleep(useconds_t useconds)
{
	struct timespec time = { useconds / 1000000, useconds % 1000000 * 1000L };

	return redirect_root ? 0 : nanosleep(&time, NULL);
}
