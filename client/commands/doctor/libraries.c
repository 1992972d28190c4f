#include "client/commands/doctor/libraries.h"

#include "lib/proc.h"

#define SEARCH_CHUNK (1 << 20)
#define SEARCH_LIMIT (1 << 30)

static bool is_listed(const Libraries *libraries, const Library *new)
{
	ARRAY_FOREACH(library, libraries->items, libraries->count)
		if (library->pid == new->pid && library->runtime == new->runtime &&
		    (!new->runtime->is_openmp || streq(library->path, new->path)))
			return true;
	return false;
}

int libraries_add(Libraries *libraries, pid_t pid)
{
	_cleanup_(fclosep) FILE *maps = proc_open(pid, "maps");
	_cleanup_(freep) char *line = NULL;
	size_t size = 0;

	if (!maps)
		return -errno;
	while (getline(&line, &size, maps) > 0) {
		Library library = { .pid = pid, .path = strchr(line, '/') };

		/* Only code counts: a linker or a copy maps such files too. */
		if (!library.path || !strstr(line, "xp "))
			continue;
		library.path[strcspn(library.path, "\n")] = '\0';
		library.runtime = runtime_of_file(library.path);
		if (!library.runtime || is_listed(libraries, &library))
			continue;
		if (!ARRAY_GROW(libraries->items, libraries->count) ||
		    !(library.path = strdup(library.path)))
			return -ENOMEM;
		libraries->items[libraries->count++] = library;
	}
	return 0;
}

void libraries_clear(Libraries *libraries)
{
	ARRAY_FOREACH(library, libraries->items, libraries->count)
		free(library->path);
	free(libraries->items);
	*libraries = (Libraries){};
}

const Library *libraries_find(const Libraries *libraries, const Runtime *runtime)
{
	ARRAY_FOREACH(library, libraries->items, libraries->count)
		if (library->runtime == runtime)
			return library;
	return NULL;
}

const Library *libraries_main(const Libraries *libraries)
{
	const Library *library = NULL;

	for (size_t i = 0; !library && runtime_at(i); i++)
		library = libraries_find(libraries, runtime_at(i));
	return library;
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

bool library_reads_variable(const Library *library)
{
	const Runtime *runtime = library->runtime;
	_cleanup_(closep) int fd = -1;
	char path[PATH_MAX + 32];
	struct stat status;

	if (!runtime->variable || !runtime->variable_is_new)
		return runtime->variable;
	/* File names carry no reliable version, but a library that reads it holds its name. */
	snprintf(path, sizeof(path), "/proc/%d/root%s", library->pid, library->path);
	if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
		return false;
	fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
	return fd >= 0 && file_holds(fd, runtime->variable);
}
