#include "client/memory/model.h"

#include <fts.h>
#include <sys/mman.h>

#include "client/memory/pages.h"
#include "client/observe/memory.h"
#include "client/output/output.h"
#include "lib/clock.h"
#include "lib/file.h"
#include "lib/text.h"

/* Far more than any model has, and far fewer than a home folder given by mistake. */
#define ENTRIES_MAX 100000
#define SAMPLES 256
/* The share of the model that a node must cache to be preferred. */
#define CACHED_SHARE_MIN 0.05
/* Where mincore() does not work, one page is tested for this many. */
#define GUESS_PAGES 512

typedef struct ModelFile {
	char *path;
	uint64_t size;
	dev_t device;
	ino_t inode;
} ModelFile;

/* Zeroed, it is empty. */
typedef struct ModelFiles {
	ModelFile *items;
	size_t count;
	uint64_t size;
} ModelFiles;

/* An open file, mapped with nothing faulted in. */
typedef struct FileMap {
	int fd;
	char *base;
	size_t pages;
	bool mincore_fails; /* it calls every page cached, in a file that one cannot write to */
} FileMap;

DEFINE_CLEANUP(FTS *, fts_close)

static void model_files_clear(ModelFiles *files)
{
	ARRAY_FOREACH(file, files->items, files->count)
		free(file->path);
	free(files->items);
	*files = (ModelFiles){};
}

static int add_file(ModelFiles *files, const FTSENT *entry)
{
	const struct stat *status = entry->fts_statp;
	char *path;

	if (!ARRAY_GROW(files->items, files->count) || !(path = strdup(entry->fts_path)))
		return -ENOMEM;
	files->items[files->count++] =
		(ModelFile){ path, status->st_size, status->st_dev, status->st_ino };
	return 0;
}

static int by_identity(const void *a, const void *b)
{
	const ModelFile *first = a, *second = b;

	if (first->device != second->device)
		return first->device < second->device ? -1 : 1;
	return (first->inode > second->inode) - (first->inode < second->inode);
}

static void drop_doubles(ModelFiles *files)
{
	size_t kept = 0;

	if (files->count)
		qsort(files->items, files->count, sizeof(ModelFile), by_identity);
	ARRAY_FOREACH(file, files->items, files->count)
		if (kept && by_identity(file, &files->items[kept - 1]) == 0) {
			free(file->path);
		} else {
			files->size = MIN(files->size + file->size, (uint64_t)INT64_MAX);
			files->items[kept++] = *file;
		}
	files->count = kept;
}

static int visit(FTS *tree, FTSENT *entry, ModelFiles *files, Error *error)
{
	bool top = entry->fts_level == FTS_ROOTLEVEL;
	int cause = entry->fts_errno;

	if (!top && entry->fts_name[0] == '.')
		return fts_set(tree, entry, FTS_SKIP);
	switch (entry->fts_info) {
	case FTS_F:
		if (access(entry->fts_path, R_OK) == 0)
			return add_file(files, entry);
		cause = errno;
		break;
	case FTS_DNR:
	case FTS_ERR:
	case FTS_NS:
		break;
	case FTS_SLNONE:
		if (!top)
			return 0;
		cause = ENOENT;
		break;
	case FTS_DEFAULT:
		return top ? error_set(error, -EIO,
				       "the model %.300s is neither a file nor a folder",
				       entry->fts_path)
			   : 0;
	default:
		return 0;
	}
	return error_set(error, -EIO, "cannot read the model %.300s: %s", entry->fts_path,
			 strerror(cause));
}

/*
 * Follows links, as a Hugging Face cache needs, and lists each regular file once. Hidden entries,
 * such as the .git that holds a second copy of the weights, are left out.
 */
static int model_files_find(const char *path, ModelFiles *files, Error *error)
{
	_cleanup_(fts_closep) FTS *tree =
		fts_open((char *[]){ (char *)path, NULL }, FTS_LOGICAL | FTS_NOCHDIR, NULL);
	size_t entries = 0;
	int r = 0;

	if (!tree)
		return error_set(error, -EIO, "cannot read the model %.300s: %m", path);
	for (FTSENT *entry; r >= 0 && (entry = fts_read(tree));)
		if (++entries > ENTRIES_MAX)
			r = error_set(error, -EIO,
				      "%.300s has over %d entries: name the model's own folder",
				      path, ENTRIES_MAX);
		else
			r = visit(tree, entry, files, error);
	drop_doubles(files);
	return r;
}

int model_book(Request *request, Error *error)
{
	_cleanup_(model_files_clear) ModelFiles files = {};
	int r = request->model ? model_files_find(request->model, &files, error) : 0;

	request->memory = MIN(request->memory + files.size, (uint64_t)INT64_MAX);
	return r;
}

static void file_map_close(FileMap *map)
{
	if (map->base)
		munmap(map->base, (map->pages + 1) * getpagesize());
	closep(&map->fd);
}

static int file_map_open(const ModelFile *file, FileMap *map)
{
	size_t page = getpagesize();
	unsigned char cached = 0;
	void *base;

	map->fd = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	map->pages = howmany(file->size, page);
	if (map->fd < 0)
		return -errno;
	base = mmap(NULL, (map->pages + 1) * page, PROT_READ, MAP_SHARED, map->fd, 0);
	if (base == MAP_FAILED)
		return -errno;
	map->base = base;
	/* Looking must not read ahead, which would fill the cache on the wrong node. */
	(void)madvise(base, map->pages * page, MADV_RANDOM);
	(void)posix_fadvise(map->fd, 0, 0, POSIX_FADV_RANDOM);
	map->mincore_fails =
		mincore(map->base + map->pages * page, page, &cached) < 0 || cached & 1;
	return 0;
}

static void find_cached(const FileMap *map, size_t first, size_t count, unsigned char *cached)
{
	size_t page = getpagesize();

	if (!map->mincore_fails && mincore(map->base + first * page, count * page, cached) == 0)
		return;
	for (size_t i = 0; i < count; i += GUESS_PAGES) {
		size_t run = MIN(count - i, GUESS_PAGES);

		memset(cached + i,
		       file_is_cached_at(map->fd, (off_t)((first + i + run / 2) * page)), run);
	}
}

/* Only a mapped page can be located or moved. Reading it would be SIGBUS if the file has shrunk. */
static void fault_in(const FileMap *map, size_t first, size_t count)
{
	size_t page = getpagesize();
	char *start = map->base + first * page;

#ifdef MADV_POPULATE_READ
	if (madvise(start, count * page, MADV_POPULATE_READ) == 0 || errno != EINVAL)
		return;
#endif
	(void)mmap(start, count * page, PROT_READ, MAP_SHARED | MAP_FIXED | MAP_POPULATE, map->fd,
		   (off_t)(first * page));
}

/* Appends the cached pages of a range to the batch. */
static void add_cached_pages(const FileMap *map, size_t first, size_t count, PageBatch *batch)
{
	unsigned char cached[BATCH_PAGES];

	find_cached(map, first, count, cached);
	for (size_t i = 0, end; i < count; i = end + 1) {
		for (end = i; end < count && cached[end] & 1; end++)
			batch->addresses[batch->count++] =
				map->base + (first + end) * getpagesize();
		if (end > i)
			fault_in(map, first + i, end - i);
	}
}

/* Returns where in the next file the samples go on. */
static uint64_t sample_file(const ModelFile *file, uint64_t offset, uint64_t stride, unsigned *hits)
{
	_cleanup_(file_map_close) FileMap map = { -1 };
	bool open = offset < file->size && file_map_open(file, &map) >= 0;
	PageBatch batch;

	batch.count = 0;
	for (; offset < file->size; offset += stride)
		if (open && batch.count < BATCH_PAGES)
			add_cached_pages(&map, offset / getpagesize(), 1, &batch);
	if (batch_keep_away(0, &batch, &(IdSet){}) >= 0)
		ARRAY_FOREACH(node, batch.nodes, batch.count)
			if (*node < NODE_LIMIT)
				hits[*node]++;
	return offset - file->size;
}

void model_add_preference(const char *path, json_t *parameters)
{
	_cleanup_(model_files_clear) ModelFiles files = {};
	unsigned hits[NODE_LIMIT] = {}, most = 0;
	uint64_t stride, offset;
	IdSet nodes = {};

	if (!path || !host_has_several_nodes() || model_files_find(path, &files, NULL) < 0 ||
	    files.size == 0)
		return;
	stride = MAX(files.size / SAMPLES, (uint64_t)getpagesize());
	/* Sampling may cache the pages that it reads, so each run starts at another offset. */
	offset = now_usec() * getpagesize() % stride;
	ARRAY_FOREACH(file, files.items, files.count)
		offset = sample_file(file, offset, stride, hits);
	ARRAY_FOREACH(count, hits, NODE_LIMIT)
		most = MAX(most, *count);
	for (int node = 0; node < NODE_LIMIT; node++)
		if (4 * hits[node] > 3 * most &&
		    (double)(hits[node] * stride) >= CACHED_SHARE_MIN * (double)files.size)
			id_set_add(&nodes, node);
	if (!id_set_is_empty(&nodes))
		json_object_set_new(parameters, "preferred_nodes", json_id_set(&nodes));
}

typedef struct ModelMove {
	IdSet nodes;
	uint64_t size, seen, stayed;
} ModelMove;

/* The kernel moves only the pages that this process alone maps. */
static int bring_file(ModelMove *move, const ModelFile *file)
{
	_cleanup_(file_map_close) FileMap map = { -1 };
	PageBatch batch;
	size_t page = getpagesize();
	int r = file_map_open(file, &map);

	for (size_t first = 0, count; r >= 0 && first < map.pages; first += count) {
		count = MIN(map.pages - first, BATCH_PAGES);
		batch.count = 0;
		add_cached_pages(&map, first, count, &batch);
		r = batch_keep_away(0, &batch, &move->nodes);
		if (r < 0)
			break;
		if (batch.count)
			progress_show((double)(move->seen + first * page) / (double)move->size,
				      "bringing the model to node %.40s",
				      ID_SET_TEXT(&move->nodes));
		r = batch_move(0, &batch, &move->nodes, false);
		move->stayed += batch.count * page;
		/* Pages that stayed mapped here could not be moved by a job that starts now. */
		(void)madvise(map.base + first * page, count * page, MADV_DONTNEED);
	}
	move->seen += file->size;
	return r;
}

void model_bring(const char *path, const json_t *placement)
{
	_cleanup_(model_files_clear) ModelFiles files = {};
	ModelMove move;
	int r = 0;

	if (!path || !host_has_several_nodes() || model_files_find(path, &files, NULL) < 0)
		return;
	move = (ModelMove){ json_get_id_set(placement, "mems"), files.size };
	for (size_t i = 0; r >= 0 && i < files.count; i++)
		r = bring_file(&move, &files.items[i]);
	progress_end();
	if (r < 0)
		warning("cannot bring all of the model to node %.200s: %s",
			ID_SET_TEXT(&move.nodes), strerror(-r));
	else if ((double)move.stayed > CACHED_SHARE_MIN * (double)files.size)
		note("%s of the model stays on other nodes, where a running job maps it",
		     SIZE_TEXT(move.stayed));
}
