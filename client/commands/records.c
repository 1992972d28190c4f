/* numapin records: what the probe has measured. */

#include "client/calls/exchange.h"
#include "client/output/measurements.h"
#include "client/output/output.h"
#include "lib/text.h"

static int list(const Arguments *arguments, json_t *filter, bool narrowed, Error *error)
{
	_cleanup_(json_decrefp) json_t *reply = NULL;
	int r = exchange_list(&record_collection, filter, &reply, error);
	const json_t *measurements = json_get(reply, "measurements");
	int64_t unused = json_get_integer(reply, "unused");

	if (r < 0)
		return r;
	if (arguments_get(arguments, "json")) {
		print_json(reply);
		return 0;
	}
	measurements_print(reply);
	if (json_array_size(measurements) == 0)
		puts(narrowed ? "No measurement matches."
			      : "This host is not measured yet: numapin probe does that.");
	if (unused > 0 && !arguments_get(arguments, "all"))
		note("--all also lists %jd measurement%s of other kinds of host", (intmax_t)unused,
		     plural(unused));
	return 0;
}

static int run(const Arguments *arguments, Error *error)
{
	_cleanup_(json_decrefp) json_t *filter = NULL;
	const char *verb = arguments->words[0] ?: "list";
	size_t count = arguments->word_count;
	const char *fingerprint = count > 1 ? arguments->words[1] : NULL;
	bool all = arguments_get(arguments, "all"), narrowed;
	Request matmul = {};

	if (arguments_matmul(arguments, &matmul, error) < 0)
		return -EINVAL;
	filter = request_to_json(&matmul);
	narrowed = json_object_size(filter) > 0;
	if (streq(verb, "forget")) {
		if (fingerprint && all)
			return error_set(error, -EINVAL, "give a fingerprint or --all, not both");
		json_set_text(filter, "fingerprint", all ? "all" : fingerprint);
		return exchange_forget(&record_collection, arguments, TAKE_PTR(filter), error);
	}
	if (all)
		json_object_set_new(filter, "all", json_true());
	if (streq(verb, "list") && count <= 1)
		return list(arguments, TAKE_PTR(filter), narrowed, error);
	if (streq(verb, "export") && count == 2)
		return exchange_export(&record_collection, arguments, TAKE_PTR(filter), error);
	if (streq(verb, "import") && count == 2 && narrowed)
		return error_set(error, -EINVAL, "import takes a whole file: filter the export");
	if (streq(verb, "import") && count == 2)
		return exchange_import(&record_collection, arguments, error);
	return error_set(error, -EINVAL, "records takes one of %s", arguments->command->operands);
}

const Command command_records = {
	.name = "records",
	.operands = "[list | export FILE | import FILE | forget [FINGERPRINT|others]]",
	.summary = "list, export, import or forget the probe's measurements",
	.options =
		(const Option[]){
			{ "all", NULL, "those of other kinds of host too" },
			{ "workload", WORKLOAD_CHOICES, "only those of this class" },
			{ "shape", "MxNxK", "only those of this matmul" },
			{ "dtype", DTYPE_CHOICES, "only those of this precision" },
			{ OPTION_JSON },
			{},
		},
	.verbs = "list|export|import|forget",
	.words_max = 2,
	.run = run,
};
