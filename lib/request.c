#include "lib/request.h"

#include <stddef.h>

#include "lib/parse.h"

#define SHAPE_SIDE_MAX (1U << 20)
#define SHAPE_BYTES_MAX (UINT64_C(4) << 30)

const char *const workload_names[] = { NULL, "small", "decode", "encoder", "batch", "custom" };
const char *const dtype_names[] = { NULL, "fp32", "bf16", "auto" };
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
	PATH,
} FieldType;

typedef struct Field {
	RequestOption option; /* without a name where another field's option sets this one */
	const char *json_name;
	FieldType type;
	size_t offset;
	const char *const *words;
	size_t word_count;
} Field;

#define MEMBER(name, type) #name, type, offsetof(Request, name)
#define WORDS(names) names, ELEMENTSOF(names)

static const Field fields[] = {
	{ { "cores", "N|all", "physical cores for each instance" }, MEMBER(cores, COUNT) },
	{ {}, MEMBER(all_cores, FLAG) },
	{ { "threads", "N", "threads for each worker" }, MEMBER(threads, COUNT) },
	{ { "smt", NULL, "use every hardware thread of each core" }, MEMBER(smt, FLAG) },
	{ { "elastic", NULL, "take the size as an upper bound" }, MEMBER(elastic, FLAG) },
	{ { "instances", "N|per-node|per-socket|fill", "copies of the command" },
	  MEMBER(instances, COUNT) },
	{ {}, MEMBER(layout, WORD), WORDS(layout_names) },
	{ { "workers", "N", "workers that the command forks by itself" }, MEMBER(workers, COUNT) },
	{ { "spare", "N", "more cores in the mask than in the thread count" },
	  MEMBER(spare, COUNT) },
	{ { "on-nodes", "LIST", "only cores of these nodes" }, MEMBER(on_nodes, LIST) },
	{ { "on-cpus", "LIST", "only these CPUs; alone, all their cores" }, MEMBER(on_cpus, LIST) },
	{ { "memory", "SIZE", "memory that each instance will use" }, MEMBER(memory, SIZE) },
	{ { "model", "PATH", "its weights, to book and to bring to its nodes" },
	  MEMBER(model, PATH) },
	{ { "mem-policy", "auto|local|preferred|bind|interleave", "where its pages go" },
	  MEMBER(mem_policy, WORD),
	  WORDS(mem_policy_names) },
	{ { "workload", "small|decode|encoder|batch", "the kind of model" },
	  MEMBER(workload, WORD),
	  workload_names,
	  WORKLOAD_CUSTOM },
	{ { "shape", "MxNxK", "the matmul that the model spends its time in" },
	  MEMBER(shape, SHAPE) },
	{ { "dtype", "fp32|bf16|auto", "what the job computes in" },
	  MEMBER(dtype, WORD),
	  WORDS(dtype_names) },
	{ { "goal", "latency|throughput", "what to make best" },
	  MEMBER(goal, WORD),
	  WORDS(goal_names) },
	{ { "profile", "NAME", "a result of numapin tune" }, MEMBER(profile, NAME) },
};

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

static unsigned field_minimum(const Field *field)
{
	return field->offset == offsetof(Request, spare) ? 0 : 1;
}

static const char *counts_allowed(const Field *field)
{
	if (field->offset == offsetof(Request, cores))
		return "a number from 1 to 8192 or all";
	if (field->offset == offsetof(Request, instances))
		return "a number from 1 to 8192, per-node, per-socket or fill";
	return field_minimum(field) ? "a number from 1 to 8192" : "a number from 0 to 8192";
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
		if (parse_unsigned(text, field_minimum(field), ID_SET_SIZE, member) == 0)
			return NULL;
		return counts_allowed(field);
	case SIZE:
		return parse_size(text, member) < 0 ? "a size such as 512M or 12G" : NULL;
	case LIST:
		if (id_set_parse(text, member) < 0 || id_set_is_empty(member))
			return "a list such as 0-13,56, of numbers below 8192";
		return NULL;
	case WORD:
		word = parse_word(text, field->words, field->word_count);
		if (word < 0)
			return field->option.argument ?: "per-node|per-socket|fill";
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
		request->model = text;
		return text[0] ? NULL : "a file or a folder";
	}
	return NULL;
}

int request_set(Request *request, const char *name, const char *value, Error *error)
{
	/* Two options take a number or a word, which are separate fields. The last one wins. */
	if (streq(name, "cores")) {
		request->cores = 0;
		request->all_cores = strcasecmp(value, "all") == 0;
		if (request->all_cores)
			return 0;
	} else if (streq(name, "instances")) {
		request->instances = 0;
		request->layout = MAX(parse_word(value, layout_names, LAYOUT_COUNT), LAYOUT_UNSET);
		if (request->layout)
			return 0;
	}
	ARRAY_FOREACH(field, fields, ELEMENTSOF(fields)) {
		const char *expected;

		if (!field->option.name || !streq(field->option.name, name))
			continue;
		expected = field_parse(field, value, request);
		if (expected)
			return error_set(error, -EINVAL, "--%s takes %s, not \"%.64s\"", name,
					 expected, value);
		return 0;
	}
	return -ENOENT;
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
		return request->shape.m ? json_string(SHAPE_TEXT(request->shape)) : NULL;
	case NAME:
		return request->profile[0] ? json_text(request->profile) : NULL;
	case PATH:
		return NULL;
	}
	return NULL;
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

static int field_from_json(const Field *field, const json_t *object, Request *request, Error *error)
{
	void *member = (char *)request + field->offset;
	const char *name = field->json_name, *text = "", *expected;
	int r;

	if (field->type == FLAG)
		return json_read_boolean(object, name, member, error);
	if (field->type == COUNT)
		return json_read_unsigned(object, name, field_minimum(field), ID_SET_SIZE, member,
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
