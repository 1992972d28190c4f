/*
 * Reads numapind.conf, and reports each mistake with its line. inih is not used: it truncates long
 * CPU lists, takes an indented key for a continued value, and skips empty sections.
 */
#include <ctype.h>
#include <fcntl.h>

#include "daemon/config/settings.h"
#include "lib/file.h"
#include "lib/text.h"

#define INSTALLED_PATH SYSCONFDIR "/numapin/numapind.conf"
#define FILE_BYTES_MAX (1U << 20)
#define LINE_BYTES_MAX 32768
#define KEY_MAX 66
#define NO_BREAK_SPACE "\xc2\xa0"
#define POOL_NAME_BYTES "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_."

typedef struct Parser {
	Config *config;
	Error *error;
	const char *section; /* NULL before the first, and in a pool */
	PoolConfig *pool;
	json_t *seen; /* the line that set each "section/key" */
	unsigned line_number;
} Parser;

/* Cuts the spaces off both ends, in place. */
static char *trim(char *text)
{
	size_t length = strlen(text);

	while (length > 0 && isspace((unsigned char)text[length - 1]))
		text[--length] = '\0';
	while (isspace((unsigned char)*text))
		text++;
	return text;
}

static void blank_out(char *line, const char *bytes)
{
	while ((line = strstr(line, bytes)))
		memset(line, ' ', strlen(bytes));
}

static void cut_comment(char *line)
{
	for (char *c = line; (c = strpbrk(c, "#;")); c++)
		if (c == line || isspace((unsigned char)c[-1])) {
			*c = '\0';
			return;
		}
}

static int begin_pool(Parser *parser, const char *name)
{
	Config *config = parser->config;

	if (!name[0] || strlen(name) >= POOL_NAME_MAX || name[strspn(name, POOL_NAME_BYTES)])
		return error_set(parser->error, -EINVAL,
				 "[pool NAME] takes 1 to %d letters, digits, dots, dashes and "
				 "underscores, not \"%.64s\"",
				 POOL_NAME_MAX - 1, name);
	if (config_find_pool(config, name))
		return error_set(parser->error, -EINVAL, "there is a pool %s already", name);
	if (!ARRAY_GROW(config->pools, config->pool_count))
		return -ENOMEM;
	parser->pool = &config->pools[config->pool_count++];
	*parser->pool = (PoolConfig){};
	snprintf(parser->pool->name, POOL_NAME_MAX, "%s", name);
	return 0;
}

static char *unquote(char *text)
{
	size_t length = strlen(text);

	if (length < 2 || !strchr("\"'", text[0]) || text[length - 1] != text[0])
		return text;
	text[length - 1] = '\0';
	return trim(text + 1);
}

static int begin_section(Parser *parser, char *line)
{
	char *last = line + strlen(line) - 1, *name, known[128] = "";

	if (*last != ']')
		return error_set(parser->error, -EINVAL, "\"%.64s\" does not end in ]", line);
	*last = '\0';
	name = trim(line + 1);
	parser->pool = NULL;
	parser->section = settings_find_section(name);
	if (parser->section)
		return 0;
	if (strncasecmp(name, "pool", 4) == 0 && (!name[4] || isspace((unsigned char)name[4])))
		return begin_pool(parser, unquote(trim(name + 4)));
	settings_list_sections(known, sizeof(known));
	return error_set(parser->error, -EINVAL,
			 "there is no section [%.64s], only %s and [pool NAME]", name, known);
}

/* Refuses quotes and comment marks, which would become part of a user's or group's name. */
static int check_stray_marks(const char *key, const char *value, Error *error)
{
	_cleanup_(freep) char *shown = text_escape(value);

	if (!shown)
		return -ENOMEM;
	if (strpbrk(value, "#;\"'"))
		return error_set(error, -EINVAL, "%s has a stray %c in \"%.64s\"", key,
				 *strpbrk(value, "#;\"'"), value);
	if (!streq(shown, value))
		return error_set(error, -EINVAL, "%s is not plain UTF-8 text: \"%.64s\"", key,
				 value);
	return 0;
}

static int set_key(Parser *parser, const char *name, const char *value)
{
	char key[KEY_MAX], place[KEY_MAX + POOL_NAME_MAX + 8];
	int earlier, r;

	snprintf(key, sizeof(key), "%s", name);
	for (char *c = key; *c; c++)
		*c = (char)(*c == '_' ? '-' : tolower((unsigned char)*c));
	if (parser->pool)
		snprintf(place, sizeof(place), "pool %s/%s", parser->pool->name, key);
	else
		snprintf(place, sizeof(place), "%s/%s", parser->section ?: "", key);
	earlier = (int)json_get_integer(parser->seen, place);
	if (earlier)
		return error_set(parser->error, -EINVAL, "%s is set already, on line %d", key,
				 earlier);
	json_object_set_new(parser->seen, place, json_integer(parser->line_number));

	if (!parser->pool)
		return settings_set(parser->config, parser->section, key, value, parser->error);
	r = settings_set_in_pool(parser->pool, key, value, parser->error);
	return r < 0 ? r : request_check(&parser->pool->request, parser->error);
}

static int parse_assignment(Parser *parser, char *line)
{
	char *separator = strpbrk(line, "=:");
	const char *key, *value;
	int r;

	if (!separator || separator == line)
		return error_set(parser->error, -EINVAL,
				 "\"%.64s\" is neither \"key = value\" nor a [section]", line);
	*separator = '\0';
	key = trim(line);
	for (char *tab = separator + 1; (tab = strchr(tab, '\t'));)
		*tab = ' ';
	value = unquote(trim(separator + 1));
	r = set_key(parser, key, value);
	return r < 0 ? r : check_stray_marks(key, value, parser->error);
}

/* Parses the next line, modifying it in place. Lines may end in LF, CRLF or CR. */
static int parse_line(Parser *parser, char **next, const char *end)
{
	char *line = *next, *stop = line + strcspn(line, "\r\n");

	if (stop < end && !*stop)
		return error_set(parser->error, -EINVAL,
				 "a NUL byte, as in UTF-16; save the file as UTF-8 text");
	*next = stop + (startswith(stop, "\r\n") ? 2 : 1);
	*stop = '\0';

	/*
	 * Version 1 of the settings allows byte order marks (from concatenated files) and no-break
	 * spaces (from pasted text) anywhere.
	 */
	blank_out(line, BYTE_ORDER_MARK);
	blank_out(line, NO_BREAK_SPACE);
	cut_comment(line);
	line = trim(line);
	if (strlen(line) > LINE_BYTES_MAX)
		return error_set(parser->error, -EINVAL, "the line is longer than %d bytes",
				 LINE_BYTES_MAX);
	if (!line[0])
		return 0;
	return line[0] == '[' ? begin_section(parser, line) : parse_assignment(parser, line);
}

static int parse_text(const char *path, char *text, size_t size, Config *config, Error *error)
{
	_cleanup_(json_decrefp) json_t *seen = json_object();
	Error cause = {};
	Parser parser = { .config = config, .error = &cause, .seen = seen, .line_number = 1 };

	for (char *next = text; next < text + size; parser.line_number++) {
		int r = parse_line(&parser, &next, text + size);

		if (r < 0)
			return error_set(error, r, "%s:%u: %s", path, parser.line_number,
					 r == -EINVAL ? cause.message : strerror(-r));
	}
	return 0;
}

int config_load(const char *path, Config *ret_config, Error *error)
{
	_cleanup_(config_clear) Config config = { .admin_gid = GID_NONE };
	_cleanup_(freep) char *text = NULL;
	const char *named = path ?: getenv_nonempty("NUMAPIN_CONFIG");
	size_t size;
	int r;

	r = settings_set_defaults(&config);
	if (r < 0)
		return r;
	path = named ?: INSTALLED_PATH;
	r = text_read_file(path, FILE_BYTES_MAX, &text, &size);
	if (r == -EFBIG)
		return error_set(error, r, "%s is larger than the limit of %s", path,
				 SIZE_TEXT(FILE_BYTES_MAX));
	if (r < 0 && (named || r != -ENOENT))
		return error_set(error, r, "cannot read %s: %s", path, strerror(-r));
	if (r >= 0) {
		r = parse_text(path, text, size, &config, error);
		if (r < 0)
			return r;
	}
	*ret_config = config;
	config = (Config){};
	return 0;
}

void config_clear(Config *config)
{
	ARRAY_FOREACH(pool, config->pools, config->pool_count) {
		free(pool->users);
		free(pool->resolved);
	}
	free(config->pools);
	free(config->admin_group);
	*config = (Config){};
}

Request config_complete_request(const Config *config, const Request *given, Guess *guess)
{
	Request request = request_with_defaults(given, &config->defaults);

	guess_yield_to(guess, given);
	guess_yield_to(guess, &config->stated);
	request.workload = guess->workload ?: request.workload;
	return request;
}

const Limits *config_limits(const Config *config, bool exempt)
{
	static const Limits none = { 0, UINT32_MAX, UINT32_MAX, UINT32_MAX, UINT64_MAX, 0 };

	return exempt ? &none : &config->limits;
}

const PoolConfig *config_find_pool(const Config *config, const char *name)
{
	ARRAY_FOREACH(pool, config->pools, config->pool_count)
		if (strcasecmp(pool->name, name) == 0)
			return pool;
	return NULL;
}
