#include "client/output.h"

#include <stdarg.h>
#include <sys/ioctl.h>

#include "lib/text.h"

#define PROGRESS_WIDTH 20

static bool variable_is_set(const char *name)
{
	const char *value = getenv(name);

	return value && value[0];
}

static bool is_terminal(int fd)
{
	return isatty(fd) && !streq(getenv("TERM") ?: "", "dumb");
}

/* One write, so that the lines of jobs that start together do not mix. */
static void print_line(const char *prefix, const char *text)
{
	_cleanup_(freep) char *escaped = text_escape(text);

	progress_end();
	fprintf(stderr, "%s%s\n", prefix, escaped ?: "out of memory");
}

static void print_formatted(const char *prefix, const char *format, va_list arguments)
{
	char text[2048];

	vsnprintf(text, sizeof(text), format, arguments);
	print_line(prefix, text);
}

void note(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	print_formatted("numapin: ", format, arguments);
	va_end(arguments);
}

void warning(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	print_formatted("numapin: warning: ", format, arguments);
	va_end(arguments);
}

void print_failure(const Error *error, int code)
{
	print_line("numapin: ", error_message(error, code));
	if (error->hint[0])
		print_line("         ", error->hint);
}

void print_notes(const json_t *reply)
{
	const json_t *text;
	size_t i;

	json_array_foreach(json_object_get(reply, "notes"), i, text)
		note("%s", json_string_value(text) ?: "");
}

void print_json(const json_t *object)
{
	/* ASCII alone, so that no name can send the terminal a control character. */
	json_dumpf(object, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(12));
	putchar('\n');
}

const char *style(const char *code)
{
	if (variable_is_set("NO_COLOR"))
		return "";
	return variable_is_set("CLICOLOR_FORCE") || is_terminal(STDOUT_FILENO) ? code : "";
}

static bool locale_is_utf8(void)
{
	static const char *const names[] = { "LC_ALL", "LC_CTYPE", "LANG" };

	ARRAY_FOREACH(name, names, ELEMENTSOF(names)) {
		const char *value = getenv(*name);

		if (value && value[0])
			return strcasestr(value, "utf-8") || strcasestr(value, "utf8");
	}
	return false;
}

void print_bar(FILE *stream, double fraction, unsigned width)
{
	unsigned filled = fraction > 0 ? (unsigned)((MIN(fraction, 1) * 2 * width + 1) / 2) : 0;
	const char *block = locale_is_utf8() ? "█" : "#";

	for (unsigned i = 0; i < width; i++)
		fputs(i < filled ? block : " ", stream);
}

/* There is one standard error, so there is one bar. */
static bool progress_shown;

void progress_show(double fraction, const char *format, ...)
{
	_cleanup_(freep) char *escaped = NULL;
	struct winsize window = {};
	va_list arguments;
	char text[256];
	int room;

	if (!is_terminal(STDERR_FILENO))
		return;
	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	escaped = text_escape(text);
	(void)ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
	room = MAX((window.ws_col ?: 80) - PROGRESS_WIDTH - 4, 0);
	fputs("\r[", stderr);
	print_bar(stderr, fraction, PROGRESS_WIDTH);
	fprintf(stderr, "] %.*s\033[K", room, escaped ?: "");
	progress_shown = true;
}

void progress_end(void)
{
	if (progress_shown)
		fputs("\r\033[K", stderr);
	progress_shown = false;
}
