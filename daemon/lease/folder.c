#include "daemon/lease/folder.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "daemon/base/log.h"
#include "daemon/lease/stored.h"
#include "lib/clock.h"
#include "lib/file.h"

#define PAUSE_NAME "paused"
#define LOCK_PATIENCE (10 * USEC_PER_SEC)
#define LOCK_PAUSE_MAX (5 * USEC_PER_MSEC)
#define LEASE_FILE_MAX (16 << 20)
#define FOLDER_MODE 0711
#define PAGE_FLAGS (O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC)
#define BATCH_LINK "batch"
#define FILE_NAME_MAX 32
#define FILE_NAME(id, ending) file_name((id), (ending), (char[FILE_NAME_MAX]){ 0 })

static const char *file_name(const char *id, const char *ending, char *buffer)
{
	snprintf(buffer, FILE_NAME_MAX, "%s.%s", id, ending);
	return buffer;
}

static int open_private(int parent, const char *name, const char *shown, Error *error)
{
	_cleanup_(closep) int fd =
		openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return error_set(error, -errno, "cannot open the lease folder %s: %m", shown);
	if (status.st_uid != geteuid() || (status.st_mode & (S_IWGRP | S_IWOTH)))
		return error_set(error, -EPERM,
				 "the lease folder %s is another user's, or others can write to it",
				 shown);
	/* A job reaches its page, whose name it is told, under any user. */
	if ((status.st_mode & ALLPERMS) != FOLDER_MODE)
		(void)fchmod(fd, FOLDER_MODE);
	return TAKE_FD(fd);
}

int folder_open(const char *base, Error *error)
{
	_cleanup_(closep) int parent = -1;
	char boot[64];
	int r;

	r = directory_create(base, 0700);
	if (r < 0)
		return error_set(error, r, "cannot create the lease folder %s: %s", base,
				 strerror(-r));
	parent = open_private(AT_FDCWD, base, base, error);
	if (parent < 0)
		return parent;
	r = file_read_small(boot, sizeof(boot), "/proc/sys/kernel/random/boot_id");
	if (r < 0)
		return error_set(error, r, "cannot read the boot id from /proc: %s", strerror(-r));
	if (mkdirat(parent, boot, 0700) < 0 && errno != EEXIST)
		return error_set(error, -errno, "cannot write to the lease folder %s: %m", base);
	return open_private(parent, boot, base, error);
}

int folder_lock(int folder, Error *error)
{
	uint64_t deadline = now_usec() + LOCK_PATIENCE;

	for (uint64_t pause = 100; flock(folder, LOCK_EX | LOCK_NB) < 0;
	     pause = MIN(2 * pause, LOCK_PAUSE_MAX)) {
		if (errno != EWOULDBLOCK)
			return error_set(error, -EIO, "cannot lock the lease folder: %m");
		if (now_usec() > deadline) {
			error_format(error,
				     "another numapind has kept the lease folder locked for 10 s");
			error_hint(error,
				   "continue one that is stopped, or give each service a state "
				   "folder of its own");
			return -ETIMEDOUT;
		}
		usleep(pause);
	}
	return 0;
}

void folder_unlock(int folder)
{
	(void)flock(folder, LOCK_UN);
}

static int read_one(int folder, const char *name, const Topology *topology, Leases *leases)
{
	_cleanup_(json_decrefp) json_t *object = NULL;
	_cleanup_(lease_freep) Lease *lease = calloc(1, sizeof(*lease));
	_cleanup_(freep) char *text = NULL;
	char aside[NAME_MAX + 16];
	int r;

	r = lease ? file_read(folder, name, LEASE_FILE_MAX, &text, NULL) : -ENOMEM;
	if (r < 0 && r != -EFBIG)
		return r;
	object = json_loads(text ?: "", 0, NULL);
	r = lease_from_stored(object, topology, lease);
	if (r == -EINVAL || (r >= 0 && !streq(name, FILE_NAME(lease->id, "json")))) {
		snprintf(aside, sizeof(aside), "%s.damaged", name);
		log_message(LOG_ERR, "the lease file %s is damaged, and is set aside", name);
		(void)renameat(folder, name, folder, aside);
		return 0;
	}
	if (r < 0 || !ARRAY_GROW(leases->items, leases->count))
		return -ENOMEM;
	leases->items[leases->count++] = TAKE_PTR(lease);
	return 0;
}

static int by_age(const void *a, const void *b)
{
	const Lease *first = *(Lease *const *)a, *second = *(Lease *const *)b;

	if (first->created == second->created)
		return (int)first->instance - (int)second->instance;
	return (first->created > second->created) - (first->created < second->created);
}

/* The marker is a symlink, because symlinkat() creates it and its content atomically. */
void folder_begin_batch(int folder, uint64_t created)
{
	char text[32];

	snprintf(text, sizeof(text), "%ju", (uintmax_t)created);
	/* A folder that refuses the link refuses the leases too, which is reported. */
	if (symlinkat(text, folder, BATCH_LINK) < 0)
		return;
}

void folder_end_batch(int folder)
{
	(void)unlinkat(folder, BATCH_LINK, 0);
}

static void drop_unfinished_batch(int folder, Leases *leases)
{
	char text[32] = "";
	size_t kept = 0;

	if (readlinkat(folder, BATCH_LINK, text, sizeof(text) - 1) < 0)
		return;
	LEASES_FOREACH(lease, leases)
		if (lease->created == strtoull(text, NULL, 10)) {
			folder_remove(folder, lease);
			lease_free(lease);
		} else {
			leases->items[kept++] = lease;
		}
	leases->count = kept;
	folder_end_batch(folder);
}

/* Writes in place. It avoids mmap(): a job could truncate the file and cause a SIGBUS. */
static int write_page(int fd, PageFile file)
{
	PageFile old = {};
	Page *page = &file.page;
	bool is_new = pread(fd, &old, sizeof(old), 0) < (ssize_t)sizeof(Page);

	page->moves = is_new ? 0 : old.page.moves + !id_set_equal(&old.page.cpus, &page->cpus);
	page->checksum = page_checksum(page);
	if (is_new && fchmod(fd, 0644) < 0)
		return -errno;
	if (!is_new && old.page.checksum == page->checksum && old.seat == file.seat)
		return 0;
	return pwrite(fd, &file, sizeof(file), 0) == sizeof(file) ? 0 : -EIO;
}

/* Processes that outlast the lease go back to their own counts. */
static void remove_page(int folder, const char *name)
{
	_cleanup_(closep) int fd = openat(folder, name, O_RDWR | PAGE_FLAGS);

	if (fd < 0)
		return;
	(void)write_page(fd, (PageFile){ { .version = PAGE_VERSION } });
	(void)unlinkat(folder, name, 0);
}

static bool names_page(const Leases *leases, const char *name)
{
	LEASES_FOREACH(lease, leases)
		if (streq(startswith(name, lease->page) ?: "", ".page"))
			return true;
	return false;
}

/* Removes pages that have no lease. Their jobs would otherwise stay shrunk or asleep. */
static void remove_lost_pages(int folder, DIR *directory, const Leases *leases)
{
	rewinddir(directory);
	for (const struct dirent *entry; (entry = readdir(directory));)
		if (streq(strrchr(entry->d_name, '.') ?: "", ".page") &&
		    !names_page(leases, entry->d_name))
			remove_page(folder, entry->d_name);
}

int folder_read(int folder, const Topology *topology, Leases *leases)
{
	_cleanup_(closep) int fd = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	_cleanup_(closedirp) DIR *directory = fd < 0 ? NULL : fdopendir(fd);
	int r = 0;

	if (!directory)
		return -errno;
	(void)TAKE_FD(fd);
	for (const struct dirent *entry; r >= 0 && (entry = readdir(directory));)
		if (streq(strrchr(entry->d_name, '.') ?: "", ".json"))
			r = read_one(folder, entry->d_name, topology, leases);
	if (r >= 0) {
		drop_unfinished_batch(folder, leases);
		remove_lost_pages(folder, directory, leases);
	}
	if (leases->count)
		qsort(leases->items, leases->count, sizeof(Lease *), by_age);
	return r;
}

int folder_write(int folder, const Lease *lease)
{
	_cleanup_(json_decrefp) json_t *object = lease_to_stored(lease);
	_cleanup_(freep) char *text = json_dumps(object, JSON_COMPACT);
	_cleanup_(closep) int fd = -1;
	int r;

	if (!text)
		return -ENOMEM;
	/* The folder is locked, so one temporary name will do, and crashes pile up no files. */
	fd = openat(folder, "new", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	r = fd < 0 ? -errno : file_write_all(fd, text, strlen(text));
	if (r >= 0 && renameat(folder, "new", folder, FILE_NAME(lease->id, "json")) < 0)
		r = -errno;
	return r;
}

int folder_open_page(int folder, const Lease *lease, int flags)
{
	int fd;

	if (!lease->page[0])
		return -ENOENT;
	fd = openat(folder, FILE_NAME(lease->page, "page"), flags | PAGE_FLAGS, 0644);
	return fd < 0 ? -errno : fd;
}

int folder_write_page(int folder, const Lease *lease, const Page *page)
{
	_cleanup_(closep) int fd = folder_open_page(folder, lease, O_RDWR | O_CREAT);

	return fd < 0 ? fd : write_page(fd, (PageFile){ *page, lease_seat(lease) });
}

int folder_page_path(int folder, const Lease *lease, char path[static PATH_MAX])
{
	char link[32], name[PATH_MAX] = "";

	snprintf(link, sizeof(link), "/proc/self/fd/%d", folder);
	if (!lease->page[0] || readlink(link, name, sizeof(name) - 1) < 0)
		return -ENOENT;
	return snprintf(path, PATH_MAX, "%s/%s", name, FILE_NAME(lease->page, "page")) < PATH_MAX
		       ? 0
		       : -ENAMETOOLONG;
}

void folder_remove(int folder, const Lease *lease)
{
	if (lease->page[0])
		remove_page(folder, FILE_NAME(lease->page, "page"));
	(void)unlinkat(folder, FILE_NAME(lease->id, "hold"), 0);
	(void)unlinkat(folder, FILE_NAME(lease->id, "json"), 0);
}

bool folder_is_paused(int folder)
{
	return faccessat(folder, PAUSE_NAME, F_OK, 0) == 0;
}

int folder_set_paused(int folder, bool paused)
{
	int r = paused ? mknodat(folder, PAUSE_NAME, S_IFREG | 0600, 0)
		       : unlinkat(folder, PAUSE_NAME, 0);

	return r < 0 && folder_is_paused(folder) != paused ? -errno : 0;
}

int folder_hold(int folder, const char *id)
{
	_cleanup_(closep) int fd =
		openat(folder, FILE_NAME(id, "hold"), O_RDONLY | O_CREAT | O_CLOEXEC, 0400);

	return fd < 0 || flock(fd, LOCK_SH | LOCK_NB) < 0 ? -errno : TAKE_FD(fd);
}

bool folder_is_held(int folder, const char *id)
{
	_cleanup_(closep) int fd = openat(folder, FILE_NAME(id, "hold"), O_RDONLY | O_CLOEXEC);

	/* In doubt it is held: a core must never go to two jobs. */
	return fd < 0 ? errno != ENOENT : flock(fd, LOCK_EX | LOCK_NB) < 0;
}
