#include "daemon/config/settings.h"

#include <inttypes.h>

#include "lib/clock.h"
#include "lib/parse.h"
#include "lib/text.h"

#define COUNT_MAX 1000000
#define USEC_PER_MINUTE (60 * USEC_PER_SEC)
#define USEC_PER_HOUR (60 * USEC_PER_MINUTE)
#define DURATION_MAX (USEC_PER_HOUR * 24 * 365)

typedef enum SettingType {
	BOOLEAN,
	COUNT,
	DURATION,
	FRACTION,
	GROUP,
	LIST,
	OPTION, /* one of REQUEST's, under the same name */
} SettingType;

typedef struct Setting {
	const char *section, *key, *default_value;
	SettingType type;
	size_t offset;
	bool takes_zero;
} Setting;

#define AT(member) offsetof(Config, member)

static const Setting settings[] = {
	{ "planner", "reserved-cpus", "", LIST, AT(reserved_cpus) },
	{ "planner", "tie-tolerance", "5%", FRACTION, AT(tie_tolerance) },
	{ "planner", "avoid-busy-cpus", "yes", BOOLEAN, AT(avoid_busy_cpus) },
	{ "defaults", "workload", "encoder", OPTION, AT(defaults) },
	{ "defaults", "dtype", "fp32", OPTION, AT(defaults) },
	{ "defaults", "goal", "latency", OPTION, AT(defaults) },
	{ "defaults", "mem-policy", "auto", OPTION, AT(defaults) },
	{ "probe", "time-limit", "30s", DURATION, AT(probe_time_limit) },
	{ "probe", "background", "yes", BOOLEAN, AT(background_probe) },
	{ "access", "admin-group", "", GROUP, AT(admin_group) },
	{ "limits", "max-cores", "0", COUNT, AT(limits.max_cores), true },
	{ "limits", "max-connections", "256", COUNT, AT(limits.max_connections) },
	{ "limits", "max-waiting", "64", COUNT, AT(limits.max_waiting), true },
	{ "limits", "max-leases", "1024", COUNT, AT(limits.max_leases) },
	{ "limits", "max-reservation-time", "1h", DURATION, AT(limits.max_reservation_time) },
	{ "limits", "probe-interval", "10s", DURATION, AT(limits.probe_interval), true },
	{ "containers", "max-cores", "0", COUNT, AT(containers.max_cores), true },
	{ "containers", "max-total-cores", "0", COUNT, AT(containers.max_total_cores), true },
	{ "history", "keep", "7d", DURATION, AT(history.keep), true },
	{ "history", "max-mib", "256", COUNT, AT(history.max_mib) },
};

/* "5%" or "0.05". */
static int parse_fraction(const char *text, double *ret_value)
{
	size_t length = strlen(text);
	bool percent = length > 0 && text[length - 1] == '%';
	char number[64];
	double value;

	length -= percent;
	while (length > 0 && text[length - 1] == ' ')
		length--;
	if (snprintf(number, sizeof(number), "%.*s", (int)length, text) >= (int)sizeof(number) ||
	    parse_double(number, &value) < 0)
		return -EINVAL;
	value /= percent ? 100 : 1;
	if (value < 0 || value >= 1)
		return -ERANGE;
	*ret_value = value;
	return 0;
}

/* A copy with one space between the names, or NULL for none. Commas part them too. */
static int parse_names(const char *text, char **names)
{
	char *copy = calloc(1, strlen(text) + 1), *end = copy;

	if (!copy)
		return -ENOMEM;
	while (*(text += strspn(text, " \t,"))) {
		size_t length = strcspn(text, " \t,");

		if (end > copy)
			*end++ = ' ';
		end = mempcpy(end, text, length);
		text += length;
	}
	free(*names);
	*names = end > copy ? TAKE_PTR(copy) : NULL;
	free(copy);
	return 0;
}

/* Returns NULL, or what the text should have been. */
static const char *parse_value(const Setting *setting, const char *text, void *member)
{
	uint64_t usec;

	switch (setting->type) {
	case BOOLEAN:
		return parse_boolean(text, member) < 0 ? "yes or no" : NULL;
	case COUNT:
		if (parse_unsigned(text, !setting->takes_zero, COUNT_MAX, member) == 0)
			return NULL;
		return setting->takes_zero ? "a number from 0 to 1000000"
					   : "a number from 1 to 1000000";
	case DURATION:
		if (parse_duration(text, &usec) < 0 || usec > DURATION_MAX ||
		    (usec < USEC_PER_MSEC && !setting->takes_zero))
			return setting->takes_zero ? "a time such as 30s or 10m, up to 365d"
						   : "a time such as 30s or 10m, from 1ms to 365d";
		*(uint64_t *)member = usec;
		return NULL;
	case FRACTION:
		return parse_fraction(text, member) < 0 ? "a share below 100%, such as 5% or 0.05"
							: NULL;
	case GROUP:
		if (strpbrk(text, " \t,") || parse_names(text + (text[0] == '@'), member) < 0)
			return "the name or number of one group";
		return NULL;
	case LIST:
		return id_set_parse(text, member) < 0
			       ? "a list such as 0-13,56, of numbers below 8192"
			       : NULL;
	default:
		return NULL;
	}
}

static int set_option(Request *request, const char *key, const char *value, Error *error)
{
	Error cause = {};
	/* The service reads no user's files. */
	int r = streq(key, "model") ? -ENOENT : request_set(request, key, value, &cause);

	if (r == -ENOENT)
		return error_set(error, -EINVAL, "a pool has no key \"%.64s\"", key);
	if (r < 0)
		return error_set(error, r, "%s", startswith(cause.message, "--") ?: cause.message);
	return 0;
}

static int setting_set(const Setting *setting, Config *config, const char *value, Error *error)
{
	void *member = (char *)config + setting->offset;
	const char *expected;

	if (setting->type == OPTION)
		return set_option(member, setting->key, value, error);
	expected = parse_value(setting, value, member);
	if (expected)
		return error_set(error, -EINVAL, "%s takes %s, not \"%.64s\"", setting->key,
				 expected, value);
	return 0;
}

int settings_set_defaults(Config *config)
{
	int r = 0;

	ARRAY_FOREACH(setting, settings, ELEMENTSOF(settings))
		if (r >= 0)
			r = setting_set(setting, config, setting->default_value, NULL);
	return r;
}

const char *settings_find_section(const char *name)
{
	ARRAY_FOREACH(setting, settings, ELEMENTSOF(settings))
		if (strcasecmp(setting->section, name) == 0)
			return setting->section;
	return NULL;
}

void settings_list_sections(char *list, size_t size)
{
	ARRAY_FOREACH(setting, settings, ELEMENTSOF(settings))
		if (setting == settings || !streq(setting->section, setting[-1].section))
			text_append(list, size, "%s[%s]", list[0] ? ", " : "", setting->section);
}

int settings_set(Config *config, const char *section, const char *key, const char *value,
		 Error *error)
{
	const Setting *elsewhere = NULL;
	char keys[256] = "";

	ARRAY_FOREACH(setting, settings, ELEMENTSOF(settings)) {
		bool here = section && streq(setting->section, section);

		if (streq(setting->key, key) && here) {
			if (setting->type == OPTION)
				(void)request_set(&config->stated, key, value, NULL);
			return setting_set(setting, config, value, error);
		}
		if (streq(setting->key, key) && !elsewhere)
			elsewhere = setting;
		if (here)
			text_append(keys, sizeof(keys), "%s%s", keys[0] ? ", " : "", setting->key);
	}
	if (elsewhere)
		return error_set(error, -EINVAL, "%s belongs under [%s]", key, elsewhere->section);
	if (!section)
		return error_set(error, -EINVAL, "\"%.64s\" stands before any [section]", key);
	return error_set(error, -EINVAL, "[%s] has no key \"%.64s\", only %s", section, key, keys);
}

int settings_set_in_pool(PoolConfig *pool, const char *key, const char *value, Error *error)
{
	if (streq(key, "users"))
		return parse_names(value, &pool->users);
	if (streq(key, "instances") || streq(key, "elastic") || streq(key, "min-cores") ||
	    streq(key, "background") || streq(key, "lend"))
		return error_set(error, -EINVAL,
				 "a pool is one lease of a fixed size; give --%s to numapin run",
				 key);
	return set_option(&pool->request, key, value, error);
}

/* In the largest unit that loses nothing. */
static json_t *format_duration(uint64_t usec)
{
	if (usec == 0 || usec % USEC_PER_SEC)
		return json_sprintf("%.15gms", (double)usec / USEC_PER_MSEC);
	if (usec % USEC_PER_MINUTE)
		return json_sprintf("%" PRIu64 "s", usec / USEC_PER_SEC);
	if (usec % USEC_PER_HOUR)
		return json_sprintf("%" PRIu64 "m", usec / USEC_PER_MINUTE);
	return json_sprintf("%" PRIu64 "h", usec / USEC_PER_HOUR);
}

/* What setting_set() would take, as request_get() gives it. */
static json_t *setting_get(const Setting *setting, const Config *config)
{
	const void *member = (const char *)config + setting->offset;

	switch (setting->type) {
	case BOOLEAN:
		return json_string(*(const bool *)member ? "yes" : "no");
	case COUNT:
		return json_integer(*(const unsigned *)member);
	case DURATION:
		return format_duration(*(const uint64_t *)member);
	case FRACTION:
		return json_sprintf("%.12g%%", 100 * *(const double *)member);
	case GROUP:
		return json_text(*(char *const *)member ?: "");
	case LIST:
		return json_id_set(member);
	default:
		return request_get(member, setting->key);
	}
}

/* Takes over `value`, and prints nothing for NULL. */
static void print_line(FILE *stream, const char *key, json_t *value)
{
	if (json_is_integer(value)) {
		fprintf(stream, "%s = %lld\n", key, (long long)json_integer_value(value));
	} else if (value) {
		fprintf(stream, "%s =%s", key, json_string_length(value) ? " " : "");
		text_print(stream, json_string_value(value));
		fputc('\n', stream);
	}
	json_decref(value);
}

void config_print(const Config *config, FILE *stream)
{
	ARRAY_FOREACH(setting, settings, ELEMENTSOF(settings)) {
		if (setting == settings || !streq(setting->section, setting[-1].section))
			fprintf(stream, "%s[%s]\n", setting == settings ? "" : "\n",
				setting->section);
		print_line(stream, setting->key, setting_get(setting, config));
	}
	ARRAY_FOREACH(pool, config->pools, config->pool_count) {
		const RequestOption *option;

		fprintf(stream, "\n[pool %s]\n", pool->name);
		for (size_t i = 0; (option = request_option(i)); i++)
			print_line(stream, option->name, request_get(&pool->request, option->name));
		print_line(stream, "users", json_text(pool->users ?: ""));
	}
}
