#include "lib/text.h"

#include <iconv.h>

#include <jansson.h>

#include "lib/clock.h"
#include "lib/file.h"

/*
 * The length of the character at `text`, or 0 where that is not valid UTF-8. jansson is the judge,
 * since it needs no locale and is as strict as the JSON that the text goes into.
 */
static size_t character_length(const char *text)
{
	if (isascii(*text))
		return 1;
	for (size_t length = 2; length <= 4 && text[length - 1]; length++) {
		_cleanup_(json_decrefp) json_t *valid = json_stringn(text, length);

		if (valid)
			return length;
	}
	return 0;
}

/* C0 and C1 controls, and the marks that reorder the text after them. */
static bool is_control(const char *character, size_t length)
{
	/* UTF-8 sorts as its code points do. */
	static const char *const ranges[][2] = {
		{ "\x01", "\x1f" },
		{ "\x7f", "\xc2\x9f" },
		{ "\xe2\x80\xa8", "\xe2\x80\xae" }, /* U+2028 to U+202E */
		{ "\xe2\x81\xa6", "\xe2\x81\xa9" }, /* U+2066 to U+2069 */
	};

	ARRAY_FOREACH(range, ranges, ELEMENTSOF(ranges))
		if (strncmp(character, (*range)[0], length) >= 0 &&
		    strncmp(character, (*range)[1], length) <= 0)
			return true;
	return false;
}

static char *text_clean(const char *text, bool escape)
{
	size_t size = 4 * strlen(text) + 1, used = 0;
	char *copy = malloc(size);

	if (!copy)
		return NULL;
	for (const char *p = text; *p;) {
		size_t length = character_length(p);

		if (length > 0 && !(escape && is_control(p, length))) {
			memcpy(copy + used, p, length);
			used += length;
			p += length;
		} else if (escape) {
			used += snprintf(copy + used, size - used, "\\x%02x", (unsigned char)*p++);
		} else {
			used += snprintf(copy + used, size - used, "\xef\xbf\xbd");
			p++;
		}
	}
	copy[used] = '\0';
	return copy;
}

char *text_to_utf8(const char *text)
{
	return text_clean(text, false);
}

char *text_escape(const char *text)
{
	return text_clean(text, true);
}

bool text_is_printable(const char *text)
{
	_cleanup_(freep) char *escaped = text_escape(text);

	return escaped && streq(escaped, text);
}

char *text_unescape_octal(char *text)
{
	char *out = text;

	for (const char *in = text; *in; in++)
		if (in[0] == '\\' && strspn(in + 1, "01234567") >= 3) {
			*out++ = (char)((in[1] - '0') << 6 | (in[2] - '0') << 3 | (in[3] - '0'));
			in += 3;
		} else {
			*out++ = *in;
		}
	*out = '\0';
	return text;
}

uint64_t text_number_after(const char *text, const char *label)
{
	const char *found = strstr(text, label);

	return found ? strtoull(found + strlen(label), NULL, 10) : 0;
}

char *text_to_lower(char *text)
{
	for (char *c = text; c && *c; c++)
		if (*c >= 'A' && *c <= 'Z')
			*c += 'a' - 'A';
	return text;
}

void text_print(FILE *stream, const char *text)
{
	_cleanup_(freep) char *escaped = text_escape(text);

	fputs(escaped ?: "?", stream);
}

void text_print_shell(FILE *stream, const char *word)
{
	static const char plain[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@%";

	if (word[0] && !word[strspn(word, plain)]) {
		fputs(word, stream);
		return;
	}
	fputc('\'', stream);
	for (; *word; word++)
		if (*word == '\'')
			fputs("'\\''", stream);
		else
			fputc(*word, stream);
	fputc('\'', stream);
}

char *size_format(uint64_t bytes, char buffer[static QUANTITY_TEXT_MAX])
{
	static const char *const units[] = { "B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB" };
	double value = (double)bytes;
	size_t unit = 0;

	for (; value >= 1024; unit++)
		value /= 1024;
	snprintf(buffer, QUANTITY_TEXT_MAX, "%.*f %s", value < 10 && value != (int)value, value,
		 units[unit]);
	return buffer;
}

char *duration_format(uint64_t usec, char buffer[static QUANTITY_TEXT_MAX])
{
	static const struct {
		const char *name;
		uint64_t usec, from;
	} units[] = {
		{ "d", 86400 * USEC_PER_SEC, 2 }, { "h", 3600 * USEC_PER_SEC, 2 },
		{ "min", 60 * USEC_PER_SEC, 2 },  { "s", USEC_PER_SEC, 1 },
		{ "ms", USEC_PER_MSEC, 1 },       { "us", 1, 0 },
	};
	size_t unit = 0;
	double value;

	while (usec < units[unit].usec * units[unit].from)
		unit++;
	value = (double)usec / (double)units[unit].usec;
	snprintf(buffer, QUANTITY_TEXT_MAX, "%.*f %s", value < 10 && value != (int)value, value,
		 units[unit].name);
	return buffer;
}

void text_append(char *buffer, size_t size, const char *format, ...)
{
	size_t used = strlen(buffer);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(buffer + used, size - used, format, arguments);
	va_end(arguments);
}

char *time_format(uint64_t usec, char buffer[static QUANTITY_TEXT_MAX])
{
	time_t seconds = (time_t)(usec / USEC_PER_SEC);
	struct tm parts;

	if (!localtime_r(&seconds, &parts) || !strftime(buffer, QUANTITY_TEXT_MAX, "%F %T", &parts))
		buffer[0] = '\0';
	return buffer;
}

int text_decode(char **text, size_t *size)
{
	size_t left = *size, room = 2 * *size, converted;
	_cleanup_(freep) char *utf8 = NULL;
	char *from = *text, *to;
	iconv_t converter;

	if (!startswith(from, "\xff\xfe") && !startswith(from, "\xfe\xff")) {
		const char *start = startswith(from, BYTE_ORDER_MARK) ?: from;

		*size -= start - from;
		memmove(from, start, *size + 1);
		return 0;
	}
	to = utf8 = calloc(room + 1, 1);
	if (!utf8)
		return -ENOMEM;
	converter = iconv_open("UTF-8", "UTF-16");
	if ((intptr_t)converter == -1)
		return -EILSEQ;
	converted = iconv(converter, &from, &left, &to, &room);
	iconv_close(converter);
	if (converted == SIZE_MAX)
		return -EILSEQ;
	*size = to - utf8;
	free(*text);
	*text = TAKE_PTR(utf8);
	return 0;
}

int text_read_file(const char *path, size_t limit, char **ret_text, size_t *ret_size)
{
	int r = file_read(AT_FDCWD, path, limit, ret_text, ret_size);

	return r < 0 ? r : text_decode(ret_text, ret_size);
}
