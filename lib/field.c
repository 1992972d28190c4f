#include "lib/field.h"

#include "lib/dtype.h"
#include "lib/parse.h"
#include "lib/text.h"

#define SHAPE_SIDE_MAX (1U << 20)
#define SHAPE_BYTES_MAX (UINT64_C(4) << 30)

int shape_parse(const char *text, Shape *ret_shape)
{
	char copy[SHAPE_TEXT_MAX], *cursor = copy;
	unsigned sides[3];
	uint64_t m, n, k;

	if (snprintf(copy, sizeof(copy), "%s", text) >= (int)sizeof(copy))
		return -EINVAL;
	for (size_t i = 0; i < ELEMENTSOF(sides); i++) {
		int r = parse_unsigned(strsep(&cursor, "xX") ?: "", 1, SHAPE_SIDE_MAX, &sides[i]);

		if (r < 0)
			return r;
	}
	if (cursor)
		return -EINVAL;
	m = sides[0], n = sides[1], k = sides[2];
	if ((m * k + k * n + m * n) * sizeof(float) > SHAPE_BYTES_MAX)
		return -ERANGE;
	*ret_shape = (Shape){ sides[0], sides[1], sides[2] };
	return 0;
}

char *shape_format(Shape shape, char buffer[static SHAPE_TEXT_MAX])
{
	snprintf(buffer, SHAPE_TEXT_MAX, "%ux%ux%u", shape.m, shape.n, shape.k);
	return buffer;
}

/* Each bad byte grows to three, and field_from_json() must still take the result. */
static json_t *text_to_json(const char *text, size_t size)
{
	_cleanup_(freep) char *valid = text_to_utf8(text);
	size_t length = valid ? strnlen(valid, size - 1) : 0;

	while (length > 0 && (valid[length] & 0xc0) == 0x80)
		length--;
	return json_stringn_nocheck(valid, length);
}

json_t *field_to_json(const Field *field, const void *owner)
{
	static const IdSet zeroes;
	const void *member = field_in(field, owner);

	if (field->optional &&
	    memcmp(member, &zeroes, field->type == FIELD_TEXT ? 1 : field->size) == 0)
		return NULL;
	switch (field->type) {
	case FIELD_FLAG:
		return json_boolean(*(const bool *)member);
	case FIELD_COUNT:
	case FIELD_ID:
		return *(const int *)member < 0 ? NULL : json_integer(*(const int *)member);
	case FIELD_INTEGER:
		return json_integer(*(const int64_t *)member);
	case FIELD_NUMBER:
		return json_real(*(const double *)member);
	case FIELD_TEXT:
		return text_to_json(member, field->size);
	case FIELD_WORD:
		return json_string(field->words[*(const unsigned *)member]);
	case FIELD_LIST:
		return json_id_set(member);
	case FIELD_SHAPE:
		return json_string(SHAPE_TEXT(*(const Shape *)member));
	case FIELD_DTYPES:
		return json_string(DTYPE_TEXT(*(const Dtype *)member));
	default:
		return NULL;
	}
}

json_t *fields_to_json(const Field *fields, size_t count, const void *owner)
{
	json_t *object = json_object();

	/* jansson sets nothing for a value of NULL. */
	ARRAY_FOREACH(field, fields, count)
		json_object_set_new_nocheck(object, field->name, field_to_json(field, owner));
	return object;
}

int field_parse(const Field *field, const char *text, void *owner)
{
	int word;

	if (field->type != FIELD_WORD)
		return field->type == FIELD_LIST ? id_set_parse(text, field_in(field, owner))
						 : shape_parse(text, field_in(field, owner));
	word = parse_word(text, field->words, field->word_count);
	if (word >= 0)
		*(unsigned *)field_in(field, owner) = word;
	return word;
}

int field_from_json(const Field *field, const json_t *object, void *owner, Error *error)
{
	const char *name = field->name, *text = "";
	void *member = field_in(field, owner);
	char choices[128] = "";
	int r;

	switch (field->type) {
	case FIELD_FLAG:
		return json_read_boolean(object, name, member, error);
	case FIELD_COUNT:
	case FIELD_ID:
		return json_read_unsigned(object, name, !field->takes_zero,
					  field->most ?: ID_SET_SIZE, member, error);
	case FIELD_INTEGER:
		return json_read_uint64(object, name, member, error);
	case FIELD_NUMBER:
		return json_read_number(object, name, member, error);
	case FIELD_TEXT:
		r = json_read_string(object, name, &text, error);
		if (strlen(text) >= field->size)
			return error_set(error, -EINVAL, "\"%s\" is longer than %zu bytes", name,
					 field->size - 1);
		strcpy(member, text);
		return r;
	case FIELD_LIST:
		return json_read_id_set(object, name, member, error);
	default:
		r = json_read_string(object, name, &text, error);
	}
	if (r <= 0 || field_parse(field, text, owner) >= 0)
		return r;
	ARRAY_FOREACH(word, field->words, field->word_count)
		if (*word)
			text_append(choices, sizeof(choices), choices[0] ? ", %s" : "one of %s",
				    *word);
	return error_set(error, -EINVAL, "\"%s\" must be %s, not \"%.64s\"", name,
			 choices[0] ? choices : "MxNxK, such as 128x3072x768", text);
}

int fields_from_json(const Field *fields, size_t count, const json_t *object, void *owner,
		     Error *error)
{
	ARRAY_FOREACH(field, fields, count)
		if (field_from_json(field, object, owner, error) < 0)
			return -EINVAL;
	return 0;
}
