#include "daemon/model/profile.h"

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

int profiles_put_all(Profiles *profiles, const Profiles *more)
{
	ARRAY_FOREACH(profile, more->items, more->count)
		if (profiles_put(profiles, profile) < 0)
			return -ENOMEM;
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

/* What a profile says beside its shape, which is only checked. */
typedef struct ProfileEffects {
	unsigned allocator, openmp;
	bool plain, expand;
	double speedup;
	Goal goal;
} ProfileEffects;

static const Field shape_fields[] = {
	{ FIELD(ProfileShape, name, FIELD_TEXT) },
	{ FIELD(ProfileShape, cores, FIELD_COUNT) },
	{ FIELD(ProfileShape, threads, FIELD_COUNT) },
	{ FIELD(ProfileShape, instances, FIELD_COUNT) },
	{ FIELD(ProfileShape, workers, FIELD_COUNT) },
	{ FIELD(ProfileShape, spare, FIELD_COUNT), .takes_zero = true },
	{ FIELD(ProfileShape, nodes, FIELD_COUNT), .takes_zero = true },
	{ FIELD(ProfileShape, smt, FIELD_FLAG) },
	{ FIELD(ProfileShape, measured_at, FIELD_INTEGER) },
	{ FIELD(ProfileShape, mem_policy, FIELD_WORD), mem_policy_names, MEM_POLICY_COUNT },
	{ FIELD(ProfileShape, dtype, FIELD_WORD), dtype_names, DTYPE_END },
};

static const Field effect_fields[] = {
	{ FIELD(ProfileEffects, allocator, FIELD_WORD), allocator_names, ALLOCATOR_COUNT },
	{ FIELD(ProfileEffects, openmp, FIELD_WORD), openmp_names, OPENMP_COUNT },
	{ FIELD(ProfileEffects, plain, FIELD_FLAG) },
	{ FIELD(ProfileEffects, expand, FIELD_FLAG) },
	{ FIELD(ProfileEffects, speedup, FIELD_NUMBER) },
	{ FIELD(ProfileEffects, goal, FIELD_WORD), goal_names, GOAL_COUNT },
};

static const Field key_fields[] = {
	{ FIELD(Profile, name, FIELD_TEXT) },
	{ FIELD(Profile, fingerprint, FIELD_TEXT) },
	{ FIELD(Profile, command_key, FIELD_TEXT) },
	{ FIELD(Profile, program_key, FIELD_TEXT) },
};

static int read_shape(const json_t *object, ProfileShape *ret_shape, Error *error)
{
	ProfileShape shape = { .instances = 1 };

	if (fields_from_json(shape_fields, ELEMENTSOF(shape_fields), object, &shape, error) < 0)
		return -EINVAL;
	if (!shape.cores)
		return error_set(error, -EINVAL, "\"cores\" is missing");
	if (shape.workers && shape.cores % shape.workers)
		return error_set(error, -EINVAL, "\"cores\" must be a multiple of \"workers\"");
	*ret_shape = shape;
	return 0;
}

static int check_effects(const json_t *object, bool imported, Error *error)
{
	json_t *env = json_get(object, "env"), *value;
	ProfileEffects effects;
	const char *name;

	if (fields_from_json(effect_fields, ELEMENTSOF(effect_fields), object, &effects, error) <
		    0 ||
	    json_read_string(object, "command", &name, error) < 0 ||
	    json_read_string(object, "directory", &name, error) < 0)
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
	if (fields_from_json(key_fields, ELEMENTSOF(key_fields), object, &profile, error) < 0 ||
	    profile_name_check(profile.name, error) < 0 || read_shape(object, &shape, error) < 0 ||
	    check_effects(object, imported, error) < 0)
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
