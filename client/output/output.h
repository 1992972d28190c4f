/* Results go to standard output; notes, warnings and progress go to standard error. */
#pragma once

#include "lib/json.h"

/* One line each. Whatever they print is escaped, so users' text may be passed as it is. */
void note(const char *format, ...) _printf_(1);
void warning(const char *format, ...) _printf_(1);
void print_failure(const Error *error, int code);

/* Prints each string of a reply's "notes". */
void print_notes(const json_t *reply);
/* A note that is printed once, however often it comes again, here or among a reply's. */
void print_notice(const char *text);

void print_json(const json_t *object);

/* Returns -EIO where any of standard output could not be written. */
int flush_output(Error *error);

#define STYLE_BOLD "\033[1m"
#define STYLE_DIM "\033[2m"
#define STYLE_RED "\033[31m"
#define STYLE_GREEN "\033[32m"
#define STYLE_YELLOW "\033[33m"
#define STYLE_RESET "\033[0m"

/*
 * The escape code where standard output takes colour, else "". It does on a terminal or with
 * CLICOLOR_FORCE, and never with NO_COLOR.
 */
const char *style(const char *code);

bool locale_is_utf8(void);

/* A bar `width` columns wide, filled to `fraction`, in blocks where the locale has them. */
#define BAR_TEXT_MAX 128
#define BAR_TEXT(fraction, width) bar_format((fraction), (width), (char[BAR_TEXT_MAX]){ 0 })
char *bar_format(double fraction, unsigned width, char buffer[static BAR_TEXT_MAX]);

/* A progress bar on one line, on a terminal only. Notes and progress_end() erase it. */
void progress_show(double fraction, const char *format, ...) _printf_(2);
void progress_end(void);
