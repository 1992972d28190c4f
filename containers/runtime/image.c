#include "containers/runtime/image.h"

#include <link.h>
#include <linux/openat2.h>
#include <stddef.h>
#include <sys/syscall.h>

/* The names of an object's symbols and versions lie well inside this much of it. */
#define HEAD_SIZE (256U << 10)

#if defined(__aarch64__)
#define MACHINE "aarch64"
#else
#define MACHINE "x86_64"
#endif

typedef struct FileHead {
	char bytes[HEAD_SIZE + 1];
	size_t size;
} FileHead;

static int find_in_root(int root, const char *path)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC,
				.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };

	return (int)syscall(SYS_openat2, root, path, &how, sizeof(how));
}

/* Takes over `found`, an O_PATH descriptor. To open a device or a pipe would have effects. */
static bool read_head(int found, FileHead *head)
{
	_cleanup_(closep) int path_fd = found, fd = -1;
	struct stat status;
	ssize_t size;
	char link[32];

	if (path_fd < 0 || fstat(path_fd, &status) < 0 || !S_ISREG(status.st_mode))
		return false;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", path_fd);
	fd = open(link, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	size = read(fd, head->bytes, HEAD_SIZE);
	if (size < (ssize_t)sizeof(ElfW(Ehdr)))
		return false;
	head->size = size;
	head->bytes[size] = '\0';
	return true;
}

static bool is_same_machine(const FileHead *a, const FileHead *b)
{
	size_t machine = offsetof(ElfW(Ehdr), e_machine);

	return memcmp(a->bytes, b->bytes, EI_VERSION) == 0 &&
	       memcmp(a->bytes + machine, b->bytes + machine, sizeof(ElfW(Half))) == 0;
}

/* By the names alone, since root should not follow the offsets in a stranger's file. */
static bool has_versions(const FileHead *libc, const FileHead *library)
{
	static const char start[] = "\0GLIBC_";
	const char *end = library->bytes + library->size;

	for (const char *name = library->bytes;
	     (name = memmem(name, end - name, start, sizeof(start) - 1)); name++)
		if (!memmem(libc->bytes, libc->size, name, strlen(name + 1) + 2))
			return false;
	return true;
}

bool image_can_load(const char *root, const char *library)
{
	static const char *const places[] = {
		"lib/" MACHINE "-linux-gnu/libc.so.6",
		"usr/lib/" MACHINE "-linux-gnu/libc.so.6",
		"lib64/libc.so.6",
		"usr/lib64/libc.so.6",
		"lib/libc.so.6",
		"usr/lib/libc.so.6",
	};
	_cleanup_(freep) FileHead *own = malloc(sizeof(*own)), *libc = malloc(sizeof(*libc));
	_cleanup_(closep) int fd = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
	/* A program of musl's dies of a preload that it cannot link. */
	_cleanup_(closep) int musl = find_in_root(fd, "lib/ld-musl-" MACHINE ".so.1");

	if (!own || !libc || musl >= 0 || !read_head(open(library, O_PATH | O_CLOEXEC), own))
		return false;
	ARRAY_FOREACH(place, places, ELEMENTSOF(places))
		if (read_head(find_in_root(fd, *place), libc) && is_same_machine(libc, own))
			return has_versions(libc, own);
	return false;
}
