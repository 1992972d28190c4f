/* Users' text in SVG. */
#pragma once

#include "lib/base.h"

#define SVG_LINE_HEIGHT 15

/* Cuts the text after `most` characters. */
void svg_write_text(FILE *stream, const char *text, size_t most);

void svg_write_label(FILE *stream, double x, double y, const char *anchor, const char *format, ...)
	_printf_(5);

/* Breaks the text into lines of `width` characters, and returns how many. `stream` may be NULL. */
unsigned svg_write_lines(FILE *stream, double x, double y, const char *text, size_t width);
