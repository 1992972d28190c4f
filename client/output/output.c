#include "client/output/output.h"

#include <sys/ioctl.h>

#include "lib/text.h"

#define NOTE_MAX 2048
#define PROGRESS_WIDTH 20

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

void note(const char *format, ...)
{
	char text[NOTE_MAX];

	FORMAT_INTO(text, format);
	print_line("numapin: ", text);
}

void warning(const char *format, ...)
{
	char text[NOTE_MAX];

	FORMAT_INTO(text, format);
	print_line("numapin: warning: ", text);
}

void print_failure(const Error *error, int code)
{
	print_line("numapin: ", error_message(error, code));
	if (error->hint[0])
		print_line("         ", error->hint);
}

static char last_notice[NOTE_MAX];

void print_notice(const char *text)
{
	if (!text[0] || streq(text, last_notice))
		return;
	snprintf(last_notice, sizeof(last_notice), "%s", text);
	note("%s", text);
}

void print_notes(const json_t *reply)
{
	const json_t *text;
	size_t i;

	json_array_foreach(json_object_get(reply, "notes"), i, text)
		if (!streq(json_string_value(text) ?: "", last_notice))
			note("%s", json_string_value(text) ?: "");
}

void print_json(const json_t *object)
{
	/* ASCII alone, so that no name can send the terminal a control character. */
	json_dumpf(object, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(12));
	putchar('\n');
}

int flush_output(Error *error)
{
	if (fflush(stdout) != 0)
		return error_set(error, -EIO, "cannot write the output: %m");
	return ferror(stdout) ? error_set(error, -EIO, "cannot write all of the output") : 0;
}

const char *style(const char *code)
{
	if (getenv_nonempty("NO_COLOR"))
		return "";
	return getenv_nonempty("CLICOLOR_FORCE") || is_terminal(STDOUT_FILENO) ? code : "";
}

bool locale_is_utf8(void)
{
	const char *name = getenv_nonempty("LC_ALL") ?: getenv_nonempty("LC_CTYPE") ?: getenv("LANG");

	return name && (strcasestr(name, "utf-8") || strcasestr(name, "utf8"));
}

char *bar_format(double fraction, unsigned width, char buffer[static BAR_TEXT_MAX])
{
	unsigned filled = fraction > 0 ? (unsigned)((MIN(fraction, 1) * 2 * width + 1) / 2) : 0;
	const char *block = locale_is_utf8() ? "█" : "#";

	buffer[0] = '\0';
	for (unsigned i = 0; i < width; i++)
		text_append(buffer, BAR_TEXT_MAX, "%s", i < filled ? block : " ");
	return buffer;
}

/* There is one standard error, so there is one bar. */
static bool progress_shown;

void progress_show(double fraction, const char *format, ...)
{
	_cleanup_(freep) char *escaped = NULL;
	struct winsize window = {};
	char text[256];
	int room;

	if (!is_terminal(STDERR_FILENO))
		return;
	FORMAT_INTO(text, format);
	escaped = text_escape(text);
	(void)ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
	room = MAX((window.ws_col ?: 80) - PROGRESS_WIDTH - 4, 0);
	fprintf(stderr, "\r[%s] %.*s\033[K", BAR_TEXT(fraction, PROGRESS_WIDTH), room,
		escaped ?: "");
	progress_shown = true;
}

void progress_end(void)
{
	if (progress_shown)
		fputs("\r\033[K", stderr);
	progress_shown = false;
}
