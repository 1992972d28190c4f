#include "lib/error.h"

void error_format(Error *error, const char *format, ...)
{
	/* A fresh one, since the arguments may point into the old message. */
	Error fresh = {};

	if (!error)
		return;
	FORMAT_INTO(fresh.message, format);
	*error = fresh;
}

void error_hint(Error *error, const char *format, ...)
{
	if (error)
		FORMAT_INTO(error->hint, format);
}

const char *error_message(const Error *error, int code)
{
	return error && error->message[0] ? error->message : strerror(abs(code));
}
