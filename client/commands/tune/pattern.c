/*
 * regexec() tries each start in turn, and each may read to the end of the line. A second pattern,
 * with .* in front, tries them all in one pass, and so tells regexec() where to begin.
 */
#include "client/commands/tune/pattern.h"

struct Pattern {
	regex_t exact, anywhere;
	bool has_anywhere; /* a back-reference rules it out */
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
		/* A ) that closes nothing stands for itself, and must not close the wrapping. */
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

bool pattern_occurs(Pattern *pattern, const char *line, size_t from, bool ended)
{
	if (!pattern->has_anywhere)
		return regexec(&pattern->exact, line + from, 0, NULL,
			       (from ? REG_NOTBOL : 0) | (ended ? 0 : REG_NOTEOL)) == 0;
	pattern->anywhere.not_eol = !ended;
	return re_match(&pattern->anywhere, line, (regoff_t)strlen(line), (regoff_t)from, NULL) >=
	       0;
}

/* Copies from each match that starts in [from, to). Returns whether one had any text. */
static bool copy_matches(Pattern *pattern, const char *line, size_t from, size_t to, char *buffer,
			 size_t size)
{
	regmatch_t match[2] = { { (regoff_t)from } };
	const regmatch_t *group = &match[pattern->exact.re_nsub > 0];
	regoff_t length = (regoff_t)strlen(line);
	bool copied = false;

	while ((size_t)match->rm_so < to) {
		match->rm_eo = length;
		if (regexec(&pattern->exact, line, 2, match, REG_STARTEND) != 0)
			break;
		if (group->rm_eo > group->rm_so) {
			snprintf(buffer, size, "%.*s", (int)(group->rm_eo - group->rm_so),
				 line + group->rm_so);
			copied = true;
		}
		match->rm_so = MAX(match->rm_eo, match->rm_so + 1);
	}
	return copied;
}

void pattern_copy_last(Pattern *pattern, const char *line, char *buffer, size_t size)
{
	size_t low = 0, high = strlen(line);

	if (!pattern_occurs(pattern, line, 0, true))
		return;
	/* The last match starts in [low, high). */
	while (pattern->has_anywhere && high - low > PATTERN_REACH / 8) {
		size_t middle = (low + high) / 2;

		*(pattern_occurs(pattern, line, middle, true) ? &low : &high) = middle;
	}
	low -= MIN(low, PATTERN_REACH);
	/* A pattern that matches nothing everywhere has its last text further back. */
	if (!copy_matches(pattern, line, low, high, buffer, size))
		(void)copy_matches(pattern, line, 0, low, buffer, size);
}
