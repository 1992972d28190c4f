/* Lists, sizes and the other values of options: each line of the input is given to every parser. */
#include <math.h>

#include "client/job/ranks.h"
#include "lib/parse.h"
#include "lib/request.h"
#include "lib/text.h"
#include "tests/fuzz/fuzz.h"

static void try_numbers(const char *text)
{
	uint64_t quantity;
	unsigned count;
	double number;
	Shape shape, again;

	if (parse_unsigned(text, 1, 8192, &count) == 0)
		REQUIRE(count >= 1 && count <= 8192);
	if (parse_double(text, &number) == 0)
		REQUIRE(isfinite(number));
	if (parse_size(text, &quantity) == 0)
		REQUIRE(quantity <= INT64_MAX && SIZE_TEXT(quantity)[0]);
	if (parse_duration(text, &quantity) == 0)
		REQUIRE(quantity <= INT64_MAX && DURATION_TEXT(quantity)[0]);
	if (shape_parse(text, &shape) == 0)
		REQUIRE(shape_parse(SHAPE_TEXT(shape), &again) == 0 && shape_equal(shape, again));
}

static void try_list(const char *text)
{
	IdSet set, again;

	if (id_set_parse(text, &set) == 0)
		REQUIRE(id_set_parse(ID_SET_TEXT(&set), &again) == 0 && id_set_equal(&set, &again));
}

static void try_slurm_lists(const char *text)
{
	unsigned alike = slurm_tasks_bound_alike(text, 5, 3);

	REQUIRE(alike >= 1 && alike <= 5 && slurm_tasks_on_node(text, 3) <= ID_SET_SIZE);
	(void)slurm_task_mask(text, 3);
}

static void try_escapes(const char *text)
{
	_cleanup_(freep) char *escaped = text_escape(text), *utf8 = text_to_utf8(text);
	_cleanup_(json_decrefp) json_t *shown = json_string(escaped), *sent = json_string(utf8);

	REQUIRE(shown && sent);
	for (const char *c = escaped; *c; c++)
		REQUIRE((unsigned char)*c >= ' ' && *c != '\x7f');
}

/* What the client accepts, the service must understand in the same way. */
static void try_request(const Request *request)
{
	_cleanup_(json_decrefp) json_t *sent = NULL, *understood = NULL;
	Request received;

	/* A bad byte in a name grows to three, which may take it past its limit. */
	if (request_check(request, NULL) < 0 || strlen(request->profile) > PROFILE_NAME_MAX / 4)
		return;
	sent = request_to_json(request);
	REQUIRE(request_from_json(sent, &received, NULL) >= 0);
	understood = request_to_json(&received);
	REQUIRE(json_equal(sent, understood));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	_cleanup_(freep) char *text = fuzz_text(data, size);
	Request request = {};
	char *cursor = text;

	for (char *line; (line = strsep(&cursor, "\n"));) {
		const char *name = strsep(&line, "=");
		_cleanup_(freep) char *value = strdup(line ?: name);
		Request changed = request;
		Error error = {};

		try_numbers(value);
		try_list(value);
		try_slurm_lists(value);
		try_escapes(value);
		if (request_set(&changed, name, value, &error) >= 0)
			request = changed;
	}
	try_request(&request);
	return 0;
}
