#include "lib/request.h"

#include "lib/parse.h"

const char *const workload_names[] = { NULL, "small", "decode", "encoder", "batch", "custom" };
const char *const goal_names[] = { NULL, "latency", "throughput" };
const char *const mem_policy_names[] = { NULL, "auto", "local", "preferred", "bind", "interleave" };
const char *const layout_names[] = { NULL, "per-node", "per-socket", "fill" };
const char *const distribution_names[] = { NULL, "auto", "pack", "spread" };

typedef struct RequestField {
	Field field;
	RequestOption option;
	const char *or_words; /* ends the message for a bad count, whose words the next row holds */
} RequestField;

#define WORDS(names, count) .field.words = (names), .field.word_count = (count)
#define ROW(ctype, member, kind, ...)                                                              \
	{ .field = { FIELD(Request, member, kind), .optional = true }, .option = __VA_ARGS__ },
static const RequestField rows[] = { REQUEST_FIELDS(ROW) };

const RequestOption *request_option(size_t index)
{
	ARRAY_FOREACH(row, rows, ELEMENTSOF(rows))
		if (row->option.name && index-- == 0)
			return &row->option;
	return NULL;
}

static const RequestField *row_of_option(const char *name)
{
	ARRAY_FOREACH(row, rows, ELEMENTSOF(rows))
		if (row->option.name && streq(row->option.name, name))
			return row;
	return NULL;
}

/* Returns NULL, or what the text should have been. */
static const char *row_parse(const RequestField *row, const char *text, Request *request)
{
	const Field *field = &row->field;
	void *member = field_in(field, request);

	switch (field->type) {
	case FIELD_FLAG:
		return parse_boolean(text ?: "yes", member) < 0 ? "yes or no" : NULL;
	case FIELD_COUNT:
		if (parse_unsigned(text, !field->takes_zero, field->most ?: ID_SET_SIZE, member) ==
		    0)
			return NULL;
		if (field->most == WEIGHT_MAX)
			return "a number from 1 to " STRINGIFY(WEIGHT_MAX);
		return field->takes_zero ? "a number from 0 to 8192" : "a number from 1 to 8192";
	case FIELD_INTEGER:
		return parse_size(text, member) < 0 ? "a size such as 512M or 12G" : NULL;
	case FIELD_LIST:
		if (id_set_parse(text, member) < 0 || id_set_is_empty(member))
			return "a list such as 0-13,56, of numbers below 8192";
		return NULL;
	case FIELD_SHAPE:
		if (shape_parse(text, member) < 0)
			return "a shape such as 128x3072x768 whose matrices fit in 4 GiB";
		return NULL;
	case FIELD_DTYPES:
		if (dtype_parse(text, member) < 0)
			return &DTYPES(DTYPE_CHOICE) "|auto, or a list such as fp32,int8"[1];
		return NULL;
	case FIELD_TEXT:
		if (!text[0] || snprintf(member, field->size, "%s", text) >= (int)field->size)
			return "a name of 1 to 127 bytes";
		return NULL;
	case FIELD_PATH:
		*(const char **)member = text;
		return text[0] ? NULL : "a file or a folder";
	default:
		return field_parse(field, text, request) < 0 ? row->option.argument : NULL;
	}
}

int request_set(Request *request, const char *name, const char *value, Error *error)
{
	const RequestField *row = row_of_option(name);
	const char *expected;

	if (!row)
		return -ENOENT;
	/* Of a number and a word, the last one wins. */
	if (row->or_words) {
		const Field *words = &row[1].field;

		memset(field_in(&row->field, request), 0, row->field.size);
		memset(field_in(words, request), 0, words->size);
		if (words->type == FIELD_FLAG)
			*(bool *)field_in(words, request) =
				strcasecmp(value, row[1].option.argument) == 0;
		if (words->type == FIELD_FLAG ? *(bool *)field_in(words, request)
					      : field_parse(words, value, request) >= 0)
			return 0;
	}
	expected = row_parse(row, value, request);
	if (expected)
		return error_set(error, -EINVAL, "--%s takes %s%s, not \"%.64s\"", name, expected,
				 row->or_words ?: "", value);
	return 0;
}

json_t *request_get(const Request *request, const char *name)
{
	const RequestField *row = row_of_option(name);
	json_t *value = row ? field_to_json(&row->field, request) : NULL;

	if (row && !value && row->or_words)
		value = field_to_json(&(++row)->field, request);
	return json_is_true(value) ? json_string(row->option.argument ?: "yes") : value;
}

bool request_is_sized(const Request *request)
{
	return request->cores || request->all_cores || request->threads ||
	       !id_set_is_empty(&request->on_cpus);
}

Request request_with_defaults(const Request *request, const Request *defaults)
{
	Request filled = *request;

	ARRAY_FOREACH(row, rows, ELEMENTSOF(rows))
		if (row->field.type == FIELD_WORD && !*(unsigned *)field_in(&row->field, request))
			memcpy(field_in(&row->field, &filled), field_in(&row->field, defaults),
			       row->field.size);
	filled.dtype = request->dtype ?: defaults->dtype;
	if (request->shape.m)
		filled.workload = WORKLOAD_UNSET;
	if (!request->mem_policy && filled.mem_policy == MEM_POLICY_LOCAL &&
	    !id_set_is_empty(&request->mem_nodes))
		filled.mem_policy = MEM_POLICY_AUTO;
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
	if (request->cores && request->min_cores > request->cores)
		return error_set(error, -EINVAL, "--min-cores %u is more than --cores %u",
				 request->min_cores, request->cores);
	if (request->background && (request->min_cores || request->lend || request->weight))
		return error_set(error, -EINVAL,
				 "a background job owns no core, so it takes no --%s",
				 request->lend     ? "lend"
				 : request->weight ? "weight"
						   : "min-cores");
	if (request->background && request->layout == LAYOUT_FILL)
		return error_set(error, -EINVAL,
				 "a background job owns no core, so give it a number of instances, "
				 "and not fill");
	if (request->mem_policy == MEM_POLICY_LOCAL && !id_set_is_empty(&request->mem_nodes))
		return error_set(error, -EINVAL,
				 "local memory is on the cores' own nodes, so give --mem-nodes "
				 "another --mem-policy");
	return request->near[0] ? device_parse(request->near, (DeviceName){ 0 }, error) : 0;
}

json_t *request_to_json(const Request *request)
{
	json_t *object = json_object();

	ARRAY_FOREACH(row, rows, ELEMENTSOF(rows))
		json_object_set_new(object, row->field.name, field_to_json(&row->field, request));
	return object;
}

bool request_equal(const Request *a, const Request *b)
{
	_cleanup_(json_decrefp) json_t *first = request_to_json(a), *second = request_to_json(b);

	return json_equal(first, second);
}

static int read_field(const json_t *object, const char *name, Request *request, Error *error)
{
	const char *text = json_string_value(json_get(object, name)), *expected;

	ARRAY_FOREACH(row, rows, ELEMENTSOF(rows)) {
		FieldType type = row->field.type;

		if (!streq(row->field.name, name) || type == FIELD_PATH)
			continue;
		if (!text || type == FIELD_FLAG || type == FIELD_COUNT || type == FIELD_INTEGER)
			return field_from_json(&row->field, object, request, error);
		expected = row_parse(row, text, request);
		if (!expected)
			return 0;
		return error_set(error, -EINVAL, "\"%s\" takes %s, not \"%.64s\"", name, expected,
				 text);
	}
	return error_set(error, -EINVAL, "a request has no field \"%.64s\"", name);
}

int request_from_json(const json_t *object, Request *ret_request, Error *error)
{
	Request request = {};
	const char *name;
	json_t *value;

	if (object && !json_is_object(object))
		return error_set(error, -EINVAL, "\"request\" must be an object");
	json_object_foreach((json_t *)object, name, value)
		if (read_field(object, name, &request, error) < 0)
			return -EINVAL;
	if (request_check(&request, error) < 0)
		return -EINVAL;
	*ret_request = request;
	return 0;
}

void request_find_device(Request *request)
{
	DeviceName name;

	if (request->near[0] && device_parse(request->near, name, NULL) >= 0)
		(void)device_local_cpus("", name, &request->near_cpus);
}
