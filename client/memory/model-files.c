#include "client/memory/model-files.h"

#include <fts.h>

#include "client/memory/model-names.h"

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
 * Follows links, as a Hugging Face cache needs. Hidden entries, such as the .git that holds a
 * second copy of the weights, are left out.
 */
static int add_tree(const char *path, ModelFiles *files, Error *error)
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
	return r;
}

/* A runtime is given one shard, and finds the others beside it. */
static int add_siblings(const char *path, ModelFiles *files, Error *error)
{
	_cleanup_(closedirp) DIR *folder = NULL;
	char set[NAME_MAX + 1], sibling[PATH_MAX + NAME_MAX];
	int length = (int)(basename(path) - path), r = 0;

	snprintf(set, sizeof(set), "%s", path + length);
	snprintf(sibling, sizeof(sibling), "%.*s.", length, path);
	if (model_name_to_set(set))
		folder = opendir(sibling);
	for (const struct dirent *entry; r >= 0 && folder && (entry = readdir(folder));) {
		char other[NAME_MAX + 1];

		snprintf(other, sizeof(other), "%s", entry->d_name);
		snprintf(sibling, sizeof(sibling), "%.*s%s", length, path, entry->d_name);
		if (model_name_to_set(other) && streq(other, set))
			r = add_tree(sibling, files, error);
	}
	return r;
}

static int by_path(const void *a, const void *b)
{
	return strcmp(((const ModelFile *)a)->path, ((const ModelFile *)b)->path);
}

static int by_identity(const ModelFile *first, const ModelFile *second)
{
	if (first->device != second->device)
		return first->device < second->device ? -1 : 1;
	return (first->inode > second->inode) - (first->inode < second->inode);
}

/* In a Hugging Face cache, a link's name tells what the file is, and its blob's does not. */
static int by_identity_and_best_name(const void *a, const void *b)
{
	const ModelFile *first = a, *second = b;

	if (by_identity(first, second) != 0)
		return by_identity(first, second);
	return (model_name_is_weights(second->path) - model_name_is_weights(first->path))
		       ?: by_path(a, b);
}

static void drop_left_out(ModelFiles *files)
{
	size_t kept = 0;

	ARRAY_FOREACH(file, files->items, files->count)
		if (file->left_out)
			free(file->path);
		else
			files->items[kept++] = *file;
	files->count = kept;
}

static void drop_second_names(ModelFiles *files)
{
	qsort(files->items, files->count, sizeof(ModelFile), by_identity_and_best_name);
	for (size_t i = 1; i < files->count; i++)
		files->items[i].left_out = by_identity(&files->items[i], &files->items[i - 1]) == 0;
	drop_left_out(files);
	qsort(files->items, files->count, sizeof(ModelFile), by_path);
}

int model_files_find(const char *path, ModelFiles *files, Error *error)
{
	struct stat status;
	int r = add_tree(path, files, error);

	files->is_folder = stat(path, &status) == 0 && S_ISDIR(status.st_mode);
	if (r >= 0 && !files->is_folder)
		r = add_siblings(path, files, error);
	if (r < 0 || files->count == 0)
		return r;
	drop_second_names(files);
	if (files->is_folder)
		r = model_names_mark_copies(path, files);
	else
		files->main = files->items[0].path;
	drop_left_out(files);
	ARRAY_FOREACH(file, files->items, files->count)
		files->size = model_size_add(files->size, file->size);
	return r;
}
