#include "lib/error.h"

#include <stdarg.h>

void error_format(Error *error, const char *format, ...)
{
	/* A fresh one, since the arguments may point into the old message. */
	Error fresh = {};
	va_list arguments;

	if (!error)
		return;
	va_start(arguments, format);
	vsnprintf(fresh.message, sizeof(fresh.message), format, arguments);
	va_end(arguments);
	*error = fresh;
}

void error_hint(Error *error, const char *format, ...)
{
	va_list arguments;

	if (!error)
		return;
	va_start(arguments, format);
	vsnprintf(error->hint, sizeof(error->hint), format, arguments);
	va_end(arguments);
}

const char *error_message(const Error *error, int code)
{
	return error && error->message[0] ? error->message : strerror(abs(code));
}
