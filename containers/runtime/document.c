#include "containers/runtime/document.h"

#include "lib/file.h"
#include "lib/text.h"

/* A bundle with a seccomp profile has about a thousand values. */
#define VALUES_MAX 250000
#define DIGITS "0123456789"
#define OPENING "[[[\""
#define CLOSING "\"]]]"

/* Of a string with its quotes, of a number, or else 1. */
static size_t token_length(const char *text)
{
	size_t length = 1;

	if (*text != '"')
		return strspn(text, DIGITS "+-.eE") ?: 1;
	while (text[length] && text[length] != '"')
		length += 1 + (text[length] == '\\' && text[length + 1]);
	return length + (text[length] == '"');
}

static char *wrap_large_integers(const char *text)
{
	static const char largest[] = "9223372036854775807";
	const size_t digits = strlen(largest);
	char *wrapped = malloc(2 * strlen(text) + 1), *end = wrapped;

	for (size_t length; wrapped && *text; text += length) {
		bool is_large;

		length = token_length(text);
		is_large = length >= digits && strspn(text, DIGITS) == length &&
			   (length > digits || strncmp(text, largest, digits) > 0);
		end = stpcpy(end, is_large ? OPENING : "");
		end = stpcpy(mempcpy(end, text, length), is_large ? CLOSING : "");
	}
	if (wrapped)
		*end = '\0';
	return wrapped;
}

int document_read(const char *path, json_t **ret_object, Error *error)
{
	_cleanup_(freep) char *text = NULL, *wrapped = NULL;
	_cleanup_(json_decrefp) json_t *object = NULL;
	json_error_t problem;
	struct stat status;
	int r;

	/* To read a pipe would leave nothing in it for the low-level runtime. */
	if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
		return error_set(error, -EINVAL, "%s is not a regular file", path);
	r = text_read_file(path, DOCUMENT_MAX, &text, &(size_t){ 0 });
	if (r == -EFBIG)
		return error_set(error, r, "%s is larger than %s", path, SIZE_TEXT(DOCUMENT_MAX));
	if (r < 0)
		return error_set(error, r, "cannot read %s: %s", path, strerror(-r));
	if (json_check_complexity(text, INT_MAX, VALUES_MAX, path, error) < 0)
		return -EINVAL;
	wrapped = wrap_large_integers(text);
	r = wrapped ? json_parse(wrapped, strlen(wrapped), JSON_ALLOW_NUL, &object, &problem)
		    : -ENOMEM;
	if (r == -ENOMEM)
		return error_set(error, r, "cannot read %s: %s", path, strerror(-r));
	if (r < 0)
		return error_set(error, -EINVAL, "%s:%d: %s", path, problem.line, problem.text);
	if (!json_is_object(object))
		return error_set(error, -EINVAL, "%s holds no JSON object", path);
	*ret_object = TAKE_PTR(object);
	return 0;
}

/* No string can pass for a wrapped integer, since no digit follows its closing quote. */
char *document_to_text(const json_t *object)
{
	char *text = json_dumps(object, JSON_COMPACT), *end = text;

	for (const char *c = text; c && *c;) {
		const char *digits = startswith(c, OPENING);
		size_t count = digits ? strspn(digits, DIGITS) : 0;
		const char *rest =
			count && *digits != '0' ? startswith(digits + count, CLOSING) : NULL;

		if (rest) {
			end = (char *)memmove(end, digits, count) + count;
			c = rest;
		} else {
			*end++ = *c++;
		}
	}
	if (text)
		*end = '\0';
	return text;
}
