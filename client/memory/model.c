#include "client/memory/model.h"

#include <sys/mman.h>

#include "client/memory/model-files.h"
#include "client/memory/pages.h"
#include "client/observe/memory.h"
#include "client/output/output.h"
#include "lib/clock.h"
#include "lib/file.h"
#include "lib/text.h"

#define SAMPLES 256
/* The share of the model that a node must cache to be preferred. */
#define CACHED_SHARE_MIN 0.05
/* Where mincore() does not work, one page is tested for this many. */
#define GUESS_PAGES 512

/* An open file, mapped with nothing faulted in. */
typedef struct FileMap {
	int fd;
	char *base;
	size_t pages;
	bool mincore_fails; /* mincore() reports all pages cached for a file that we cannot write */
} FileMap;

int model_book(Request *request, Error *error)
{
	_cleanup_(model_files_clear) ModelFiles files = {};
	int r = request->model ? model_files_find(request->model, &files, error) : 0;

	request->memory = model_size_add(request->memory, files.size);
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

/*
 * Maps pages in, so that they can be located or moved. Touching them instead would raise SIGBUS if
 * the file has shrunk.
 */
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
		/* Unmap the pages: while we map them, another starting job cannot move them. */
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
