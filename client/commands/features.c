/* numapin features: what this host has been seen to do, for Slurm or Kubernetes. */
#include "client/calls/client.h"
#include "client/cli/command.h"
#include "client/output/output.h"

#define LABEL "numapin.io/"

static bool ran_in(const json_t *measurement, const char *dtype)
{
	return json_has_text(measurement, "dtype", dtype) &&
	       (json_has_text(measurement, "status", "ok") ||
		json_has_text(measurement, "status", "disturbed"));
}

/* In oneDNN's names, each step of AVX-512 past the first includes VNNI. */
static bool has_vnni(const char *isa)
{
	return strstr(isa, "vnni") || strstr(isa, "amx") || strstr(isa, "avx512_core_") ||
	       strstr(isa, "avx10");
}

/* CPUID alone is no proof: a kernel may refuse AMX, and a virtual machine may fault on it. */
static json_t *measured_features(const json_t *topology, const json_t *measurements)
{
	bool cpu_has_bf16 = json_has_text(topology, "bf16", "native");
	bool bf16 = false, int8 = false, amx = false;
	json_t *features = json_array();
	const json_t *measurement;
	size_t i;

	json_array_foreach(measurements, i, measurement) {
		const char *implementation = json_get_string(measurement, "implementation");
		bool on_amx = strstr(implementation, "amx");

		/* An emulation may be named "bf16" too, but not "avx512_core_bf16". */
		if (ran_in(measurement, "bf16"))
			bf16 |= on_amx || cpu_has_bf16 ||
				strstr(implementation, "avx512_core_bf16");
		else if (ran_in(measurement, "int8"))
			int8 |= has_vnni(implementation) ||
				has_vnni(json_get_string(topology, "isa"));
		else
			continue;
		amx |= on_amx;
	}
	if (bf16)
		json_array_append_new(features, json_string("bf16_native"));
	if (int8)
		json_array_append_new(features, json_string("int8_native"));
	if (amx)
		json_array_append_new(features, json_string("amx"));
	return features;
}

/* NULL where it has no name. */
static const char *cpu_target(const json_t *topology)
{
	const char *target = json_get_string(topology, "cpu_target");

	return target[0] && !streq(target, "unknown") && !streq(target, "native") ? target : NULL;
}

static bool has_only_fp32(const json_t *measurements)
{
	const json_t *measurement;
	size_t i;

	json_array_foreach(measurements, i, measurement)
		if (!json_has_text(measurement, "dtype", "fp32"))
			return false;
	return true;
}

static void print_list(const json_t *features)
{
	const json_t *feature;
	size_t i;

	json_array_foreach(features, i, feature)
		printf("%s%s", i ? "," : "", json_string_value(feature));
	putchar('\n');
}

static void print_count_label(const char *name, const json_t *topology, const char *field)
{
	printf(LABEL "%s=%jd\n", name, (intmax_t)json_get_integer(topology, field));
}

/* Kubernetes compares a label with Gt and Lt only as a whole number. */
static void print_labels(const json_t *features, const json_t *topology, const json_t *verdicts)
{
	const json_t *item;
	size_t i;

	json_array_foreach(features, i, item)
		printf(LABEL "%s=true\n", json_string_value(item));
	if (cpu_target(topology))
		printf(LABEL "cpu=%s\n", cpu_target(topology));
	print_count_label("cores", topology, "core_count");
	print_count_label("sockets", topology, "package_count");
	print_count_label("numa-nodes", topology, "node_count");
	json_array_foreach(verdicts, i, item)
		if (!json_get(item, "shape"))
			printf(LABEL "gflops.%s=%.0f\n", json_get_string(item, "workload"),
			       MIN(json_get_number(item, "gflops"), INT32_MAX));
}

static int run(const Arguments *arguments, Error *error)
{
	_cleanup_(json_decrefp) json_t *topology = NULL, *records = NULL, *report = NULL;
	_cleanup_(client_close) Client client = {};
	const json_t *measurements;
	int is_nfd = arguments_choice(arguments, "format", error), r;
	json_t *features;

	if (is_nfd < 0)
		return is_nfd;
	if (arguments_get(arguments, "format") && arguments_get(arguments, "json"))
		return error_set(error, -EINVAL, "give --json or --format, not both");
	r = client_call(&client, "GetTopology", NULL, &topology, error);
	if (r < 0)
		return r;
	r = client_call(&client, "ListRecords", NULL, &records, error);
	if (r < 0)
		return r;
	measurements = json_get(records, "measurements");
	if (has_only_fp32(measurements))
		note("bf16 and int8 are not measured on this host, so only its CPU is named; run "
		     "numapin probe");
	features = measured_features(topology, measurements);
	report = json_pack("{s:o}", "features", features);
	if (is_nfd) {
		print_labels(features, topology, json_get(records, "verdicts"));
		return EXIT_SUCCESS;
	}
	if (cpu_target(topology))
		json_array_append_new(features, json_string(cpu_target(topology)));
	if (arguments_get(arguments, "json"))
		print_json(report);
	else
		print_list(features);
	return EXIT_SUCCESS;
}

const Command command_features = {
	.name = "features",
	.summary = "list this host's features for Slurm or Kubernetes",
	.options =
		(const Option[]){ { "format", "slurm|nfd", "a list for Features=, or node labels" },
				  { OPTION_JSON },
				  {} },
	.run = run,
};
