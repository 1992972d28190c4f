#include "lib/profile.h"

#include <fnmatch.h>

#include "lib/request.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"

const char *const allocator_names[ALLOCATOR_COUNT] = { NULL, "jemalloc", "tcmalloc" };
const char *const openmp_names[OPENMP_COUNT] = { NULL, "intel", "llvm" };

static bool consists_of(const char *text, const char *characters)
{
	return text[strspn(text, characters)] == '\0';
}

int profile_name_check(const char *name, Error *error)
{
	if (!name[0] || strlen(name) >= PROFILE_NAME_MAX)
		return error_set(error, -EINVAL, "a profile's name has 1 to %d bytes",
				 PROFILE_NAME_MAX - 1);
	for (const char *c = name; *c; c++)
		if ((unsigned char)*c < ' ' || *c == '\x7f')
			return error_set(error, -EINVAL,
					 "a profile's name cannot hold control characters");
	return 0;
}

static bool may_load_code(const char *name)
{
	static const char *const patterns[] = {
		"*PATH*",  "*PRELOAD*", "*LIB",     "*LIBRAR*", "*PLUGIN*", "*OPT",
		"*OPTS",   "*OPTIONS",  "*COMMAND", "*HOME",    "*ENV",     "*DIR",
		"PYTHON*", "PERL*",     "BASH*",    "SHELL",    "IFS",      "PS4",
		"CC",      "CXX",       "EDITOR",   "*PAGER",   "BROWSER",
	};

	ARRAY_FOREACH(pattern, patterns, ELEMENTSOF(patterns))
		if (fnmatch(*pattern, name, 0) == 0)
			return true;
	return false;
}

int profile_variable_check(const char *name, const char *value, bool imported, Error *error)
{
	if (!name[0] || strchr(DIGITS, name[0]) || !consists_of(name, LETTERS DIGITS "_"))
		return error_set(error, -EINVAL, "\"%.64s\" is not a variable's name", name);
	if (startswith(name, "LD_"))
		return error_set(error, -EINVAL,
				 "a profile cannot set %.64s: it names libraries to preload as "
				 "allocator and openmp",
				 name);
	if (startswith(name, "NUMAPIN_"))
		return error_set(error, -EINVAL, "%.64s is numapin's own to set", name);
	if (imported && (may_load_code(name) || !consists_of(value, LETTERS DIGITS "_-+.,:=")))
		return error_set(
			error, -EINVAL,
			"an imported profile cannot set %.64s=%.64s, which could name a file "
			"or code: take it out, and set it yourself",
			name, value);
	return 0;
}
