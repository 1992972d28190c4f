/* Aligned columns for people. Every cell is escaped. */
#pragma once

#include "lib/base.h"

/* Zeroed and given its header, it is empty. */
typedef struct Table {
	/* "NAME\t>PID": a leading ">" aligns a column to the right. */
	const char *header;
	char **cells;
	size_t cell_count;
	unsigned width;                       /* the last column is cut to fit it; 0 for no limit */
	const char *(*row_style)(size_t row); /* of each row's first cell; may be NULL */
} Table;

/* Cells fill the rows from left to right. */
void table_add(Table *table, const char *format, ...) _printf_(2);

void table_print(const Table *table);
void table_clear(Table *table);
