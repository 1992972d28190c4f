/*
 * Reads numapind.conf: its sections, and where each mistake stands. inih would cut a long CPU list
 * short, take an indented key for the rest of a value, and pass over a section without keys.
 */
#include <ctype.h>
#include <fcntl.h>

#include "daemon/config/lines.h"
#include "daemon/config/settings.h"
#include "lib/file.h"
#include "lib/text.h"

#define INSTALLED_PATH SYSCONFDIR "/numapin/numapind.conf"
#define FILE_BYTES_MAX (1U << 20)
#define KEY_MAX 66
#define POOL_NAME_BYTES "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_."

typedef struct Parser {
	Config *config;
	Error *error;
	const char *section; /* NULL before the first, and in a pool */
	PoolConfig *pool;
	json_t *seen; /* the line that set each "section/key" */
	unsigned line_number;
} Parser;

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
	char *last = line + strlen(line) - 1, *name;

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
	return error_set(parser->error, -EINVAL,
			 "there is no section [%.64s], only [planner], [defaults], [probe], "
			 "[access], [limits] and [pool NAME]",
			 name);
}

/* Users and groups are free text, which would take these for part of a name. */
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

static int parse_line(Parser *parser, char *line)
{
	char *separator = strpbrk(line, "=:");
	const char *key, *value;
	int r;

	if (line[0] == '[')
		return begin_section(parser, line);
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

static int parse_text(const char *path, Lines *lines, Config *config, Error *error)
{
	_cleanup_(json_decrefp) json_t *seen = json_object();
	Error cause = {};
	Parser parser = { .config = config, .error = &cause, .seen = seen };
	char *line;
	int r;

	while ((r = lines_next(lines, &line, &cause)) > 0) {
		parser.line_number = lines->number;
		r = parse_line(&parser, line);
		if (r < 0)
			break;
	}
	if (r < 0)
		return error_set(error, r, "%s:%u: %s", path, lines->number,
				 r == -EINVAL ? cause.message : strerror(-r));
	return 0;
}

int config_load(const char *path, Config *ret_config, Error *error)
{
	_cleanup_(config_clear) Config config = { .admin_gid = GID_NONE };
	_cleanup_(freep) char *text = NULL;
	const char *named = path ?: getenv_nonempty("NUMAPIN_CONFIG");
	bool optional = !named;
	size_t size;
	int r;

	r = settings_set_defaults(&config);
	if (r < 0)
		return r;
	path = optional ? INSTALLED_PATH : named;
	r = file_read(AT_FDCWD, path, FILE_BYTES_MAX, &text, &size);
	if (r == -EFBIG)
		return error_set(error, r, "%s is larger than the limit of %s", path,
				 SIZE_TEXT(FILE_BYTES_MAX));
	if (r < 0 && !(optional && r == -ENOENT))
		return error_set(error, r, "cannot read %s: %s", path, strerror(-r));
	if (r >= 0) {
		r = parse_text(path, &(Lines){ .next = text, .end = text + size }, &config, error);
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
