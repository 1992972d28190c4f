/* numapin probe: measures this host. */
#include "client/calls/probe.h"
#include "client/cli/command.h"
#include "client/output/measurements.h"
#include "client/output/output.h"

static int check_outcome(const json_t *reply, Error *error)
{
	const json_t *measurements = json_get(reply, "measurements"), *measurement;
	size_t i;

	json_array_foreach(measurements, i, measurement)
		if (!json_has_text(measurement, "status", "failed"))
			return 0;
	if (i > 0)
		return error_set(error, -EIO, "every measurement failed: %s",
				 json_get_string(json_array_get(measurements, 0), "detail"));
	error_format(error, "no measurement ended within the time limit");
	error_hint(error, "allow more with --time-limit");
	return -EIO;
}

static int run(const Arguments *arguments, Error *error)
{
	_cleanup_(client_close) Client client = {};
	_cleanup_(json_decrefp) json_t *reply = NULL;
	ProbeCall probe = {};
	int r;

	if (arguments_matmul(arguments, &probe.request, error) < 0 ||
	    arguments_duration(arguments, "time-limit", &probe.time_limit, error) < 0 ||
	    request_check(&probe.request, error) < 0)
		return -EINVAL;
	r = probe_measure(&client, &probe, &reply, error);
	if (r < 0)
		return r;
	if (arguments_get(arguments, "json"))
		print_json(reply);
	else
		measurements_print(reply);
	fflush(stdout);
	print_notes(reply);
	if (probe.service)
		note("these measurements are in your own records, for your launches with this "
		     "shape");
	return check_outcome(reply, error);
}

const Command command_probe = {
	.name = "probe",
	.summary = "time matmuls on the free cores, and keep the results",
	.options =
		(const Option[]){
			{ "workload", WORKLOAD_CHOICES, "only this class" },
			{ "shape", "MxNxK", "this matmul in place of the classes" },
			{ "dtype", DTYPE_CHOICES_OR_AUTO,
			  "only this precision, or a list of them" },
			{ "time-limit", "TIME", "stop after so long (default 30s)" },
			{ OPTION_JSON },
			{},
		},
	.run = run,
};
