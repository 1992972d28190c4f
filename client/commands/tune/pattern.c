/*
 * regexec() tries each start position in turn, and may read to the end of the line from each: that
 * is quadratic. `anywhere` is the same pattern with .* in front, which tests all positions in one
 * pass. It is used to find where regexec() should begin.
 */
#include "client/commands/tune/pattern.h"

struct Pattern {
	regex_t exact, anywhere;
	bool has_anywhere; /* false if the pattern has a back-reference */
};

/* The last byte of the escape or bracket expression at `c`, or `c` itself. The pattern is valid. */
static const char *end_of_item(const char *c)
{
	if (*c != '[')
		return c + (*c == '\\');
	c += 1 + (c[1] == '^');
	for (c += *c == ']'; *c != ']'; c++)
		if (*c == '[' && strchr(":.=", c[1]))
			c = strstr(c + 2, (char[]){ c[1], ']', '\0' }) + 1;
	return c;
}

static int compile_anywhere(Pattern *pattern, const char *option, const char *text, Error *error)
{
	_cleanup_(freep) char *wrapped = malloc(2 * strlen(text) + sizeof(".*()"));
	bool refers_back = false;
	unsigned depth = 0;
	char *to;

	if (!wrapped)
		return -ENOMEM;
	to = stpcpy(wrapped, ".*(");
	for (const char *c = text, *end; *c; c = end + 1) {
		end = end_of_item(c);
		/* regcomp() quietly reads \d as the letter d. */
		if (startswith(c, "\\d"))
			return error_set(
				error, -EINVAL,
				"--%s takes a POSIX pattern, which has no \\d: write [0-9]",
				option);
		refers_back |= *c == '\\' && isdigit((unsigned char)c[1]);
		/* An unmatched ) is a literal. Escape it, or it would close the added group. */
		if (*c == ')' && depth == 0)
			*to++ = '\\';
		else
			depth += (*c == '(') - (*c == ')');
		to = mempcpy(to, c, end + 1 - c);
	}
	strcpy(to, ")");
	pattern->has_anywhere =
		!refers_back && regcomp(&pattern->anywhere, wrapped, REG_EXTENDED | REG_NOSUB) == 0;
	return 0;
}

int pattern_compile(const char *option, const char *text, Pattern **ret_pattern, Error *error)
{
	_cleanup_(pattern_freep) Pattern *pattern = calloc(1, sizeof(*pattern));
	char cause[128];
	int r;

	if (!pattern)
		return -ENOMEM;
	if (!text[0])
		return error_set(error, -EINVAL, "--%s needs a pattern", option);
	r = regcomp(&pattern->exact, text, REG_EXTENDED);
	if (r != 0) {
		regerror(r, &pattern->exact, cause, sizeof(cause));
		return error_set(error, -EINVAL, "--%s \"%.128s\" is no POSIX extended pattern: %s",
				 option, text, cause);
	}
	r = compile_anywhere(pattern, option, text, error);
	if (r >= 0)
		*ret_pattern = TAKE_PTR(pattern);
	return r;
}

void pattern_free(Pattern *pattern)
{
	if (!pattern)
		return;
	regfree(&pattern->exact);
	if (pattern->has_anywhere)
		regfree(&pattern->anywhere);
	free(pattern);
}

/* The first `length` bytes of a line, or all of it. */
typedef struct LineHead {
	const char *text;
	size_t length;
	bool ended;
} LineHead;

static bool find_match(Pattern *pattern, LineHead line, size_t from, regmatch_t match[static 2])
{
	match[0] = (regmatch_t){ (regoff_t)from, (regoff_t)line.length };
	return regexec(&pattern->exact, line.text, 2, match,
		       REG_STARTEND | (line.ended ? 0 : REG_NOTEOL)) == 0;
}

static bool occurs(Pattern *pattern, LineHead line, size_t from)
{
	if (!pattern->has_anywhere)
		return find_match(pattern, line, from, (regmatch_t[2]){});
	pattern->anywhere.not_eol = !line.ended;
	return re_match(&pattern->anywhere, line.text, (regoff_t)line.length, (regoff_t)from,
			NULL) >= 0;
}

bool pattern_occurs(Pattern *pattern, const char *line, size_t from, bool ended)
{
	return occurs(pattern, (LineHead){ line, strlen(line), ended }, from);
}

/* Bisects for the last position at which a match starts. The line must have a match. */
static size_t last_start(Pattern *pattern, LineHead line)
{
	size_t low = 0, high = line.length + 1;

	while (high - low > 1) {
		size_t middle = (low + high) / 2;

		*(occurs(pattern, line, middle) ? &low : &high) = middle;
	}
	return low;
}

/* Copies from each match that starts in [from, last]. Returns whether one had any text. */
static bool copy_matches(Pattern *pattern, LineHead line, size_t from, size_t last, char *buffer,
			 size_t size)
{
	regmatch_t match[2];
	const regmatch_t *group = &match[pattern->exact.re_nsub > 0];
	bool copied = false;

	for (size_t next = from; next <= last && find_match(pattern, line, next, match);) {
		next = MAX(match->rm_eo, match->rm_so + 1);
		/*
		 * Skip empty groups. Also skip a short match right at `from`: it may be the tail of
		 * a longer number, so the caller looks further back.
		 */
		if (group->rm_eo <= group->rm_so ||
		    (from > 0 && (size_t)match->rm_so == from && next < from + PATTERN_REACH / 2))
			continue;
		snprintf(buffer, size, "%.*s", (int)(group->rm_eo - group->rm_so),
			 line.text + group->rm_so);
		copied = true;
	}
	return copied;
}

void pattern_copy_last(Pattern *pattern, const char *line, char *buffer, size_t size)
{
	LineHead head = { line, strlen(line), true };

	if (!pattern->has_anywhere) {
		(void)copy_matches(pattern, head, 0, head.length, buffer, size);
		return;
	}
	/* Where the last matches are empty, the one that counts lies further back. */
	while (occurs(pattern, head, 0)) {
		size_t last = last_start(pattern, head), from = last - MIN(last, PATTERN_REACH);

		if (copy_matches(pattern, head, from, last, buffer, size) || from == 0)
			return;
		head = (LineHead){ line, from + PATTERN_REACH / 2 };
	}
}
