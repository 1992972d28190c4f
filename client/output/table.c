#include "client/output/table.h"

#include "client/output/output.h"
#include "lib/text.h"

#define COLUMNS_MAX 16

void table_add(Table *table, const char *format, ...)
{
	char text[1024];

	FORMAT_INTO(text, format);
	(void)ARRAY_APPEND(table->cells, table->cell_count, text_escape(text));
}

static int width_of(const char *text)
{
	int width = 0;

	for (; text && *text; text++)
		width += (*text & 0xc0) != 0x80;
	return width;
}

static void cut_to(char *text, int width)
{
	if (width_of(text) <= width)
		return;
	for (int seen = 0; (seen += (*text & 0xc0) != 0x80) < width;)
		text++;
	strcpy(text, "~");
}

static void cut_last_column(const Table *table, size_t columns, const int *widths)
{
	int room = (int)table->width;

	for (size_t i = 0; i + 1 < columns; i++)
		room -= widths[i] + 2;
	for (size_t i = columns - 1; i < table->cell_count; i += columns)
		cut_to(table->cells[i], MAX(room, 4));
}

static void print_row(char *const *cells, size_t count, const int *widths, const bool *right,
		      const char *first_style)
{
	/* Spaces are held back until text follows, so that no line ends in them. */
	int owed = 0;

	for (size_t i = 0; i < count; i++) {
		const char *cell = cells[i] ?: "";
		int padding = widths[i] - width_of(cell), length = (int)strlen(cell);

		for (; length > 0 && cell[length - 1] == ' '; length--)
			padding++;
		owed += right[i] ? padding : 0;
		if (length > 0) {
			bool styled = i == 0 && first_style;

			printf("%*s%s%.*s%s", owed, "", styled ? style(first_style) : "", length,
			       cell, styled ? style(STYLE_RESET) : "");
			owed = 0;
		}
		owed += 2 + (right[i] ? 0 : padding);
	}
}

void table_print(const Table *table)
{
	char header[256], *cursor = header, *titles[COLUMNS_MAX];
	int widths[COLUMNS_MAX] = {};
	bool right[COLUMNS_MAX] = {};
	size_t columns = 0;

	snprintf(header, sizeof(header), "%s", table->header);
	do {
		char *title = strsep(&cursor, "\t");

		right[columns] = title[0] == '>';
		titles[columns] = title + right[columns];
		widths[columns] = width_of(titles[columns]);
	} while (++columns < COLUMNS_MAX && cursor);
	for (size_t i = 0; i < table->cell_count; i++)
		widths[i % columns] = MAX(widths[i % columns], width_of(table->cells[i]));
	if (table->width)
		cut_last_column(table, columns, widths);
	fputs(style(STYLE_BOLD), stdout);
	print_row(titles, columns, widths, right, NULL);
	puts(style(STYLE_RESET));
	for (size_t i = 0; i + columns <= table->cell_count; i += columns) {
		print_row(table->cells + i, columns, widths, right,
			  table->row_style ? table->row_style(i / columns) : NULL);
		putchar('\n');
	}
}

void table_clear(Table *table)
{
	for (size_t i = 0; i < table->cell_count; i++)
		free(table->cells[i]);
	free(TAKE_PTR(table->cells));
	table->cell_count = 0;
}
