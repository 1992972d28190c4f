/* A file of numapind's that the job keeps open, and never maps: truncating it would kill the job.
 */
#pragma once

#include "lib/base.h"

/* Zeroed, it has no path. */
typedef struct HeldFile {
	char path[PATH_MAX]; /* a program may overwrite its variables */
	_Atomic int fd;      /* positive once it is open */
	_Atomic uint64_t device, inode;
} HeldFile;

/* Opens it, also where the program has closed it or numapind has made it anew. Not thread-safe. */
void held_file_open(HeldFile *file);

/* Returns -1 where the program has closed it, and may have its number for something else. */
int held_file_descriptor(const HeldFile *file);
