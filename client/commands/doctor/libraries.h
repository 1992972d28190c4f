/* The code that a process has loaded, and the inference runtimes that its files belong to. */
#pragma once

#include "lib/runtime.h"

typedef struct Library {
	uintptr_t start, end;
	char *path;
	const Runtime *runtime; /* or NULL */
	unsigned hits;          /* how often a busy thread was found in it */
} Library;

/* Zeroed, it is empty. */
typedef struct Libraries {
	Library *items; /* by ascending address */
	size_t count;

	/* Its large mapped files that are not code, such as models, and the largest mapping's. */
	uint64_t data_bytes, largest_bytes;
	char *largest_path;
} Libraries;

/* From a text in the form of /proc/PID/maps. */
int libraries_parse(FILE *maps, Libraries *libraries);
int libraries_read(pid_t pid, Libraries *libraries);
void libraries_clear(Libraries *libraries);

/* These return NULL for none. `prefix` is how the name of the file begins. */
const Library *libraries_find(const Libraries *libraries, const Runtime *runtime);
const Library *libraries_named(const Libraries *libraries, const char *prefix);
Library *libraries_at(Libraries *libraries, uintptr_t address);

/* Whether the very version that a process has loaded reads its runtime's variable. */
bool libraries_read_variable(const Libraries *libraries, pid_t pid, const Runtime *runtime);
