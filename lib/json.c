#include "lib/json.h"

#include <sys/mman.h>

#include "lib/text.h"

/* The most that jansson takes: for an object with its name, and for a byte of a growing token. */
#define PARSED_BYTES_PER_VALUE 320
#define PARSED_BYTES_PER_BYTE 5

json_t *json_text(const char *text)
{
	_cleanup_(freep) char *valid = NULL;

	if (!text)
		return json_null();
	valid = text_to_utf8(text);
	return json_string_nocheck(valid);
}

json_t *json_id_set(const IdSet *set)
{
	char text[ID_SET_TEXT_MAX];

	return json_string_nocheck(id_set_format(set, text));
}

void json_set_text(json_t *object, const char *name, const char *text)
{
	if (text)
		json_object_set_new(object, name, json_text(text));
}

void json_set_count(json_t *object, const char *name, uint64_t count)
{
	if (count)
		json_object_set_new(object, name, json_integer((json_int_t)count));
}

json_t *json_get(const json_t *object, const char *name)
{
	json_t *value = json_object_get(object, name);

	return json_is_null(value) ? NULL : value;
}

const char *json_get_string(const json_t *object, const char *name)
{
	return json_string_value(json_object_get(object, name)) ?: "";
}

int64_t json_get_integer(const json_t *object, const char *name)
{
	return json_integer_value(json_object_get(object, name));
}

double json_get_number(const json_t *object, const char *name)
{
	return json_number_value(json_object_get(object, name));
}

bool json_get_boolean(const json_t *object, const char *name)
{
	return json_is_true(json_object_get(object, name));
}

IdSet json_get_id_set(const json_t *object, const char *name)
{
	IdSet set = {};

	(void)id_set_parse(json_get_string(object, name), &set);
	return set;
}

bool json_has_text(const json_t *object, const char *name, const char *text)
{
	return streq(json_get_string(object, name), text);
}

int json_check_complexity(const char *text, int depth_max, size_t values_max, const char *subject,
			  Error *error)
{
	size_t values = 0;
	bool quoted = false;
	int depth = 0;

	for (; *text; text++) {
		if (quoted && text[0] == '\\' && text[1])
			text++;
		else if (*text == '"')
			quoted = !quoted;
		else if (!quoted) {
			depth += (*text == '{' || *text == '[') - (*text == '}' || *text == ']');
			values += *text == ',' || *text == '{' || *text == '[';
		}
		if (depth > depth_max)
			return error_set(error, -EMSGSIZE, "%s may nest %d levels deep at most",
					 subject, depth_max);
		if (values > values_max)
			return error_set(error, -EMSGSIZE, "%s may hold %zu values at most",
					 subject, values_max);
	}
	return 0;
}

/* Limits on the address space and strict overcommit refuse a mapping as they would malloc(). */
static bool can_allocate(size_t size)
{
	void *room = mmap(NULL, size, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	return room != MAP_FAILED && munmap(room, size) == 0;
}

int json_parse(const char *text, size_t size, size_t flags, json_t **ret_value,
	       json_error_t *problem)
{
	size_t length = 0, values = 1;
	json_t *value;

	for (; text[length]; length++)
		values += text[length] == ',' || text[length] == '{' || text[length] == '[';
	if (!can_allocate(values * PARSED_BYTES_PER_VALUE + length * PARSED_BYTES_PER_BYTE))
		return -ENOMEM;
	/* jansson skips a NUL after a number, and would go on into text that nobody has counted. */
	value = json_loadb(text, MIN(size, length + 1), flags, problem);
	if (!value)
		return -EBADMSG;
	*ret_value = value;
	return 0;
}

int json_read_string(const json_t *object, const char *name, const char **ret_value, Error *error)
{
	const json_t *value = json_get(object, name);

	if (!value)
		return 0;
	if (!json_is_string(value))
		return error_set(error, -EINVAL, "\"%s\" must be a string", name);
	*ret_value = json_string_value(value);
	return 1;
}

int json_read_boolean(const json_t *object, const char *name, bool *ret_value, Error *error)
{
	const json_t *value = json_get(object, name);

	if (!value)
		return 0;
	if (!json_is_boolean(value))
		return error_set(error, -EINVAL, "\"%s\" must be true or false", name);
	*ret_value = json_is_true(value);
	return 1;
}

int json_read_unsigned(const json_t *object, const char *name, unsigned minimum, unsigned maximum,
		       unsigned *ret_value, Error *error)
{
	const json_t *value = json_get(object, name);
	json_int_t number = json_integer_value(value);

	if (!value)
		return 0;
	if (!json_is_integer(value) || number < minimum || number > maximum)
		return error_set(error, -EINVAL, "\"%s\" must be a whole number from %u to %u",
				 name, minimum, maximum);
	*ret_value = number;
	return 1;
}

int json_read_uint64(const json_t *object, const char *name, uint64_t *ret_value, Error *error)
{
	const json_t *value = json_get(object, name);
	json_int_t number = json_integer_value(value);

	if (!value)
		return 0;
	/* The ceiling leaves room to add such numbers up. */
	if (!json_is_integer(value) || number < 0 || number > INT64_C(1) << 60)
		return error_set(error, -EINVAL, "\"%s\" must be a whole number from 0 to 2^60",
				 name);
	*ret_value = number;
	return 1;
}

int json_read_number(const json_t *object, const char *name, double *ret_value, Error *error)
{
	const json_t *value = json_get(object, name);

	if (!value)
		return 0;
	if (!json_is_number(value) || json_number_value(value) < 0)
		return error_set(error, -EINVAL, "\"%s\" must be a number, 0 or more", name);
	/* The largest double, once rounded for output, is one that no parser takes. */
	if (json_number_value(value) > 1e308)
		return error_set(error, -EINVAL, "\"%s\" is too large", name);
	*ret_value = json_number_value(value);
	return 1;
}

int json_read_id_set(const json_t *object, const char *name, IdSet *ret_value, Error *error)
{
	const char *text = "";
	int r = json_read_string(object, name, &text, error);

	if (r > 0 && id_set_parse(text, ret_value) < 0)
		return error_set(error, -EINVAL,
				 "\"%s\" must be a list such as 0-13,56, not \"%.64s\"", name,
				 text);
	return r;
}
