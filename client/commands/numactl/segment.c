#include "client/commands/numactl/segment.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <sys/shm.h>

#include "client/commands/numactl/lists.h"
#include "client/output/output.h"
#include "lib/file.h"
#include "lib/text.h"

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

void segment_detach(Segment *segment)
{
	if (segment->start && segment->system_v)
		shmdt(segment->start - segment->offset);
	else if (segment->start)
		munmap(segment->start, segment->length);
	*segment = (Segment){};
}

static size_t huge_page_size(void)
{
	char text[8192];

	(void)file_read_small(text, sizeof(text), "/proc/meminfo");
	return text_number_after(text, "Hugepagesize:") << 10 ?: (size_t)getpagesize();
}

static int check_alignment(const SegmentSettings *settings, size_t page_size, Error *error)
{
	if (settings->offset % page_size == 0 && settings->length % page_size == 0)
		return 0;
	return error_set(error, -EINVAL, "--offset and --length must be whole pages of %s",
			 SIZE_TEXT(page_size));
}

static int need_length(const char *what, const char *path, Error *error)
{
	error_format(error, "%s %s does not exist", what, path);
	error_hint(error, "to create it, give --length first");
	return -ENOENT;
}

/* Fills in the range, within an object of `size` bytes whose last page may be partly used. */
static int choose_range(Segment *segment, const SegmentSettings *settings, uint64_t size,
			Error *error)
{
	uint64_t end = roundup(size, segment->page_size);

	if (settings->offset >= end || settings->length > end - settings->offset) {
		error_format(error, "the range lies past the end of the %" PRIu64 " bytes there",
			     size);
		error_hint(error, "check --offset and --length");
		return -ERANGE;
	}
	segment->offset = settings->offset;
	segment->length = settings->length ?: end - settings->offset;
	return 0;
}

/* Returns the segment's id. */
static int find_or_create(const char *key_path, const SegmentSettings *settings, Error *error)
{
	int id, flags = settings->huge ? SHM_HUGETLB : 0;
	uint64_t size = settings->offset + settings->length;
	key_t key;

	if (access(key_path, F_OK) < 0) {
		_cleanup_(closep) int fd = -1;

		if (settings->length == 0)
			return need_length("the key file", key_path, error);
		fd = open(key_path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY, settings->mode);
		if (fd < 0)
			return error_set(error, -errno, "cannot create %s: %m", key_path);
	}
	key = ftok(key_path, settings->project);
	if (key == -1)
		return error_set(error, -errno, "cannot make a key from %s: %m", key_path);
	id = shmget(key, settings->length, flags);
	if (id >= 0)
		return id;
	if (errno == EINVAL)
		return error_set(error, -ERANGE, "the segment of %s is shorter than --length",
				 key_path);
	if (errno != ENOENT)
		return error_set(error, -errno, "cannot open the segment of %s: %m", key_path);
	if (settings->length == 0)
		return need_length("the segment of", key_path, error);
	id = shmget(key, size, flags | IPC_CREAT | (settings->mode & ACCESSPERMS));
	if (id < 0)
		return error_set(error, -errno, "cannot create a segment of %s%s: %m",
				 SIZE_TEXT(size), settings->huge ? " in huge pages" : "");
	note("created shared memory segment %d, of %s, for %s", id, SIZE_TEXT(size), key_path);
	return id;
}

int segment_attach_key(Segment *segment, const char *key_path, const SegmentSettings *settings,
		       Error *error)
{
	struct shmid_ds status;
	char *base;
	int id, r;

	segment_detach(segment);
	segment->system_v = true;
	segment->page_size = settings->huge ? huge_page_size() : (size_t)getpagesize();
	r = check_alignment(settings, segment->page_size, error);
	if (r < 0)
		return r;
	id = find_or_create(key_path, settings, error);
	if (id < 0)
		return id;
	if (shmctl(id, IPC_STAT, &status) < 0)
		return error_set(error, -errno, "cannot read the segment of %s: %m", key_path);
	r = choose_range(segment, settings, status.shm_segsz, error);
	if (r < 0)
		return r;
	base = shmat(id, NULL, 0);
	if (base == (void *)-1)
		return error_set(error, -errno, "cannot attach the segment of %s: %m", key_path);
	segment->start = base + segment->offset;
	return 0;
}

int segment_attach_file(Segment *segment, const char *path, const SegmentSettings *settings,
			Error *error)
{
	const int flags = O_RDWR | O_CLOEXEC | O_NOCTTY;
	off_t end = settings->offset + settings->length;
	_cleanup_(closep) int fd = -1;
	struct stat status;
	char *start;
	int r;

	segment_detach(segment);
	r = check_alignment(settings, getpagesize(), error);
	if (r < 0)
		return r;
	/* In /dev/shm, fs.protected_regular may refuse O_CREAT on a file that another user made. */
	fd = open(path, flags);
	if (fd < 0 && errno == ENOENT) {
		if (settings->length == 0)
			return need_length("the file", path, error);
		fd = open(path, flags | O_CREAT, settings->mode);
	}
	if (fd < 0 || fstat(fd, &status) < 0)
		return error_set(error, -errno, "cannot open %s: %m", path);

	segment->page_size = MAX(status.st_blksize, getpagesize());
	r = check_alignment(settings, segment->page_size, error);
	if (r < 0)
		return r;
	if (settings->length > 0 && end > status.st_size) {
		if (ftruncate(fd, end) < 0)
			return error_set(error, -errno, "cannot extend %s: %m", path);
		status.st_size = end;
	}
	r = choose_range(segment, settings, status.st_size, error);
	if (r < 0)
		return r;
	start = mmap(NULL, segment->length, PROT_READ | PROT_WRITE, MAP_SHARED, fd,
		     segment->offset);
	if (start == MAP_FAILED)
		return error_set(error, -errno, "cannot map %s: %m", path);
	segment->start = start;
	return 0;
}

int segment_touch(const Segment *segment, Error *error)
{
	/* Where memory runs out this fails, while a touch would raise SIGBUS. */
	if (madvise(segment->start, segment->length, MADV_POPULATE_WRITE) == 0)
		return 0;
	if (errno == EFAULT || errno == ENOMEM) {
		error_format(error, "cannot allocate every page of the range");
		error_hint(error, "check the room in its file system and on its nodes");
		return -ENOMEM;
	}
	/* Before Linux 5.14. */
	numa_police_memory(segment->start, segment->length);
	return 0;
}

static int unreadable(const Segment *segment, size_t at, int code, Error *error)
{
	return error_set(error, code, "cannot inspect the page at offset %#" PRIx64 ": %s",
			 segment->offset + at, strerror(-code));
}

static void print_range(const Segment *segment, size_t from, size_t to)
{
	printf("%016" PRIx64 "-%016" PRIx64 ": ", segment->offset + from, segment->offset + to);
}

int segment_print_policies(const Segment *segment, Error *error)
{
	for (size_t from = 0, to; from < segment->length; from = to) {
		NodePolicy first, next;
		int r = node_policy_get(segment->start + from, &first);

		if (r < 0)
			return unreadable(segment, from, r, error);
		for (to = from + segment->page_size; to < segment->length; to += segment->page_size)
			if (node_policy_get(segment->start + to, &next) < 0 ||
			    !node_policy_equal(&first, &next))
				break;
		if (first.mode == NODE_POLICY_DEFAULT)
			continue;
		print_range(segment, from, to);
		printf("%s ", node_policy_name(&first));
		list_print("", &first.nodes);
	}
	return 0;
}

int segment_print_nodes(const Segment *segment, Error *error)
{
	for (size_t from = 0, to; from < segment->length; from = to) {
		int node = node_policy_node_at(segment->start + from);

		if (node < 0)
			return unreadable(segment, from, node, error);
		for (to = from + segment->page_size; to < segment->length; to += segment->page_size)
			if (node_policy_node_at(segment->start + to) != node)
				break;
		print_range(segment, from, to);
		printf("%d\n", node);
	}
	return 0;
}

/* `previous` is the node of the page before, or -1. */
static bool node_follows_policy(const NodePolicy *policy, int previous, int node)
{
	int next = id_set_next(&policy->nodes, previous);

	if (policy->mode != NODE_POLICY_INTERLEAVE || previous < 0)
		return id_set_has(&policy->nodes, node);
	return node == (next < 0 ? id_set_first(&policy->nodes) : next);
}

int segment_verify(const Segment *segment, const NodePolicy *policy, Error *error)
{
	int previous = -1;

	for (size_t at = 0; at < segment->length; at += segment->page_size) {
		NodePolicy found;
		int r = node_policy_get(segment->start + at, &found);
		int node = r < 0 ? r : node_policy_node_at(segment->start + at);

		if (node < 0)
			return unreadable(segment, at, node, error);
		if (!node_policy_equal(&found, policy) ||
		    !node_follows_policy(policy, previous, node))
			return error_set(error, -EXDEV,
					 "the page at offset %#" PRIx64
					 " is out of place: it lies on node %d, under policy %s %s",
					 segment->offset + at, node, node_policy_name(&found),
					 ID_SET_TEXT(&found.nodes));
		previous = node;
	}
	return 0;
}
