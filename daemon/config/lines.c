#include "daemon/config/lines.h"

#include <ctype.h>

#include "lib/text.h"

#define NO_BREAK_SPACE "\xc2\xa0"

char *trim(char *text)
{
	size_t length = strlen(text);

	while (length > 0 && isspace((unsigned char)text[length - 1]))
		text[--length] = '\0';
	while (isspace((unsigned char)*text))
		text++;
	return text;
}

static void blank_out(char *line, const char *bytes)
{
	while ((line = strstr(line, bytes)))
		memset(line, ' ', strlen(bytes));
}

static void cut_comment(char *line)
{
	for (char *c = line; *c; c++) {
		if (strchr("#;", *c) && (c == line || isspace((unsigned char)c[-1]))) {
			*c = '\0';
			return;
		}
	}
}

int lines_next(Lines *lines, char **ret_line, Error *error)
{
	while (lines->next < lines->end) {
		char *line = lines->next, *stop = line + strcspn(line, "\r\n");

		lines->number++;
		if (text_is_utf16(line))
			return error_set(error, -EINVAL, "the file is UTF-16; save it as UTF-8");
		if (stop < lines->end && !*stop)
			return error_set(error, -EINVAL,
					 "a NUL byte, as in UTF-16; save the file as UTF-8 text");
		lines->next = stop + (startswith(stop, "\r\n") ? 2 : 1);
		*stop = '\0';

		/* Joined files have a mark in the middle; text from a web page has such spaces. */
		blank_out(line, BYTE_ORDER_MARK);
		blank_out(line, NO_BREAK_SPACE);
		cut_comment(line);
		line = trim(line);
		if (strlen(line) > LINE_BYTES_MAX)
			return error_set(error, -EINVAL, "the line is longer than %d bytes",
					 LINE_BYTES_MAX);
		if (line[0]) {
			*ret_line = line;
			return 1;
		}
	}
	return 0;
}
