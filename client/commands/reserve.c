/* numapin reserve and release: cores for a job that is still to come. */
#include "client/calls/query.h"
#include "client/job/job.h"
#include "client/output/output.h"
#include "client/output/placements.h"
#include "lib/text.h"

static int describe_reservation(const Arguments *arguments, json_t *parameters, Error *error)
{
	const char *key = arguments_get(arguments, "key");
	uint64_t ttl = 0;

	/* A variable that a script forgot to set would otherwise reserve anew each time. */
	if (key && !key[0])
		return error_set(error, -EINVAL, "--key is empty");
	if (arguments_duration(arguments, "ttl", &ttl, error) < 0)
		return -EINVAL;
	json_set_count(parameters, "ttl", ttl);
	json_set_text(parameters, "name", arguments_get(arguments, "name"));
	/* Replacing bad bytes, as json_text() does, could make two keys equal. */
	if (key && json_object_set_new(parameters, "key", json_string(key)) < 0)
		return error_set(error, -EINVAL, "--key takes UTF-8 text");
	return 0;
}

/* Most formats have no place for the lease. */
static void note_leases(const json_t *reply)
{
	const json_t *placement;
	size_t i;

	json_array_foreach(json_get(reply, "placements"), i, placement)
		note("reserved as lease %s", json_get_string(placement, "lease"));
}

static int run_reserve(const Arguments *arguments, Error *error)
{
	_cleanup_(client_close) Client client = {};
	_cleanup_(json_decrefp) json_t *parameters = NULL, *reply = NULL;
	int r = format_check(arguments, error);

	if (r < 0)
		return r;
	r = query_of_caller(arguments, 0, &parameters, error);
	if (r < 0)
		return r;
	r = describe_reservation(arguments, parameters, error);
	if (r < 0)
		return r;
	r = client_stream(&client, "Reserve", TAKE_PTR(parameters), note_waiting, &(bool){ false },
			  &reply, error);
	if (r < 0)
		return r;

	print_notes(reply);
	format_print(arguments, reply);
	if (arguments_get(arguments, "format"))
		note_leases(reply);
	else if (!arguments_get(arguments, "json") && json_get(reply, "expires_in"))
		printf("It expires in %s, unless numapin run --lease or repin --lease takes it "
		       "up.\n",
		       DURATION_TEXT(json_get_integer(reply, "expires_in")));
	return EXIT_SUCCESS;
}

const Command command_reserve = {
	.name = "reserve",
	.summary = "hold cores for a job that is still to come",
	.options =
		(const Option[]){
			{ "ttl", "TIME", "how long to hold them (60s)" },
			{ "key", "KEY", "a repeat with this key gets the same lease" },
			{ "name", "NAME", "what numapin status calls it" },
			{ OPTION_IF_FULL },
			{ OPTION_WAIT_TIMEOUT },
			{ OPTION_FORMAT },
			{ OPTION_JSON },
			{},
		},
	.takes_request = true,
	.run = run_reserve,
};

static int run_release(const Arguments *arguments, Error *error)
{
	_cleanup_(client_close) Client client = {};
	int status = EXIT_SUCCESS, r = 0;

	for (char **id = arguments->words; r >= 0 && *id; id++) {
		r = client_call(&client, "Release", json_pack("{s:o}", "lease", json_text(*id)),
				NULL, error);
		/* A lease that has expired must not keep the others from being released. */
		if (r == -ENOENT || r == -EPERM) {
			print_failure(error, r);
			status = EXIT_FAILURE;
			r = 0;
		}
	}
	return r < 0 ? r : status;
}

const Command command_release = {
	.name = "release",
	.operands = "ID...",
	.summary = "end leases, and free their cores",
	.words_min = 1,
	.words_max = SIZE_MAX,
	.run = run_release,
};
