#include "client/output/svg.h"

#include "lib/text.h"

void svg_write_text(FILE *stream, const char *text, size_t most)
{
	_cleanup_(freep) char *escaped = text_escape(text);

	for (const char *c = escaped ?: ""; *c; c++) {
		if ((*c & 0xc0) != 0x80 && most-- == 0) {
			fputs("…", stream);
			return;
		}
		/* XML has no room for these two, not even as references. */
		if (startswith(c, "\xef\xbf\xbe") || startswith(c, "\xef\xbf\xbf")) {
			fputs("\xef\xbf\xbd", stream);
			c += 2;
		} else if (strchr("<>&\"'", *c)) {
			fprintf(stream, "&#%d;", *c);
		} else {
			fputc(*c, stream);
		}
	}
}

void svg_write_label(FILE *stream, double x, double y, const char *anchor, const char *format, ...)
{
	char text[1024];

	FORMAT_INTO(text, format);
	fprintf(stream, "<text x='%.1f' y='%.1f' text-anchor='%s'>", x, y, anchor);
	svg_write_text(stream, text, SIZE_MAX);
	fputs("</text>\n", stream);
}

/* In bytes. A character beyond ASCII may be twice as wide, and has at least as many bytes. */
static size_t line_length(const char *text, size_t width)
{
	size_t length = strnlen(text, width);
	const char *space = memrchr(text, ' ', length);

	if (!text[length])
		return length;
	if (space)
		return space + 1 - text;
	while ((text[length] & 0xc0) == 0x80)
		length--;
	return length;
}

unsigned svg_write_lines(FILE *stream, double x, double y, const char *text, size_t width)
{
	_cleanup_(freep) char *escaped = text_escape(text);
	unsigned count = 0;

	if (stream)
		fputs("<text>", stream);
	for (const char *rest = escaped ?: ""; *rest; count++) {
		_cleanup_(freep) char *line = strndup(rest, line_length(rest, width));

		if (!line)
			break;
		rest += strlen(line);
		if (!stream)
			continue;
		fprintf(stream, "<tspan x='%.1f' y='%.1f'>", x, y + count * SVG_LINE_HEIGHT);
		svg_write_text(stream, line, SIZE_MAX);
		fputs("</tspan>", stream);
	}
	if (stream)
		fputs("</text>\n", stream);
	return count;
}

void svg_write_document(FILE *stream, const char *title, double height, const char *body)
{
	fprintf(stream,
		"<?xml version='1.0' encoding='UTF-8'?>\n"
		"<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%.0f' viewBox='0 0 %d "
		"%.0f' font-family='sans-serif' font-size='12' fill='" INK "'>\n<title>",
		PLOT_WIDTH, height, PLOT_WIDTH, height);
	svg_write_text(stream, title, SIZE_MAX);
	fprintf(stream, "</title>\n<rect width='100%%' height='100%%' fill='#fff'/>\n%s</svg>\n",
		body);
}

double svg_round_step(double range, double step, unsigned steps)
{
	for (unsigned i = 0; range > step * steps; i++)
		step *= i % 3 == 1 ? 2.5 : 2;
	return step;
}
