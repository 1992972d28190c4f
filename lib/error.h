/* A failure in words for the user: library code fills it in, and its caller shows it. */
#pragma once

#include "lib/base.h"

typedef struct Error {
	char message[512]; /* what happened; empty until set */
	char hint[256];    /* what to do about it; may be empty */
} Error;

void error_format(Error *error, const char *format, ...) _printf_(2);

/* Sets the message, clears the hint and evaluates to `code`, a negative errno. NULL is accepted. */
#define error_set(error, code, ...)                                                                \
	({                                                                                         \
		int code_ = (code);                                                                \
		error_format((error), __VA_ARGS__);                                                \
		code_;                                                                             \
	})

void error_hint(Error *error, const char *format, ...) _printf_(2);

/* The message, or the errno's text where none was set. */
const char *error_message(const Error *error, int code);
