/* The inference runtimes that a process has loaded, known by their files. */
#pragma once

#include "lib/runtime.h"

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

/* Adds one file for each of a process's runtimes, and every one of OpenMP's. */
int libraries_add(Libraries *libraries, pid_t pid);
void libraries_clear(Libraries *libraries);

const Library *libraries_find(const Libraries *libraries, const Runtime *runtime);

/* The library of the runtime that most likely owns the busy threads, or NULL. */
const Library *libraries_main(const Libraries *libraries);

/* Whether this very version reads its runtime's variable. */
bool library_reads_variable(const Library *library);
