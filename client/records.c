/* numapin records: what the probe has measured. */
#include "client/records.h"

#include "client/client.h"
#include "client/command.h"
#include "client/measurements.h"
#include "client/output.h"
#include "lib/text.h"

static int read_filter(const Arguments *arguments, json_t **ret_filter, Error *error)
{
	static const char *const names[] = { "workload", "shape", "dtype" };
	_cleanup_(json_decrefp) json_t *filter = json_object();
	Request checked = {};

	ARRAY_FOREACH(name, names, ELEMENTSOF(names)) {
		const char *value = arguments_get(arguments, *name);

		if (value && request_set(&checked, *name, value, error) < 0)
			return -EINVAL;
		if (value)
			json_object_set_new(filter, *name, json_text(value));
	}
	*ret_filter = TAKE_PTR(filter);
	return 0;
}

static int fetch(const Arguments *arguments, json_t *filter, json_t **ret_reply, Error *error)
{
	int r;

	if (arguments_get(arguments, "all"))
		json_object_set_new(filter, "all", json_true());
	r = call_once("ListRecords", json_incref(filter), ret_reply, error);
	if (r >= 0)
		print_notes(*ret_reply);
	return r;
}

static int list(const Arguments *arguments, json_t *filter, Error *error)
{
	_cleanup_(json_decrefp) json_t *reply = NULL;
	bool narrowed = json_object_size(filter) > 0;
	int r = fetch(arguments, filter, &reply, error);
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

static int export(const Arguments *arguments, json_t *filter, Error *error)
{
	_cleanup_(json_decrefp) json_t *reply = NULL;
	const char *path = arguments->words[1];
	int r = fetch(arguments, filter, &reply, error);
	json_t *measurements = json_get(reply, "measurements");

	if (r < 0)
		return r;
	if (json_array_size(measurements) == 0)
		return error_set(error, -ENOENT,
				 "there is no measurement to export: numapin probe makes them");
	r = exchange_write(path, "measurements", measurements, error);
	if (r >= 0 && !streq(path, "-"))
		exchange_report("exported", json_array_size(measurements), "measurement", reply,
				arguments_get(arguments, "json"));
	return r;
}

static int import(const Arguments *arguments, json_t *filter, Error *error)
{
	_cleanup_(json_decrefp) json_t *reply = NULL;
	const char *path = arguments->words[1];
	json_t *measurements;
	int r;

	if (json_object_size(filter) > 0)
		return error_set(error, -EINVAL, "import takes a whole file: filter the export");
	r = records_file_read(path, &measurements, error);
	if (r < 0)
		return r;
	r = call_once("ImportRecords", json_pack("{so}", "measurements", measurements), &reply,
		      error);
	if (r < 0)
		return exchange_blame(path, r, error);
	print_notes(reply);
	exchange_report("imported", json_get_integer(reply, "imported"), "measurement", reply,
			arguments_get(arguments, "json"));
	return 0;
}

static int forget(const Arguments *arguments, json_t *filter, Error *error)
{
	_cleanup_(json_decrefp) json_t *reply = NULL;
	const char *fingerprint = arguments->words[1];
	int r;

	if (fingerprint && arguments_get(arguments, "all"))
		return error_set(error, -EINVAL, "give a fingerprint or --all, not both");
	if (fingerprint || arguments_get(arguments, "all"))
		json_object_set_new(filter, "fingerprint", json_text(fingerprint ?: "all"));
	r = call_once("ForgetRecords", json_incref(filter), &reply, error);
	if (r < 0)
		return r;
	print_notes(reply);
	exchange_report("forgotten", json_get_integer(reply, "forgotten"), "measurement", reply,
			arguments_get(arguments, "json"));
	return 0;
}

static int run(const Arguments *arguments, Error *error)
{
	_cleanup_(json_decrefp) json_t *filter = NULL;
	const char *verb = arguments->words[0] ?: "list";
	size_t count = arguments->word_count;

	if (read_filter(arguments, &filter, error) < 0)
		return -EINVAL;
	if (streq(verb, "list") && count <= 1)
		return list(arguments, filter, error);
	if (streq(verb, "export") && count == 2)
		return export(arguments, filter, error);
	if (streq(verb, "import") && count == 2)
		return import(arguments, filter, error);
	if (streq(verb, "forget"))
		return forget(arguments, filter, error);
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
			OPTION_JSON,
			{},
		},
	.verbs = "list|export|import|forget",
	.words_max = 2,
	.run = run,
};
