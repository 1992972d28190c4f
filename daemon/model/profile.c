#include "daemon/model/profile.h"

#include "lib/parse.h"
#include "lib/text.h"

#define BODY_MAX 16384

Profile *profiles_find(const Profiles *profiles, const Profile *like)
{
	ARRAY_FOREACH(profile, profiles->items, profiles->count)
		if (profile->uid == like->uid && streq(profile->name, like->name) &&
		    streq(profile->fingerprint, like->fingerprint))
			return profile;
	return NULL;
}

int profiles_put(Profiles *profiles, const Profile *profile)
{
	_cleanup_(freep) char *body = strdup(profile->body);
	Profile *slot = profiles_find(profiles, profile);

	if (!body || (!slot && !ARRAY_GROW(profiles->items, profiles->count)))
		return -ENOMEM;
	if (slot)
		free(slot->body);
	else
		slot = &profiles->items[profiles->count++];
	*slot = *profile;
	slot->body = TAKE_PTR(body);
	return 0;
}

size_t profiles_remove(Profiles *profiles, uid_t uid, const char *name)
{
	size_t before = profiles->count;

	profiles->count = 0;
	ARRAY_FOREACH(profile, profiles->items, before)
		if (profile->uid == uid && (!name[0] || streq(profile->name, name)))
			free(profile->body);
		else
			profiles->items[profiles->count++] = *profile;
	return before - profiles->count;
}

void profiles_clear(Profiles *profiles)
{
	ARRAY_FOREACH(profile, profiles->items, profiles->count)
		free(profile->body);
	free(profiles->items);
	*profiles = (Profiles){};
}

/* Returns the word's index, and 0 where the field is missing. */
static int read_word(const json_t *object, const char *name, const char *const *words, size_t count,
		     Error *error)
{
	const char *text = "";
	int r = json_read_string(object, name, &text, error);

	if (r <= 0)
		return r;
	r = parse_word(text, words, count);
	return r < 0 ? error_set(error, -EINVAL, "\"%s\" cannot be \"%.64s\"", name, text) : r;
}

static int read_shape(const json_t *object, ProfileShape *ret_shape, Error *error)
{
	ProfileShape shape = { .instances = 1 };
	int policy, dtype;

	if (json_read_unsigned(object, "cores", 1, ID_SET_SIZE, &shape.cores, error) < 0 ||
	    json_read_unsigned(object, "threads", 1, ID_SET_SIZE, &shape.threads, error) < 0 ||
	    json_read_unsigned(object, "instances", 1, ID_SET_SIZE, &shape.instances, error) < 0 ||
	    json_read_unsigned(object, "workers", 1, ID_SET_SIZE, &shape.workers, error) < 0 ||
	    json_read_unsigned(object, "spare", 0, ID_SET_SIZE, &shape.spare, error) < 0 ||
	    json_read_unsigned(object, "nodes", 0, ID_SET_SIZE, &shape.nodes, error) < 0 ||
	    json_read_boolean(object, "smt", &shape.smt, error) < 0 ||
	    json_read_uint64(object, "measured_at", &shape.measured_at, error) < 0)
		return -EINVAL;
	if (!shape.cores)
		return error_set(error, -EINVAL, "\"cores\" is missing");
	if (shape.workers && shape.cores % shape.workers)
		return error_set(error, -EINVAL, "\"cores\" must be a multiple of \"workers\"");
	policy = read_word(object, "mem_policy", mem_policy_names, MEM_POLICY_COUNT, error);
	dtype = read_word(object, "dtype", dtype_names, DTYPE_AUTO, error);
	if (policy < 0 || dtype < 0)
		return -EINVAL;
	shape.mem_policy = policy;
	shape.dtype = dtype;
	snprintf(shape.name, sizeof(shape.name), "%s", json_get_string(object, "name"));
	*ret_shape = shape;
	return 0;
}

static int check_effects(const json_t *object, bool imported, Error *error)
{
	json_t *env = json_get(object, "env"), *value;
	const char *name;

	if (read_word(object, "allocator", allocator_names, ALLOCATOR_COUNT, error) < 0 ||
	    read_word(object, "openmp", openmp_names, OPENMP_COUNT, error) < 0)
		return -EINVAL;
	if (env && !json_is_object(env))
		return error_set(error, -EINVAL, "\"env\" must be an object");
	json_object_foreach(env, name, value) {
		if (!json_is_string(value))
			return error_set(error, -EINVAL, "the value of %.64s must be a string",
					 name);
		if (profile_variable_check(name, json_string_value(value), imported, error) < 0)
			return -EINVAL;
	}
	return 0;
}

static int check_description(const json_t *object, Error *error)
{
	const char *text;
	double number;
	bool flag;

	if (json_read_string(object, "command", &text, error) < 0 ||
	    json_read_string(object, "directory", &text, error) < 0 ||
	    json_read_boolean(object, "plain", &flag, error) < 0 ||
	    json_read_boolean(object, "expand", &flag, error) < 0 ||
	    json_read_number(object, "speedup", &number, error) < 0 ||
	    read_word(object, "goal", goal_names, GOAL_COUNT, error) < 0)
		return -EINVAL;
	return 0;
}

/* They were read in any letter case, and are shown and passed on in one. */
static void lower_words(json_t *body)
{
	static const char *const fields[] = { "goal",      "mem_policy", "dtype",
					      "allocator", "openmp",     "fingerprint" };

	ARRAY_FOREACH(field, fields, ELEMENTSOF(fields)) {
		char word[FINGERPRINT_TEXT_MAX + 32];

		snprintf(word, sizeof(word), "%s", json_get_string(body, *field));
		if (word[0])
			json_object_set_new(body, *field, json_string(text_to_lower(word)));
	}
}

static char *format_body(const json_t *object, bool imported)
{
	static const char *const fields[] = {
		"name",        "fingerprint", "command",    "directory", "command_key",
		"program_key", "goal",        "cores",      "threads",   "instances",
		"nodes",       "smt",         "mem_policy", "dtype",     "env",
		"allocator",   "openmp",      "plain",      "expand",    "speedup",
		"measured_at", "workers",     "spare",
	};
	_cleanup_(json_decrefp) json_t *body = json_object();

	ARRAY_FOREACH(field, fields, ELEMENTSOF(fields))
		if (json_get(object, *field))
			json_object_set(body, *field, json_get(object, *field));
	lower_words(body);
	if (json_object_set_new(body, "imported", json_boolean(imported)) < 0)
		return NULL;
	return json_dumps(body, JSON_COMPACT);
}

int profiles_put_json(Profiles *profiles, const json_t *object, uid_t uid, bool imported,
		      Error *error)
{
	_cleanup_(freep) char *body = NULL;
	Profile profile = { .uid = uid };
	ProfileShape shape;

	if (!json_is_object(object))
		return error_set(error, -EINVAL, "a profile must be an object");
	if (json_read_text(object, "name", profile.name, sizeof(profile.name), error) < 0 ||
	    profile_name_check(profile.name, error) < 0 ||
	    json_read_text(object, "fingerprint", profile.fingerprint, FINGERPRINT_TEXT_MAX,
			   error) < 0 ||
	    json_read_text(object, "command_key", profile.command_key, COMMAND_KEY_MAX, error) <
		    0 ||
	    json_read_text(object, "program_key", profile.program_key, COMMAND_KEY_MAX, error) <
		    0 ||
	    read_shape(object, &shape, error) < 0 || check_effects(object, imported, error) < 0 ||
	    check_description(object, error) < 0)
		return -EINVAL;
	text_to_lower(profile.fingerprint);
	profile.body = body = format_body(object, imported);
	if (!body)
		return -ENOMEM;
	if (strlen(body) > BODY_MAX)
		return error_set(error, -EINVAL, "a profile may take %d bytes at most", BODY_MAX);
	return profiles_put(profiles, &profile);
}

json_t *profile_parse(const Profile *profile, ProfileShape *ret_shape)
{
	_cleanup_(json_decrefp) json_t *object = json_loads(profile->body, 0, NULL);
	ProfileShape shape;

	if (read_shape(object, ret_shape ?: &shape, NULL) < 0)
		return NULL;
	return TAKE_PTR(object);
}
