/* The basic headers of libc, and the few macros that every file uses. */
#pragma once

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#define _cleanup_(function) __attribute__((cleanup(function)))
#define _printf_(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/* In a function with _printf_(): prints its `format` and the arguments after it into an array. */
#define FORMAT_INTO(array, format)                                                                 \
	({                                                                                         \
		va_list arguments_;                                                                \
		va_start(arguments_, format);                                                      \
		vsnprintf((array), sizeof(array), (format), arguments_);                           \
		va_end(arguments_);                                                                \
	})

#define STRINGIFY(macro) STRINGIFY_AS_IS(macro)
#define STRINGIFY_AS_IS(text) #text

#define ELEMENTSOF(array) (sizeof(array) / sizeof((array)[0]))
#define ARRAY_FOREACH(item, array, count)                                                          \
	for (typeof((array)[0]) *item = (array); item && item < (array) + (count); item++)

/* Hand a resource over, so that the variable's cleanup function leaves it alone. */
#define TAKE_PTR(pointer)                                                                          \
	({                                                                                         \
		typeof(pointer) taken_ = (pointer);                                                \
		(pointer) = NULL;                                                                  \
		taken_;                                                                            \
	})
#define TAKE_FD(fd)                                                                                \
	({                                                                                         \
		int taken_ = (fd);                                                                 \
		(fd) = -1;                                                                         \
		taken_;                                                                            \
	})

/* Defines functionp() for _cleanup_(). */
#define DEFINE_CLEANUP(type, function)                                                             \
	static inline void function##p(type *pointer)                                              \
	{                                                                                          \
		if (*pointer)                                                                      \
			function(*pointer);                                                        \
	}

DEFINE_CLEANUP(FILE *, fclose)
DEFINE_CLEANUP(DIR *, closedir)

static inline void freep(void *pointer)
{
	free(*(void **)pointer);
}

static inline void closep(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

static inline bool streq(const char *a, const char *b)
{
	return strcmp(a, b) == 0;
}

/* Returns what follows the prefix, or NULL. */
static inline const char *startswith(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

/* NULL where the variable is unset or empty. */
static inline const char *getenv_nonempty(const char *name)
{
	const char *value = getenv(name);

	return value && value[0] ? value : NULL;
}

/* Makes room for element number `count` in a heap array that only this macro has allocated. */
#define ARRAY_GROW(array, count) array_grow((void **)&(array), (count), sizeof(*(array)))

/* Evaluates to 0, or to -ENOMEM. */
#define ARRAY_APPEND(array, count, ...)                                                            \
	(ARRAY_GROW(array, count) ? ((array)[count] = (__VA_ARGS__), (count)++, 0) : -ENOMEM)

static inline bool array_grow(void **array, size_t count, size_t element_size)
{
	void *grown;

	if (*array && (count & (count - 1)) != 0)
		return true;
	grown = reallocarray(*array, count ? 2 * count : 1, element_size);
	if (grown)
		*array = grown;
	return grown != NULL;
}
