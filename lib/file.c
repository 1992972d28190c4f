#include "lib/file.h"

#include <sys/uio.h>

int file_read(int directory, const char *path, size_t limit, char **ret_text, size_t *ret_size)
{
	_cleanup_(closep) int fd = openat(directory, path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

	return fd < 0 ? -errno : file_read_fd(fd, limit, ret_text, ret_size);
}

int file_read_fd(int fd, size_t limit, char **ret_text, size_t *ret_size)
{
	_cleanup_(freep) char *text = NULL;
	size_t size = 0, capacity = 0;

	for (;;) {
		ssize_t got;

		if (size == capacity) {
			struct stat status;
			char *grown;

			/* Most files end in the first read, and need no fstat(). */
			if (size > 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
			    (size_t)status.st_size > limit)
				return -EFBIG;
			capacity = MIN(MAX(2 * capacity, 4095), limit) + 1;
			grown = realloc(text, capacity + 1);
			if (!grown)
				return -ENOMEM;
			text = grown;
		}
		got = TEMP_FAILURE_RETRY(read(fd, text + size, capacity - size));
		if (got < 0)
			return -errno;
		if (got == 0)
			break;
		size += got;
		if (size > limit)
			return -EFBIG;
	}
	text[size] = '\0';
	*ret_text = TAKE_PTR(text);
	if (ret_size)
		*ret_size = size;
	return 0;
}

int file_read_small(char *buffer, size_t size, const char *path_format, ...)
{
	_cleanup_(closep) int fd = -1;
	char path[PATH_MAX];
	ssize_t got;

	buffer[0] = '\0';
	FORMAT_INTO(path, path_format);
	fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	if (fd < 0)
		return -errno;
	got = TEMP_FAILURE_RETRY(read(fd, buffer, size - 1));
	if (got < 0)
		return -errno;
	if (got > 0 && buffer[got - 1] == '\n')
		got--;
	buffer[got] = '\0';
	return 0;
}

int file_read_id_set(const char *path, IdSet *ret_set)
{
	char text[ID_SET_TEXT_MAX];
	int r = file_read_small(text, sizeof(text), "%s", path);

	return r < 0 ? r : id_set_parse(text, ret_set);
}

bool file_is_cached_at(int fd, off_t offset)
{
	char byte;

	return preadv2(fd, &(struct iovec){ &byte, 1 }, 1, offset, RWF_NOWAIT) >= 0 ||
	       errno != EAGAIN;
}

int file_write_all(int fd, const void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t written =
			TEMP_FAILURE_RETRY(write(fd, (const char *)data + done, size - done));

		if (written < 0)
			return -errno;
		done += written;
	}
	return 0;
}

int directory_create(const char *path, mode_t mode)
{
	_cleanup_(freep) char *copy = NULL;

	if (mkdir(path, mode) == 0 || errno == EEXIST)
		return 0;
	if (errno != ENOENT || !path[0])
		return -errno;
	copy = strdup(path);
	if (!copy)
		return -ENOMEM;
	for (char *slash = strchr(copy + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		if (mkdir(copy, mode) < 0 && errno != EEXIST)
			return -errno;
		*slash = '/';
	}
	return mkdir(path, mode) == 0 || errno == EEXIST ? 0 : -errno;
}

char *program_path(const char *variable, const char *name, const char *installed_in)
{
	const char *named = secure_getenv(variable);
	char self[PATH_MAX] = "", *slash, *path;

	if (named && named[0])
		return strdup(named);
	if (readlink("/proc/self/exe", self, sizeof(self) - 1) > 0 &&
	    (slash = strrchr(self, '/'))) {
		*slash = '\0';
		if (asprintf(&path, "%s/%s", self, name) < 0)
			return NULL;
		if (access(path, F_OK) == 0)
			return path;
		free(path);
	}
	return asprintf(&path, "%s/%s", installed_in, name) < 0 ? NULL : path;
}

int user_state_directory(char **ret_path)
{
	const char *own = getenv_nonempty("NUMAPIN_STATE_DIR"), *state = getenv("XDG_STATE_HOME");
	const char *home = getenv_nonempty("HOME");
	char *path;
	int r;

	if (own)
		r = asprintf(&path, "%s", own);
	else if (state && state[0] == '/')
		r = asprintf(&path, "%s/numapin", state);
	else if (home)
		r = asprintf(&path, "%s/.local/state/numapin", home);
	else
		return -ENOENT;
	if (r < 0)
		return -ENOMEM;
	*ret_path = path;
	return 0;
}
