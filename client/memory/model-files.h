/* Finds a model's files, for booking its memory, guessing its workload and moving its pages. */
#pragma once

#include "lib/error.h"

typedef struct ModelFile {
	char *path;
	uint64_t size;
	dev_t device;
	ino_t inode;
	bool left_out; /* only while the list is made */
} ModelFile;

/* Zeroed, it is empty. */
typedef struct ModelFiles {
	ModelFile *items; /* by path */
	size_t count;
	uint64_t size;
	const char *main; /* the path to read a header from; NULL if no file looks like weights */
	bool is_folder;
} ModelFiles;

/*
 * A file comes with its other shards. A folder gives all that is below it, but only one copy of
 * the same weights. The caller clears `files` after a failure too.
 */
int model_files_find(const char *path, ModelFiles *files, Error *error);
void model_files_clear(ModelFiles *files);

/* Saturates, since sparse files can add up to more than a request's 63 bits. */
static inline uint64_t model_size_add(uint64_t a, uint64_t b)
{
	return MIN(a + b, (uint64_t)INT64_MAX);
}
