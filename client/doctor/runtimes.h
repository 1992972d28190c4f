/* The inference runtimes that a process has loaded, known by their files. */
#pragma once

#include <sys/types.h>

#include "lib/base.h"

typedef struct Runtime {
	const char *name;
	const char *files[3];        /* how the name of one of its files begins */
	const char *variable;        /* that numapin run sets to size its pool; NULL for none */
	const char *api;             /* how a program sizes it */
	const char *serial;          /* what it is known to do on one thread; may be NULL */
	const char *former_variable; /* that older versions read instead; may be NULL */
	bool variable_is_new;        /* older versions ignore it */
	bool leaves_mask;            /* it can pin workers to any of the host's cores */
	bool is_openmp;
} Runtime;

typedef struct Library {
	const Runtime *runtime;
	pid_t pid;
	char *path;
} Library;

/* Zeroed, it is empty. */
typedef struct Libraries {
	Library *items;
	size_t count;
} Libraries;

/* By index, those whose pools are most in the way first. NULL past the last. */
const Runtime *runtime_at(size_t index);

/* NULL for a file that belongs to none. */
const Runtime *runtime_of_file(const char *path);

/* Adds one file for each of a process's runtimes, and every one of OpenMP's. */
int libraries_add(Libraries *libraries, pid_t pid);
void libraries_clear(Libraries *libraries);

const Library *libraries_find(const Libraries *libraries, const Runtime *runtime);

/* That of the runtime which most likely owns the busy threads, or NULL. */
const Library *libraries_main(const Libraries *libraries);

/* Whether this very version reads its runtime's variable. */
bool library_reads_variable(const Library *library);
