#include "containers/changes.h"

int variables_add(Variables *variables, const char *entry)
{
	size_t length = strcspn(entry, "=");
	_cleanup_(freep) char *name = strndup(entry, length);

	if (!name)
		return -ENOMEM;
	return entry[length] ? variable_set(variables, name, entry + length + 1) : 0;
}

static json_t *field_or_null(const json_t *object, const char *name)
{
	return json_object_get(object, name) ?: json_null();
}

static void add_differences(json_t *changes, const json_t *names, const json_t *before,
			    const json_t *after)
{
	const char *name;
	json_t *unused;

	json_object_foreach((json_t *)names, name, unused) {
		json_t *old = field_or_null(before, name), *new = field_or_null(after, name);

		if (!json_equal(old, new))
			json_object_set_new(changes, name, json_pack("[O,O]", old, new));
	}
}

json_t *changes_between(const json_t *before, const json_t *after)
{
	json_t *changes = json_object();

	add_differences(changes, before, before, after);
	add_differences(changes, after, before, after);
	return changes;
}

static void replace(const json_t *changes, size_t from, json_t *object)
{
	const char *name;
	json_t *pair;

	json_object_foreach((json_t *)changes, name, pair) {
		json_t *value = json_array_get(pair, !from);

		if (!value || !json_equal(field_or_null(object, name), json_array_get(pair, from)))
			continue;
		if (json_is_null(value))
			json_object_del(object, name);
		else
			json_object_set(object, name, value);
	}
}

void changes_apply(const json_t *changes, json_t *object)
{
	replace(changes, 0, object);
}

void changes_undo(const json_t *changes, json_t *object)
{
	replace(changes, 1, object);
}
