#include "containers/unit/variables-file.h"

#define BLANKS " \t\r"
#define ESCAPED_IN_QUOTES "\"\\`$"

/* Copies a quoted part to `*out`. Returns what follows it. */
static char *take_quoted(char *in, char **out)
{
	char quote = *in++;

	for (; *in && *in != quote; in++) {
		bool escapes = quote == '"' && *in == '\\' && in[1] &&
			       strchr(ESCAPED_IN_QUOTES "\n", in[1]);

		in += escapes;
		if (!escapes || *in != '\n')
			*(*out)++ = *in;
	}
	return in + (*in != '\0');
}

/* Leaves the value at `in`, and returns the next line. Quotes count only before unquoted text. */
static char *take_value(char *in)
{
	char *out = in, *end;

	for (in += strspn(in, BLANKS); *in == '"' || *in == '\''; in += strspn(in, BLANKS))
		in = take_quoted(in, &out);
	for (end = out; *in && *in != '\n'; in++) {
		bool escapes = *in == '\\' && in[1];

		in += escapes;
		if (escapes && *in == '\n')
			continue;
		*out++ = *in;
		if (escapes || !strchr(BLANKS, *in))
			end = out;
	}
	in += *in != '\0';
	*end = '\0';
	return in;
}

int variables_file_parse(char *text, Variables *variables)
{
	while (*(text += strspn(text, BLANKS "\n"))) {
		char *name = text, *equals = text + strcspn(text, "=\n");

		if (*name == '#' || *name == ';' || *equals != '=') {
			text = strchrnul(text, '\n');
			continue;
		}
		text = take_value(equals + 1);
		name[strcspn(name, BLANKS "=")] = '\0';
		if (variable_set(variables, name, equals + 1) < 0)
			return -ENOMEM;
	}
	return 0;
}

char *variables_file_format(const Variables *before, const Variables *after)
{
	_cleanup_(freep) char *text = NULL;
	const char *name;
	json_t *value;
	size_t size;
	FILE *stream = open_memstream(&text, &size);

	if (!stream)
		return NULL;
	json_object_foreach((json_t *)after, name, value) {
		if (json_equal(value, json_object_get(before, name)))
			continue;
		fprintf(stream, "%s=\"", name);
		for (const char *c = json_string_value(value); *c; c++)
			fprintf(stream, "%s%c", strchr(ESCAPED_IN_QUOTES, *c) ? "\\" : "", *c);
		fputs("\"\n", stream);
	}
	return fclose(stream) == 0 ? TAKE_PTR(text) : NULL;
}
