#include "lib/guess.h"

#include "lib/text.h"

static const char *const gpu_use_names[] = { NULL, "no", "likely", "yes" };

static const Field fields[] = {
	{ FIELD(Guess, workload, FIELD_WORD), workload_names, WORKLOAD_CUSTOM, .optional = true },
	{ FIELD(Guess, dtype, FIELD_WORD), dtype_names, DTYPE_END, .optional = true },
	{ FIELD(Guess, bytes, FIELD_INTEGER), .optional = true },
	{ FIELD(Guess, ranks, FIELD_COUNT), .optional = true },
	{ FIELD(Guess, source, FIELD_TEXT), .optional = true },
	{ FIELD(Guess, workers, FIELD_COUNT), .optional = true },
	{ FIELD(Guess, threads, FIELD_COUNT), .optional = true },
	{ FIELD(Guess, wants_count, FIELD_FLAG), .optional = true },
	{ FIELD(Guess, gpu, FIELD_WORD), gpu_use_names, GPU_USE_COUNT, .optional = true },
	{ FIELD(Guess, nvidia, FIELD_TEXT), .optional = true },
	{ FIELD(Guess, amd, FIELD_TEXT), .optional = true },
	{ FIELD(Guess, intel, FIELD_TEXT), .optional = true },
};

void guess_set_source(Guess *guess, const char *name)
{
	_cleanup_(freep) char *text = text_escape(name);

	/* In JSON, the rest of a character that is cut in two grows by six bytes at most. */
	snprintf(guess->source, sizeof(guess->source) - 8, "%s", text ?: "");
}

json_t *guess_to_json(const Guess *guess)
{
	_cleanup_(json_decrefp) json_t *object = fields_to_json(fields, ELEMENTSOF(fields), guess);

	return json_object_size(object) ? TAKE_PTR(object) : NULL;
}

int guess_from_json(const json_t *object, Guess *ret_guess, Error *error)
{
	Guess guess = {};

	if (object && !json_is_object(object))
		return error_set(error, -EINVAL, "\"guess\" must be an object");
	if (object && fields_from_json(fields, ELEMENTSOF(fields), object, &guess, error) < 0)
		return -EINVAL;
	*ret_guess = guess;
	return 0;
}

void guess_yield_to(Guess *guess, const Request *request)
{
	if (request_workload(request))
		guess->workload = WORKLOAD_UNSET;
	if (request->dtype)
		guess->dtype = DTYPE_UNSET;
	if (request->memory)
		guess->bytes = 0;
}

Request guess_request_to_measure(const Guess *guess, const Request *request)
{
	Request measured = *request;

	measured.dtype = guess->dtype ?: request->dtype;
	return measured;
}
