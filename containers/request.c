/* What a container asks for, and what it may. */
#include "client/cli/command.h"
#include "client/job/follow.h"
#include "containers/container.h"
#include "lib/page.h"
#include "lib/parse.h"
#include "lib/text.h"

/* No allowed option names a path, a CPU, or data that root has stored. */
#define ALLOWED                                                                                    \
	"cores threads smt elastic min-cores weight workers spare workload shape dtype memory "    \
	"mem-nodes mem-policy background lend"

/* In place, and with a shell's quotes. wordexp() would read root's files and variables. */
static int split_words(char *text, char **words, Error *error)
{
	char quote = '\0', *end = text;
	bool in_word = false;
	int count = 0;

	for (const char *c = text; *c; c++) {
		bool parts = !quote && isspace((unsigned char)*c);

		if (parts && in_word)
			*end++ = '\0';
		if (!parts && !in_word)
			words[count++] = end;
		in_word = !parts;
		if (quote ? *c == quote : *c == '"' || *c == '\'')
			quote = (char)(quote ? '\0' : *c);
		else if (in_word)
			*end++ = *c;
	}
	*end = '\0';
	words[count] = NULL;
	return quote ? error_set(error, -EINVAL, "the request has a %c that is not closed", quote)
		     : count;
}

static int check_allowed(const char *word, Error *error)
{
	char name[32];

	snprintf(name, sizeof(name), "%.*s", (int)strcspn(word, "="), word);
	if (word[0] != '-' ||
	    (startswith(name, "--") && !strchr(name, ' ') && list_has_word(ALLOWED, name + 2)))
		return 0;
	error_format(error, "a container's request has no option %s", name);
	error_hint(error, "it may have " ALLOWED);
	return -EINVAL;
}

int container_request_parse(const char *text, Request *ret_request, Error *error)
{
	static const Command grammar = { "run", .words_max = SIZE_MAX, .takes_request = true };
	_cleanup_(arguments_clear) Arguments arguments = {};
	char copy[REQUEST_TEXT_MAX + 1], *argv[REQUEST_TEXT_MAX / 2 + 3] = { "run" };
	int count;

	if (strlen(text) > REQUEST_TEXT_MAX)
		return error_set(error, -EINVAL, "a request may be %d bytes long at most",
				 REQUEST_TEXT_MAX);
	for (const char *c = text; *c; c++)
		if (!isascii(*c))
			return error_set(error, -EINVAL,
					 "byte %td of the request is not ASCII: retype the dash, "
					 "quote or space that was pasted there",
					 c - text + 1);
	count = split_words(strcpy(copy, text), argv + 1, error);
	/* Docker's --env-file leaves the quotes around a value in it. */
	if (count == 1)
		count = split_words(argv[1], argv + 1, error);
	if (count < 0)
		return count;
	for (int i = 1; i <= count; i++)
		if (check_allowed(argv[i], error) < 0)
			return -EINVAL;
	if (arguments_parse(&grammar, count + 1, argv, &arguments, error) < 0)
		return -EINVAL;
	if (arguments.word_count)
		return error_set(error, -EINVAL,
				 "a request has only options such as --cores 8, not \"%.64s\"",
				 arguments.words[0]);
	*ret_request = arguments.request;
	return 0;
}

static const char *annotation(const json_t *annotations, const char *name, const char *suffix)
{
	char own[512];

	snprintf(own, sizeof(own), "%s.%s", name, suffix ?: "");
	return json_string_value(json_get(annotations, own) ?: json_get(annotations, name));
}

static int read_wish(const json_t *annotations, const char *name, const char *suffix, Wish *wish,
		     Error *error)
{
	const char *text = annotation(annotations, name, suffix);
	bool yes;

	if (!text)
		return 0;
	if (parse_boolean(text, &yes) < 0)
		return error_set(error, -EINVAL, "%s takes true or false, on or off, not \"%.64s\"",
				 name, text);
	*wish = yes ? WISH_YES : WISH_NO;
	return 0;
}

/* The variable does what --follow does. In a placed container, more words follow the mode. */
static int read_follow_mode(Container *container, Error *error)
{
	const char *value = variable_get(container->variables, FOLLOW_VARIABLE) ?: "";
	char mode[64];

	snprintf(mode, sizeof(mode), "%.*s", (int)strcspn(value, " "), value);
	if (mode[0] && parse_choice(mode, FOLLOW_MODES, '|') < 0)
		return error_set(error, -EINVAL, "%s takes %s, not \"%s\"", FOLLOW_VARIABLE,
				 FOLLOW_MODES, mode);
	container->follow_mode = strcasecmp(mode, "all") == 0 ? "all" : "auto";
	if (strcasecmp(mode, "none") == 0)
		container->follow = WISH_NO;
	return 0;
}

/* Booked memory is withheld from other jobs, so a container may book at most its limit. */
static int check_memory(const Container *container, Error *error)
{
	if (container->memory_limit <= 0 ||
	    container->request.memory <= (uint64_t)container->memory_limit)
		return 0;
	return error_set(error, -EINVAL, "--memory asks for more than the container's limit of %s",
			 SIZE_TEXT(container->memory_limit));
}

int container_read_wishes(Container *container, const json_t *annotations, const char *suffix,
			  Error *error)
{
	const char *text = annotation(annotations, REQUEST_ANNOTATION, suffix)
				   ?: variable_get(container->variables, REQUEST_VARIABLE);

	if (text)
		container->asks = strcasecmp(text, NO_REQUEST) != 0;
	if (read_wish(annotations, "numapin.io/threads", suffix, &container->threads, error) < 0)
		return -EINVAL;
	if (!container->asks)
		return 0;
	if (read_wish(annotations, "numapin.io/follow", suffix, &container->follow, error) < 0 ||
	    read_follow_mode(container, error) < 0 ||
	    container_request_parse(text ?: "", &container->request, error) < 0)
		return -EINVAL;
	return check_memory(container, error);
}
