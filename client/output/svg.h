/* What the plots share: the page, its colours, axes, and users' text. */
#pragma once

#include "lib/base.h"

#define SVG_LINE_HEIGHT 15
#define PLOT_WIDTH 820
#define PLOT_MARGIN 20.0
#define INK "#222"
#define FAINT "#666"
#define GRID "#e4e4e4"

/* `body` is SVG already. */
void svg_write_document(FILE *stream, const char *title, double height, const char *body);

/* The least of 1, 2, 5, 10, 20 and so on, times `step`, that covers the range in a few steps. */
double svg_round_step(double range, double step, unsigned steps);

/* Cuts the text after `most` characters. */
void svg_write_text(FILE *stream, const char *text, size_t most);

void svg_write_label(FILE *stream, double x, double y, const char *anchor, const char *format, ...)
	_printf_(5);

/* Breaks the text into lines of `width` characters, and returns how many. `stream` may be NULL. */
unsigned svg_write_lines(FILE *stream, double x, double y, const char *text, size_t width);
