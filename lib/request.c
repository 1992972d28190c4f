#include "lib/request.h"

#include <stddef.h>

#include "lib/parse.h"

#define SHAPE_SIDE_MAX (1U << 20)
#define SHAPE_BYTES_MAX (UINT64_C(4) << 30)

const char *const workload_names[] = { NULL, "small", "decode", "encoder", "batch", "custom" };
const char *const goal_names[] = { NULL, "latency", "throughput" };
const char *const mem_policy_names[] = { NULL, "auto", "local", "preferred", "bind", "interleave" };
const char *const layout_names[] = { NULL, "per-node", "per-socket", "fill" };

typedef enum FieldType {
	FLAG,
	COUNT,
	SIZE,
	LIST,
	WORD,
	SHAPE,
	NAME,
	PATH, /* points into the command line, and never goes to the service */
} FieldType;

typedef struct Field {
	const char *json_name;
	size_t offset, size;
	FieldType type;
	RequestOption option;
	const char *const *words; /* of a WORD */
	size_t word_count;
	const char *or_words; /* ends the message for a bad COUNT */
	bool takes_zero;
} Field;

#define FIELD(type, name, ...) { #name, offsetof(Request, name), sizeof(type), __VA_ARGS__ },
static const Field fields[] = { REQUEST_FIELDS(FIELD) };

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

const RequestOption *request_option(size_t index)
{
	ARRAY_FOREACH(field, fields, ELEMENTSOF(fields))
		if (field->option.name && index-- == 0)
			return &field->option;
	return NULL;
}

static const Field *field_of_option(const char *name)
{
	ARRAY_FOREACH(field, fields, ELEMENTSOF(fields))
		if (field->option.name && streq(field->option.name, name))
			return field;
	return NULL;
}

/* The field that holds the words of an option which takes a number or a word; else NULL. */
static const Field *word_field(const Field *field)
{
	return field->or_words ? field + 1 : NULL;
}

/* Returns NULL, or what the text should have been. */
static const char *field_parse(const Field *field, const char *text, Request *request)
{
	void *member = (char *)request + field->offset;
	int word;

	switch (field->type) {
	case FLAG:
		return parse_boolean(text ?: "yes", member) < 0 ? "yes or no" : NULL;
	case COUNT:
		if (parse_unsigned(text, !field->takes_zero, ID_SET_SIZE, member) == 0)
			return NULL;
		return field->takes_zero ? "a number from 0 to 8192" : "a number from 1 to 8192";
	case SIZE:
		return parse_size(text, member) < 0 ? "a size such as 512M or 12G" : NULL;
	case LIST:
		if (id_set_parse(text, member) < 0 || id_set_is_empty(member))
			return "a list such as 0-13,56, of numbers below 8192";
		return NULL;
	case WORD:
		word = parse_word(text, field->words, field->word_count);
		if (word < 0)
			return field->option.argument;
		*(unsigned *)member = word;
		return NULL;
	case SHAPE:
		if (shape_parse(text, member) < 0)
			return "a shape such as 128x3072x768 whose matrices fit in 4 GiB";
		return NULL;
	case NAME:
		if (!text[0] || snprintf(member, PROFILE_NAME_MAX, "%s", text) >= PROFILE_NAME_MAX)
			return "a name of 1 to 127 bytes";
		return NULL;
	case PATH:
		*(const char **)member = text;
		return text[0] ? NULL : "a file or a folder";
	}
	return NULL;
}

int request_set(Request *request, const char *name, const char *value, Error *error)
{
	const Field *field = field_of_option(name), *words;
	const char *expected;

	if (!field)
		return -ENOENT;
	/* Of a number and a word, the last one wins. */
	words = word_field(field);
	if (words) {
		memset((char *)request + field->offset, 0, field->size);
		memset((char *)request + words->offset, 0, words->size);
		if (words->type == FLAG && strcasecmp(value, words->option.argument) == 0)
			return field_parse(words, NULL, request) ? -EINVAL : 0;
		if (words->type == WORD && !field_parse(words, value, request))
			return 0;
	}
	expected = field_parse(field, value, request);
	if (expected)
		return error_set(error, -EINVAL, "--%s takes %s%s, not \"%.64s\"", name, expected,
				 field->or_words ?: "", value);
	return 0;
}

bool request_is_sized(const Request *request)
{
	return request->cores || request->all_cores || request->threads ||
	       !id_set_is_empty(&request->on_cpus);
}

Request request_with_defaults(const Request *request, const Request *defaults)
{
	Request filled = *request;

	ARRAY_FOREACH(field, fields, ELEMENTSOF(fields)) {
		unsigned *word = (void *)((char *)&filled + field->offset);

		if (field->type == WORD && !*word)
			memcpy(word, (const char *)defaults + field->offset, field->size);
	}
	if (request->shape.m)
		filled.workload = WORKLOAD_UNSET;
	return filled;
}

int request_check(const Request *request, Error *error)
{
	if (request->cores && request->all_cores)
		return error_set(error, -EINVAL, "give a number of cores or all of them, not both");
	if (request->instances && request->layout)
		return error_set(error, -EINVAL,
				 "give a number of instances or a layout, not both");
	if (request->workload && request->shape.m)
		return error_set(error, -EINVAL, "give --workload or --shape, not both");
	if (request->cores && request->workers && request->cores % request->workers)
		return error_set(error, -EINVAL,
				 "%u cores do not split into %u equal parts for --workers",
				 request->cores, request->workers);
	return 0;
}

/* NULL where the field is not given. */
static json_t *field_to_json(const Field *field, const Request *request)
{
	const void *member = (const char *)request + field->offset;

	switch (field->type) {
	case FLAG:
		return *(const bool *)member ? json_true() : NULL;
	case COUNT:
		return *(const unsigned *)member ? json_integer(*(const unsigned *)member) : NULL;
	case SIZE:
		return *(const int64_t *)member ? json_integer(*(const int64_t *)member) : NULL;
	case LIST:
		return id_set_is_empty(member) ? NULL : json_id_set(member);
	case WORD:
		return json_string(field->words[*(const unsigned *)member]);
	case SHAPE:
		return ((const Shape *)member)->m ? json_string(SHAPE_TEXT(*(const Shape *)member))
						  : NULL;
	case NAME:
		return *(const char *)member ? json_text(member) : NULL;
	case PATH:
		return NULL;
	}
	return NULL;
}

json_t *request_get(const Request *request, const char *name)
{
	const Field *field = field_of_option(name);
	json_t *value = field ? field_to_json(field, request) : NULL;

	if (field && !value && (field = word_field(field)))
		value = field_to_json(field, request);
	return json_is_true(value) ? json_string(field->option.argument ?: "yes") : value;
}

json_t *request_to_json(const Request *request)
{
	json_t *object = json_object();

	ARRAY_FOREACH(field, fields, ELEMENTSOF(fields)) {
		json_t *value = field_to_json(field, request);

		if (value)
			json_object_set_new(object, field->json_name, value);
	}
	return object;
}

bool request_equal(const Request *a, const Request *b)
{
	_cleanup_(json_decrefp) json_t *first = request_to_json(a), *second = request_to_json(b);

	return json_equal(first, second);
}

static int field_from_json(const Field *field, const json_t *object, Request *request, Error *error)
{
	void *member = (char *)request + field->offset;
	const char *name = field->json_name, *text = "", *expected;
	int r;

	if (field->type == FLAG)
		return json_read_boolean(object, name, member, error);
	if (field->type == COUNT)
		return json_read_unsigned(object, name, !field->takes_zero, ID_SET_SIZE, member,
					  error);
	if (field->type == SIZE)
		return json_read_uint64(object, name, member, error);
	r = json_read_string(object, name, &text, error);
	if (r > 0 && (expected = field_parse(field, text, request)))
		return error_set(error, -EINVAL, "\"%s\" takes %s, not \"%.64s\"", name, expected,
				 text);
	return r;
}

int request_from_json(const json_t *object, Request *ret_request, Error *error)
{
	Request request = {};
	const char *name;
	json_t *value;
	int r;

	if (object && !json_is_object(object))
		return error_set(error, -EINVAL, "\"request\" must be an object");
	json_object_foreach((json_t *)object, name, value) {
		const Field *field = fields;

		while (field < fields + ELEMENTSOF(fields) && !streq(field->json_name, name))
			field++;
		if (field == fields + ELEMENTSOF(fields) || field->type == PATH)
			return error_set(error, -EINVAL, "a request has no field \"%.64s\"", name);
		r = field_from_json(field, object, &request, error);
		if (r < 0)
			return r;
	}
	r = request_check(&request, error);
	if (r < 0)
		return r;
	*ret_request = request;
	return 0;
}
