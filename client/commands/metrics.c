/* numapin metrics: Prometheus text, for node_exporter's textfile collector. */
#include "client/calls/client.h"
#include "client/calls/exchange.h"
#include "client/output/output.h"
#include "lib/clock.h"

#define LABELS(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* These labels together name one measurement. */
#define MEASUREMENT_LABELS                                                                         \
	LABELS("workload", "shape", "dtype", "cores", "threads", "instances", "core_kind",         \
	       "nodes", "checked_node")

#define LEASE_LABELS LABELS("lease", "name", "kind", "uid")

typedef struct Metric {
	const char *name, *type, *help;
	const char *list;  /* the array with one sample an item; NULL for the reply itself */
	const char *field; /* that holds the value; an item without it has no sample */
	const char *const *labels;
} Metric;

static const Metric metrics[] = {
	{ "cores", "gauge", "Physical cores of the node.", "nodes", "cores", LABELS("node") },
	{ "free_cores", "gauge", "Cores that a job could get.", "nodes", "free_cores",
	  LABELS("node") },
	{ "leased_cores", "gauge", "Cores in a lease.", "nodes", "leased_cores", LABELS("node") },
	{ "leases", "gauge", "Leases that are held.", "lease_counts", "count",
	  LABELS("kind", "state") },
	{ "lease_cores", "gauge", "Cores that the lease holds.", "leases", "cores", LEASE_LABELS },
	{ "lease_borrowed_cores", "gauge", "Cores that its job runs on beside those.", "leases",
	  "borrowed_cores", LEASE_LABELS },
	{ "lease_threads", "gauge", "Threads of all its workers.", "leases", "all_threads",
	  LEASE_LABELS },
	{ "lease_used_cpus", "gauge", "CPUs that its job kept busy in the last second.", "leases",
	  "use", LEASE_LABELS },
	{ "job_cpu_seconds_total", "counter", "CPU time of the jobs of that name.", "series",
	  "cpu_seconds", LABELS("name", "uid") },
	{ "job_wait_seconds_total", "counter", "Time that their threads waited for a CPU.",
	  "series", "wait_seconds", LABELS("name", "uid") },
	{ "job_narrowed_seconds_total", "counter",
	  "Time that they worked on fewer cores than alone.", "series", "narrowed_seconds",
	  LABELS("name", "uid") },
	{ "paused", "gauge", "1 during a pause.", NULL, "paused" },
	{ "waiters", "gauge", "Requests that wait for room.", NULL, "waiting" },
	{ "repairs_total", "counter", "Times that a job was put back inside its lease.", NULL,
	  "repairs" },
	{ "migrated_bytes_total", "counter", "Memory that was moved to follow a job.", NULL,
	  "migrated_bytes" },
	{ "probe_measurements", "gauge", "Stored measurements of this host.", "statuses", "count",
	  LABELS("status") },
	{ "probe_gflops", "gauge", "Measured speed of all instances together.", "measurements",
	  "gflops", MEASUREMENT_LABELS },
	{ "probe_age_seconds", "gauge", "Time since the measurement.", "measurements", "age",
	  MEASUREMENT_LABELS },
};

static void print_header(FILE *stream, const char *name, const char *type, const char *help)
{
	fprintf(stream, "# HELP numapin_%s %s\n# TYPE numapin_%s %s\n", name, help, name, type);
}

/* Prometheus escapes only backslash, quote and newline. Other control characters become \xNN. */
static void print_label_text(FILE *stream, const char *text)
{
	fputc('"', stream);
	for (; *text; text++) {
		if (strchr("\\\"\n", *text))
			fprintf(stream, "\\%c", *text == '\n' ? 'n' : *text);
		else if (iscntrl((unsigned char)*text))
			fprintf(stream, "\\\\x%02x", *text);
		else
			fputc(*text, stream);
	}
	fputc('"', stream);
}

static void print_labels(FILE *stream, const json_t *item, const char *const *labels)
{
	char separator = '{';

	for (; labels && *labels; labels++) {
		const json_t *value = json_get(item, *labels);

		if (!value)
			continue;
		fprintf(stream, "%c%s=", separator, *labels);
		if (json_is_string(value))
			print_label_text(stream, json_string_value(value));
		else
			fprintf(stream, "\"%jd\"", (intmax_t)json_integer_value(value));
		separator = ',';
	}
	if (separator == ',')
		fputc('}', stream);
}

static void print_sample(FILE *stream, const Metric *metric, const json_t *item)
{
	if (!json_get(item, metric->field))
		return;
	fprintf(stream, "numapin_%s", metric->name);
	print_labels(stream, item, metric->labels);
	fprintf(stream, " %.15g\n", json_get_number(item, metric->field));
}

static void print_metric(FILE *stream, const Metric *metric, const json_t *reply)
{
	const json_t *item;
	size_t i;

	print_header(stream, metric->name, metric->type, metric->help);
	if (!metric->list)
		print_sample(stream, metric, reply);
	else
		json_array_foreach(json_get(reply, metric->list), i, item)
			print_sample(stream, metric, item);
}

static void print_latency(FILE *stream, const json_t *reply)
{
	const char *name = "request_duration_seconds";
	intmax_t calls = json_get_integer(reply, "calls");
	const json_t *bucket;
	size_t i;

	print_header(stream, name, "histogram", "Time that the service spent on a call.");
	json_array_foreach(json_get(reply, "call_buckets"), i, bucket)
		fprintf(stream, "numapin_%s_bucket{le=\"%g\"} %jd\n", name,
			json_get_number(bucket, "bound") / USEC_PER_SEC,
			(intmax_t)json_get_integer(bucket, "count"));
	fprintf(stream, "numapin_%s_bucket{le=\"+Inf\"} %jd\n", name, calls);
	fprintf(stream, "numapin_%s_sum %.6f\n", name,
		json_get_number(reply, "call_time") / USEC_PER_SEC);
	fprintf(stream, "numapin_%s_count %jd\n", name, calls);
}

/* Adds the ages and the counts by status, and removes speeds of 0. */
static void digest_measurements(json_t *reply)
{
	static const char *const statuses[] = { "ok", "unsupported", "disturbed", "failed" };
	int64_t now = (int64_t)clock_usec(CLOCK_REALTIME);
	json_t *list = json_get(reply, "measurements"), *counts = json_array(), *item;
	size_t i;

	json_array_foreach(list, i, item) {
		int64_t then = json_get_integer(item, "measured_at");

		if (then)
			json_object_set_new(
				item, "age",
				json_integer(MAX(now - then, 0) / (int64_t)USEC_PER_SEC));
		if (json_get_number(item, "gflops") <= 0)
			json_object_del(item, "gflops");
	}
	ARRAY_FOREACH(status, statuses, ELEMENTSOF(statuses)) {
		int count = 0;

		json_array_foreach(list, i, item)
			count += json_has_text(item, "status", *status);
		json_array_append_new(counts,
				      json_pack("{s:s,s:i}", "status", *status, "count", count));
	}
	json_object_set_new(reply, "statuses", counts);
}

static int write_metrics(json_t *reply, const char *path, Error *error)
{
	_cleanup_(freep) char *text = NULL;
	size_t size, i;
	FILE *stream = open_memstream(&text, &size);
	json_t *lease;

	if (!stream)
		return -ENOMEM;
	digest_measurements(reply);
	json_array_foreach(json_get(reply, "leases"), i, lease)
		json_object_set_new(lease, "all_threads",
				    json_integer(json_get_integer(lease, "threads") *
						 json_get_integer(lease, "workers")));
	ARRAY_FOREACH(metric, metrics, ELEMENTSOF(metrics))
		print_metric(stream, metric, reply);
	print_latency(stream, reply);
	return fclose(stream) == 0 ? exchange_write_text(path, text, error) : -ENOMEM;
}

static int run(const Arguments *arguments, Error *error)
{
	_cleanup_(json_decrefp) json_t *reply = NULL, *status = NULL;
	const char *path = arguments_get(arguments, "output");
	_cleanup_(client_close) Client client = {};
	int r;

	if (path && arguments_get(arguments, "json"))
		return error_set(error, -EINVAL, "give --output or --json, not both");
	r = client_call(&client, "GetMetrics", NULL, &reply, error);
	if (r < 0)
		return r;
	r = client_call(&client, "GetStatus", NULL, &status, error);
	if (r < 0)
		return r;
	json_object_set(reply, "leases", json_get(status, "leases"));
	json_object_set_new(reply, "paused", json_integer(json_get_boolean(status, "paused")));
	json_object_set(reply, "repairs", json_get(status, "repairs"));
	json_object_set(reply, "migrated_bytes", json_get(status, "migrated_bytes"));
	if (!arguments_get(arguments, "json"))
		return write_metrics(reply, path ?: "-", error);
	print_json(reply);
	return EXIT_SUCCESS;
}

const Command command_metrics = {
	.name = "metrics",
	.summary = "print figures for Prometheus",
	.options =
		(const Option[]){
			{ "output", "FILE", "replace this file with them, atomically" },
			{ OPTION_JSON },
			{},
		},
	.run = run,
};
