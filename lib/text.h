/* Makes any bytes safe to show, and words quantities for people. */
#pragma once

#include "lib/base.h"

/* A copy that is valid UTF-8: each bad byte becomes U+FFFD. NULL when out of memory. */
char *text_to_utf8(const char *text);

/* A copy for a terminal or a log: control characters and bad bytes become \xNN. */
char *text_escape(const char *text);
/* Whether text_escape() would leave the text unchanged. */
bool text_is_printable(const char *text);

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/*
 * Turns a file that a user has saved into UTF-8 without a byte order mark. It is UTF-16 where its
 * mark says so, as Windows' shells write it. `*text` is from malloc(), and ends in a NUL.
 */
int text_decode(char **text, size_t *size);
/* file_read(), and then text_decode(). */
int text_read_file(const char *path, size_t limit, char **ret_text, size_t *ret_size);

/* Undoes the \ooo with which the kernel escapes paths, in place. */
char *text_unescape_octal(char *text);

/* The number that follows the first `label` in a text of the kernel's; 0 without one. */
uint64_t text_number_after(const char *text, const char *label);

/* In place, and only ASCII letters. Returns `text`, which may be NULL. */
char *text_to_lower(char *text);

/* Writes what text_escape() returns. */
void text_print(FILE *stream, const char *text);

/* Writes one word for a POSIX shell, quoted where it has to be. */
void text_print_shell(FILE *stream, const char *word);

static inline const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

#define QUANTITY_TEXT_MAX 32

char *size_format(uint64_t bytes, char buffer[static QUANTITY_TEXT_MAX]);
char *duration_format(uint64_t usec, char buffer[static QUANTITY_TEXT_MAX]);

/* "1.5 GiB" and "30 s", in a buffer that lives to the end of the enclosing block. */
#define SIZE_TEXT(bytes) size_format((bytes), (char[QUANTITY_TEXT_MAX]){ 0 })
#define DURATION_TEXT(usec) duration_format((usec), (char[QUANTITY_TEXT_MAX]){ 0 })

/* Appends to the string in a fixed buffer, and cuts off what does not fit. */
void text_append(char *buffer, size_t size, const char *format, ...) _printf_(3);

/* A time since 1970 as "2026-12-30 22:15:00", in the local zone. Print it with TO_MINUTE to cut it.
 */
char *time_format(uint64_t usec, char buffer[static QUANTITY_TEXT_MAX]);
#define TIME_TEXT(usec) time_format((usec), (char[QUANTITY_TEXT_MAX]){ 0 })
#define TO_MINUTE "%.16s"
