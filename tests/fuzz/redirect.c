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
int openat(int directory, const char *path, int flags, ...)
{
	char buffer[PATH_MAX];

	return (int)syscall(SYS_openat, directory, redirect(path, buffer), flags, 0600);
}

int open(const char *path, int flags, ...)
{
	return openat(AT_FDCWD, path, flags);
}

DIR *opendir(const char *path)
{
	int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	return fd < 0 ? NULL : fdopendir(fd);
}

FILE *fopen(const char *path, const char *mode)
{
	FILE *(*next)(const char *, const char *) = dlsym(RTLD_NEXT, "fopen");
	char buffer[PATH_MAX];

	return next(redirect(path, buffer), mode);
}

int usleep(useconds_t usec)
{
	struct timespec time = { usec / 1000000, usec % 1000000 * 1000L };

	return redirect_root ? 0 : nanosleep(&time, NULL);
}
