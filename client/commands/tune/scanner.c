#include "client/commands/tune/scanner.h"

#include "lib/parse.h"

#define DIGITS "0123456789"
#define OVERLAP 512

static void look_for_ready(Scanner *scanner, size_t from, bool ended)
{
	scanner->line[scanner->line_length] = '\0';
	if (scanner->ready_pattern && !scanner->ready)
		scanner->ready = pattern_occurs(scanner->ready_pattern, scanner->line, from, ended);
}

static void look_for_number(const Scanner *scanner, MetricReading *reading)
{
	if (reading->pattern)
		pattern_copy_last(reading->pattern, scanner->line, reading->text,
				  sizeof(reading->text));
}

void scanner_end(Scanner *scanner)
{
	look_for_ready(scanner, 0, true);
	look_for_number(scanner, &scanner->metric);
	ARRAY_FOREACH(reading, scanner->limits, LIMITS_MAX)
		look_for_number(scanner, reading);
	scanner->line_length = 0;
}

/* Scans an overlong line up to a space, so that no number is cut in two, and keeps its end. */
static void split_line(Scanner *scanner)
{
	const char *end = scanner->line + scanner->line_length;
	char kept[OVERLAP], *space = memrchr(end - OVERLAP / 2, ' ', OVERLAP / 2);

	memcpy(kept, end - OVERLAP, OVERLAP);
	if (space)
		scanner->line_length = space - scanner->line;
	scanner_end(scanner);
	memcpy(scanner->line, kept, OVERLAP);
	scanner->line_length = OVERLAP;
}

/* Colours and cursor movements are no part of the text. */
static bool is_text(Scanner *scanner, char byte)
{
	if (byte == '\033')
		scanner->state = AFTER_ESCAPE;
	else if (scanner->state == IN_TEXT)
		return true;
	else if (scanner->state == AFTER_ESCAPE)
		scanner->state = byte == '[' ? IN_CONTROL_SEQUENCE : IN_TEXT;
	else if (byte < ' ' || byte > '?')
		scanner->state = IN_TEXT;
	return byte == '\n';
}

void scanner_feed(Scanner *scanner, const char *data, size_t size)
{
	ARRAY_FOREACH(byte, data, size) {
		scanner->tail[scanner->total++ % SCANNER_TAIL_MAX] = *byte;
		if (!is_text(scanner, *byte))
			continue;
		if (*byte == '\n' || *byte == '\r') {
			scanner_end(scanner);
			continue;
		}
		if (scanner->line_length == SCANNER_LINE_MAX - 1)
			split_line(scanner);
		scanner->line[scanner->line_length++] = *byte ?: ' ';
	}
	/*
	 * Look in the unfinished line too, since a prompt has no newline. Search only near the new
	 * bytes, so that a line that arrives in small pieces is not rescanned each time.
	 */
	look_for_ready(scanner,
		       scanner->line_length - MIN(scanner->line_length, size + PATTERN_REACH),
		       false);
}

/* Removes thousands separators. Returns false if a comma is ambiguous, as in "1,234". */
static bool drop_separators(char *text)
{
	char *comma = strchr(text, ','), *point = strchr(text, '.'), *to = text, separator = ',';

	if (!comma)
		return true;
	if (point && point < comma)
		separator = '.';
	else if (!point && comma == strrchr(text, ','))
		return startswith(text, "0,") || strspn(comma + 1, DIGITS) != 3;
	for (const char *from = text; *from; from++)
		if (*from != separator || strspn(from + 1, DIGITS) != 3)
			*to++ = *from;
	*to = '\0';
	return true;
}

static int read_number(const MetricReading *reading, const char *option, double *ret_value,
		       Error *error)
{
	char number[sizeof(reading->text)];
	size_t length;

	if (!reading->text[0])
		return error_set(error, -ENODATA, "printed nothing that --%s matches", option);
	strcpy(number, reading->text + strspn(reading->text, " \t"));
	/* ([0-9.]+) also takes the full stop of a sentence. */
	for (length = strlen(number); length > 0 && strchr("., \t", number[length - 1]);)
		number[--length] = '\0';
	if (!drop_separators(number))
		return error_set(error, -EINVAL,
				 "printed the metric %s, whose comma could be decimal or group "
				 "thousands: have it print a plain number",
				 reading->text);
	if (parse_double(number, ret_value) < 0)
		return error_set(error, -EINVAL,
				 "printed the metric \"%s\", which is no number: put the number in "
				 "the first group of --%s",
				 reading->text, option);
	return 0;
}

int scanner_metric(Scanner *scanner, double *ret_value, Error *error)
{
	double value;
	int r;

	scanner_end(scanner);
	r = read_number(&scanner->metric, "metric", &value, error);
	if (r < 0)
		return r;
	if (value < 1e-100 || value > 1e100)
		return error_set(error, -ERANGE, "printed the metric %s, which is %s",
				 scanner->metric.text, value > 1 ? "too large" : "not above 0");
	*ret_value = value;
	return 0;
}

int scanner_limit(Scanner *scanner, size_t index, double *ret_value, Error *error)
{
	scanner_end(scanner);
	return read_number(&scanner->limits[index], "limit", ret_value, error);
}

void scanner_write_tail(const Scanner *scanner, FILE *stream)
{
	size_t end = scanner->total % SCANNER_TAIL_MAX;

	if (scanner->total > SCANNER_TAIL_MAX)
		fprintf(stream, "[%ju earlier bytes are left out]\n",
			(uintmax_t)(scanner->total - SCANNER_TAIL_MAX));
	if (scanner->total >= SCANNER_TAIL_MAX)
		fwrite(scanner->tail + end, 1, SCANNER_TAIL_MAX - end, stream);
	fwrite(scanner->tail, 1, end, stream);
}
