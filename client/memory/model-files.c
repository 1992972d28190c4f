#include "client/memory/model-files.h"

#include <fts.h>

/* Far more than any model has, and far fewer than a home folder given by mistake. */
#define ENTRIES_MAX 100000

DEFINE_CLEANUP(FTS *, fts_close)

void model_files_clear(ModelFiles *files)
{
	ARRAY_FOREACH(file, files->items, files->count)
		free(file->path);
	free(files->items);
	*files = (ModelFiles){};
}

static int add(ModelFiles *files, const FTSENT *entry)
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
			return add(files, entry);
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

int model_files_find(const char *path, ModelFiles *files, Error *error)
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
