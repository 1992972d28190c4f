#include "client/commands/doctor/libraries.h"

#include "client/observe/memory.h"
#include "lib/proc.h"

#define SEARCH_CHUNK (1 << 20)
#define SEARCH_LIMIT (1 << 30)

static int add_data(Libraries *libraries, const char *path, uint64_t bytes)
{
	if (bytes < LARGE_FILE || path_is_library(path) || path_is_shared_memory(path))
		return 0;
	libraries->data_bytes += bytes;
	if (bytes <= libraries->largest_bytes)
		return 0;
	free(libraries->largest_path);
	libraries->largest_bytes = bytes;
	libraries->largest_path = strdup(path);
	return libraries->largest_path ? 0 : -ENOMEM;
}

static int add_mapping(Libraries *libraries, char *line)
{
	Library library = { .start = strtoull(line, &line, 16), .path = strchr(line, '/') };

	if (*line != '-' || !library.path)
		return 0;
	library.end = strtoull(line + 1, &line, 16);
	library.path[strcspn(library.path, "\n")] = '\0';
	if (library.end <= library.start || strnlen(line, 4) < 4)
		return 0;
	/* Only code counts: a linker or a copy maps such files too. */
	if (line[3] != 'x')
		return add_data(libraries, library.path, library.end - library.start);
	library.runtime = runtime_of_file(library.path);
	if (!ARRAY_GROW(libraries->items, libraries->count) ||
	    !(library.path = strdup(library.path)))
		return -ENOMEM;
	libraries->items[libraries->count++] = library;
	return 0;
}

int libraries_parse(FILE *maps, Libraries *libraries)
{
	_cleanup_(freep) char *line = NULL;
	size_t size = 0;

	while (getline(&line, &size, maps) > 0)
		if (add_mapping(libraries, line) < 0)
			return -ENOMEM;
	return 0;
}

int libraries_read(pid_t pid, Libraries *libraries)
{
	_cleanup_(fclosep) FILE *maps = proc_open(pid, "maps");

	return maps ? libraries_parse(maps, libraries) : -errno;
}

void libraries_clear(Libraries *libraries)
{
	ARRAY_FOREACH(library, libraries->items, libraries->count)
		free(library->path);
	free(libraries->items);
	free(libraries->largest_path);
	*libraries = (Libraries){};
}

const Library *libraries_find(const Libraries *libraries, const Runtime *runtime)
{
	ARRAY_FOREACH(library, libraries->items, libraries->count)
		if (library->runtime == runtime)
			return library;
	return NULL;
}

const Library *libraries_named(const Libraries *libraries, const char *prefix)
{
	ARRAY_FOREACH(library, libraries->items, libraries->count)
		if (startswith(basename(library->path), prefix))
			return library;
	return NULL;
}

static int by_address(const void *key, const void *item)
{
	uintptr_t address = *(const uintptr_t *)key;
	const Library *library = item;

	return (address >= library->end) - (address < library->start);
}

Library *libraries_at(Libraries *libraries, uintptr_t address)
{
	if (!libraries->count)
		return NULL;
	return bsearch(&address, libraries->items, libraries->count, sizeof(Library), by_address);
}

static bool file_holds(int fd, const char *text)
{
	_cleanup_(freep) char *chunk = malloc(SEARCH_CHUNK);
	size_t length = strlen(text);
	ssize_t got;

	for (off_t at = 0; chunk && at < SEARCH_LIMIT; at += got - (ssize_t)length) {
		got = pread(fd, chunk, SEARCH_CHUNK, at);
		if (got <= (ssize_t)length)
			break;
		if (memmem(chunk, got, text, length))
			return true;
	}
	return false;
}

static bool library_holds(const Library *library, pid_t pid, const char *text)
{
	_cleanup_(closep) int fd = -1;
	char path[PATH_MAX + 32];
	struct stat status;

	snprintf(path, sizeof(path), "/proc/%d/root%s", pid, library->path);
	if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
		return false;
	fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
	return fd >= 0 && file_holds(fd, text);
}

bool libraries_read_variable(const Libraries *libraries, pid_t pid, const Runtime *runtime)
{
	if (!runtime->variable || !runtime->variable_is_new)
		return runtime->variable;
	/* File names carry no reliable version, but a library that reads it holds its name. */
	ARRAY_FOREACH(library, libraries->items, libraries->count)
		if (library->runtime == runtime && library_holds(library, pid, runtime->variable))
			return true;
	return false;
}
