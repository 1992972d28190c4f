#include "client/job/preload.h"

#include <elf.h>

#include "client/output/output.h"

typedef struct PreloadLibrary {
	const char *name;
	const char *files[4];
	const char *package;
	/* Of the file behind links: LLVM's packages link Intel's name to their own runtime. */
	const char *real_prefix; /* may be NULL */
} PreloadLibrary;

static const PreloadLibrary libraries[] = {
	{ "jemalloc",
	  { "libjemalloc.so.2", "libjemalloc.so" },
	  "libjemalloc2 (Debian) or jemalloc (Fedora, conda)" },
	{ "tcmalloc",
	  { "libtcmalloc_minimal.so.4", "libtcmalloc.so.4", "libtcmalloc.so" },
	  "libtcmalloc-minimal4 (Debian), gperftools-libs (Fedora) or gperftools (conda)" },
	{ "intel", { "libiomp5.so" }, "intel-openmp (pip, conda)", "libiomp5" },
	{ "llvm",
	  { "libomp.so.5", "libomp.so" },
	  "libomp5 (Debian), libomp (Fedora) or llvm-openmp (conda)" },
};

const char *const preload_kinds[] = { "allocator", "openmp" };

static const PreloadLibrary *library_named(const char *name)
{
	ARRAY_FOREACH(library, libraries, ELEMENTSOF(libraries))
		if (strcasecmp(library->name, name) == 0)
			return library;
	return NULL;
}

bool preload_is_loadable(const char *path)
{
	_cleanup_(closep) int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	unsigned char ident[EI_NIDENT];

	return !strpbrk(path, " :") && fd >= 0 && read(fd, ident, EI_NIDENT) == EI_NIDENT &&
	       memcmp(ident, ELFMAG, SELFMAG) == 0 &&
	       ident[EI_CLASS] == (sizeof(long) == 8 ? ELFCLASS64 : ELFCLASS32);
}

static bool find_in(const PreloadLibrary *library, const char *folder, size_t length,
		    const char *below, char found[static PATH_MAX])
{
	for (const char *const *file = library->files; length > 0 && *file; file++) {
		char path[PATH_MAX];

		if (snprintf(path, sizeof(path), "%.*s%s/%s", (int)length, folder, below, *file) <
			    PATH_MAX &&
		    realpath(path, found) &&
		    startswith(basename(found), library->real_prefix ?: "") &&
		    preload_is_loadable(found))
			return true;
	}
	return false;
}

static bool find_in_list(const PreloadLibrary *library, const char *folders, const char *below,
			 char found[static PATH_MAX])
{
	for (size_t length; folders && *folders; folders += length + (folders[length] == ':')) {
		length = strcspn(folders, ":");
		if (folders[0] == '/' && find_in(library, folders, length, below, found))
			return true;
	}
	return false;
}

static bool find(const PreloadLibrary *library, const char *program, char found[static PATH_MAX])
{
	const char *slash = strrchr(program, '/');

	return find_in_list(library, getenv("LD_LIBRARY_PATH"), "", found) ||
	       find_in_list(library, getenv("VIRTUAL_ENV"), "/lib", found) ||
	       find_in_list(library, getenv("CONDA_PREFIX"), "/lib", found) ||
	       (slash && find_in(library, program, slash - program, "/../lib", found)) ||
	       find_in_list(library, getenv("HOME"), "/.local/lib", found) ||
	       find_in_list(library,
			    "/usr/local/lib64:/usr/local/lib:/usr/lib/x86_64-linux-gnu:"
			    "/usr/lib/aarch64-linux-gnu:/usr/lib64:/usr/lib",
			    "", found);
}

bool preload_exists(const char *name, const char *program)
{
	char path[PATH_MAX];

	return find(library_named(name), program, path);
}

int preload_check_options(const Arguments *arguments, const char *program, Error *error)
{
	ARRAY_FOREACH(kind, preload_kinds, PRELOAD_KIND_COUNT) {
		const PreloadLibrary *library =
			library_named(arguments_get(arguments, *kind) ?: "");

		if (arguments_choice(arguments, *kind, error) < 0)
			return -EINVAL;
		if (!library || preload_exists(library->name, program))
			continue;
		error_format(error, "--%s %s: cannot find %s", *kind, library->name,
			     library->files[0]);
		error_hint(error, "install %s, or add its folder to LD_LIBRARY_PATH",
			   library->package);
		return -ENOENT;
	}
	return 0;
}

int preload_add(Variables *variables, const char *path, bool first)
{
	const char *old = variable_get(variables, "LD_PRELOAD") ?: "";
	char *list;
	int r;

	if (asprintf(&list, "%s%s%s", first ? path : old, old[0] ? ":" : "", first ? old : path) <
	    0)
		return -ENOMEM;
	r = variable_set(variables, "LD_PRELOAD", list);
	free(list);
	return r;
}

int preload_remove(Variables *variables, const char *file)
{
	const char *old = variable_get(variables, "LD_PRELOAD") ?: "";
	_cleanup_(freep) char *list = NULL, *kept = NULL;
	char *cursor, *end;

	if (!strstr(old, file))
		return 0;
	cursor = list = strdup(old);
	end = kept = calloc(1, strlen(old) + 2);
	if (!list || !kept)
		return -ENOMEM;
	for (const char *path; (path = strsep(&cursor, " :"));)
		if (path[0] && !streq(basename(path), file))
			end = stpcpy(stpcpy(end, ":"), path);
	return variable_set(variables, "LD_PRELOAD", kept[0] ? kept + 1 : NULL);
}

int preload_apply(const Arguments *arguments, const json_t *profile, const char *program)
{
	ARRAY_FOREACH(kind, preload_kinds, PRELOAD_KIND_COUNT) {
		const PreloadLibrary *library = library_named(
			arguments_get(arguments, *kind) ?: json_get_string(profile, *kind));
		char path[PATH_MAX];

		if (!library)
			continue;
		if (!find(library, program, path)) {
			warning("the job runs without the profile's %s: install %s",
				library->files[0], library->package);
			continue;
		}
		if (preload_add(OWN_VARIABLES, path, true) < 0)
			return -ENOMEM;
	}
	return 0;
}
