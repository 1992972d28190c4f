/* A trial's output. The first line is a --limit, whose pattern also stands for the other two. */
#include <math.h>

#include "client/commands/tune/limit.h"
#include "client/commands/tune/scanner.h"
#include "tests/fuzz/fuzz.h"

/* glibc's own time and memory explode on counts, back-references and stacked repeats. */
static bool is_tame(const char *limit)
{
	for (const char *c = limit; *c; c++)
		if (*c == '{' || (*c == '\\' && isalnum((unsigned char)c[1])) ||
		    (strchr("*+?", *c) && c[1] && strchr("*+?", c[1])))
			return false;
	return strlen(limit) <= 40;
}

static void scan(Scanner *scanner, Pattern *pattern, const uint8_t *data, size_t size, size_t piece)
{
	*scanner = (Scanner){ .ready_pattern = pattern,
			      .metric = { pattern },
			      .limits = { { pattern } } };
	for (size_t done = 0; done < size; done += piece)
		scanner_feed(scanner, (const char *)data + done, MIN(piece, size - done));
	scanner_end(scanner);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static Scanner whole, pieces;
	_cleanup_(freep) char *text = fuzz_text(data, size);
	size_t length = strcspn(text, "\n");
	Error error = {};
	double value;
	Limit limit;

	text[length] = '\0';
	if (!is_tame(text) || limit_parse(text, &limit, &error) < 0)
		return 0;
	scan(&whole, limit.pattern, data + length, size - length, size);
	scan(&pieces, limit.pattern, data + length, size - length, 61);
	REQUIRE(streq(whole.metric.text, pieces.metric.text));
	REQUIRE(whole.ready || !whole.metric.text[0]);
	if (scanner_metric(&whole, &value, &error) >= 0)
		REQUIRE(value > 0 && isfinite(1 / value));
	if (scanner_limit(&whole, 0, &value, &error) >= 0)
		REQUIRE((limit_excess(&limit, value) == 0) ==
			(limit.at_least ? value >= limit.bound : value <= limit.bound));
	pattern_free(limit.pattern);
	return 0;
}
