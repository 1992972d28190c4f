#include "client/calls/exchange.h"

#include "client/output/output.h"
#include "lib/profile.h"
#include "lib/text.h"

/* Of one call's items, which the service reads within a few milliseconds. */
#define PART_BYTES (128U << 10)
#define NUMBER_BYTES 16

/* The fields of a measurement, and of its verdict in a list. */
#define VALUES_PER_RECORD 34

static void review_profile(const json_t *profile)
{
	const char *name;
	json_t *value;

	json_object_foreach(json_get(profile, "env"), name, value)
		if (profile_variable_check(name, json_string_value(value) ?: "", true, NULL) < 0)
			warning("profile %s sets %s, which could name a file or code: take that "
				"out "
				"of the file, or an import refuses it",
				json_get_string(profile, "name"), name);
}

const Collection record_collection = {
	.noun = "measurement",
	.list = "measurements",
	.list_method = "ListRecords",
	.import_method = "ImportRecords",
	.forget_method = "ForgetRecords",
	.stage_method = "StageRecords",
	.nothing_to_export = "there is no measurement to export: numapin probe makes them",
	.how_to_narrow = "with --workload, --shape or --dtype",
	.items_max = VARLINK_RECORDS_MAX,
	.bytes_max = 512U << 20,
	.values_max = (size_t)VALUES_PER_RECORD * VARLINK_RECORDS_MAX,
};

const Collection profile_collection = {
	.noun = "profile",
	.list = "profiles",
	.list_method = "ListProfiles",
	.import_method = "ImportProfiles",
	.forget_method = "ForgetProfiles",
	.nothing_to_export = "you have no profile to export: numapin tune makes them",
	.how_to_narrow = "by name",
	.items_max = PROFILES_PER_USER,
	.bytes_max = VARLINK_CALL_MAX,
	.values_max = VARLINK_VALUES_MAX,
	.review = review_profile,
};

/* Many records take long, so it waits for as long as numapind is alive. */
static int call_patiently(Client *client, const char *method, json_t *parameters,
			  json_t **ret_reply, Error *error)
{
	int r = client_stream(client, method, parameters, NULL, NULL, ret_reply, error);

	if (r >= 0)
		print_notes(*ret_reply);
	return r;
}

int exchange_list(const Collection *collection, json_t *filter, json_t **ret_reply, Error *error)
{
	_cleanup_(client_close) Client client = {};

	return call_patiently(&client, collection->list_method, filter, ret_reply, error);
}

static size_t estimate_bytes(json_t *item)
{
	size_t bytes = PART_BYTES >> 10;
	const char *name;
	json_t *value;

	json_object_foreach(item, name, value)
		bytes += strlen(name) + (json_string_length(value) ?: NUMBER_BYTES);
	return bytes;
}

int exchange_stage(const Collection *collection, const char *path, Client *client,
		   json_t **ret_rest, Error *error)
{
	_cleanup_(json_decrefp) json_t *items = NULL, *part = json_array();
	int r = exchange_read(collection, path, &items, error);
	size_t bytes = 0, index;
	json_t *item;

	if (r < 0)
		return r;
	json_array_foreach(items, index, item) {
		if (collection->stage_method && bytes > PART_BYTES) {
			r = client_call(client, collection->stage_method,
					json_pack("{sO}", collection->list, part), NULL, error);
			/* A service from before an upgrade takes what fits one call. */
			if (r == -EOPNOTSUPP) {
				*error = (Error){};
				*ret_rest = TAKE_PTR(items);
				return 0;
			}
			if (r < 0)
				return exchange_blame_file(path, r, error);
			json_array_clear(part);
			bytes = 0;
		}
		bytes += estimate_bytes(item);
		if (json_array_append(part, item) < 0)
			return -ENOMEM;
	}
	*ret_rest = TAKE_PTR(part);
	return 0;
}

/* Prints "3 profiles imported.", or as JSON the count under `done`, with the reply's notes. */
static void report(const Collection *collection, const Arguments *arguments, const char *done,
		   size_t count, const json_t *reply)
{
	_cleanup_(json_decrefp) json_t *object =
		json_pack("{sI sO* sO*}", done, (json_int_t)count, "unused",
			  json_get(reply, "unused"), "notes", json_get(reply, "notes"));

	if (arguments_get(arguments, "json"))
		print_json(object);
	else
		printf("%zu %s%s %s.\n", count, collection->noun, plural(count), done);
}

int exchange_export(const Collection *collection, const Arguments *arguments, json_t *filter,
		    Error *error)
{
	_cleanup_(json_decrefp) json_t *reply = NULL;
	const char *path = arguments->words[1];
	int r = exchange_list(collection, filter, &reply, error);
	json_t *items = json_get(reply, collection->list), *item;
	size_t index;

	if (r < 0)
		return r;
	if (json_array_size(items) == 0)
		return error_set(error, -ENOENT, "%s", collection->nothing_to_export);
	if (collection->review)
		json_array_foreach(items, index, item)
			collection->review(item);
	r = exchange_write(collection, path, items, error);
	if (r >= 0 && !streq(path, "-"))
		report(collection, arguments, "exported", json_array_size(items), reply);
	return r;
}

int exchange_import(const Collection *collection, const Arguments *arguments, Error *error)
{
	_cleanup_(json_decrefp) json_t *reply = NULL;
	const char *path = arguments->words[1];
	_cleanup_(client_close) Client client = {};
	json_t *items;
	int r = exchange_stage(collection, path, &client, &items, error);

	if (r < 0)
		return r;
	r = call_patiently(&client, collection->import_method,
			   json_pack("{so}", collection->list, items), &reply, error);
	if (r < 0)
		return exchange_blame_file(path, r, error);
	report(collection, arguments, "imported", json_get_integer(reply, "imported"), reply);
	return 0;
}

int exchange_forget(const Collection *collection, const Arguments *arguments, json_t *filter,
		    Error *error)
{
	_cleanup_(json_decrefp) json_t *reply = NULL;
	_cleanup_(client_close) Client client = {};
	int r = call_patiently(&client, collection->forget_method, filter, &reply, error);

	if (r >= 0)
		report(collection, arguments, "forgotten", json_get_integer(reply, "forgotten"),
		       reply);
	return r;
}
