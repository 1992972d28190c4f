/* The files of a model. */
#pragma once

#include <sys/stat.h>

#include "lib/error.h"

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

/*
 * Follows links, as a Hugging Face cache needs, and lists each regular file once. Hidden entries,
 * such as the .git that holds a second copy of the weights, are left out.
 */
int model_files_find(const char *path, ModelFiles *files, Error *error);
void model_files_clear(ModelFiles *files);
