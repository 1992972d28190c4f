#include "client/output/measurements.h"

#include "client/output/output.h"
#include "client/output/table.h"
#include "lib/parse.h"
#include "lib/request.h"
#include "lib/text.h"

#define BAR_WIDTH 16
#define CPUS_WIDTH 16
#define HEADER "CLASS\tSHAPE\tDTYPE\tSIZE\tCPUS\t>MEDIAN\t>SPREAD\t>GFLOP/S\t\tIMPLEMENTATION"

static int compare_text(const json_t *a, const json_t *b, const char *name)
{
	return strverscmp(json_get_string(a, name), json_get_string(b, name));
}

static int compare_integer(const json_t *a, const json_t *b, const char *name)
{
	int64_t first = json_get(a, name) ? json_get_integer(a, name) : -1;
	int64_t second = json_get(b, name) ? json_get_integer(b, name) : -1;

	return (first > second) - (first < second);
}

static int workload_of(const json_t *row)
{
	return parse_word(json_get_string(row, "workload"), workload_names, WORKLOAD_COUNT);
}

static int dtype_of(const json_t *row)
{
	return dtype_of_name(json_get_string(row, "dtype"));
}

/* The rows of one class share a heading, and the scale of their bars. */
static int compare_classes(const json_t *a, const json_t *b)
{
	int order = compare_text(a, b, "fingerprint") ?: workload_of(a) - workload_of(b);

	return order == 0 && workload_of(a) == WORKLOAD_CUSTOM ? compare_text(a, b, "shape")
							       : order;
}

static int compare_rows(const void *first, const void *second)
{
	static const char *const numbers[] = { "checked_node", "core_kind", "instances", "cores",
					       "threads" };
	const json_t *a = *(json_t *const *)first, *b = *(json_t *const *)second;
	int order = compare_classes(a, b) ?: dtype_of(a) - dtype_of(b);

	ARRAY_FOREACH(name, numbers, ELEMENTSOF(numbers))
		order = order ?: compare_integer(a, b, *name);
	return order;
}

void measurement_describe_size(const json_t *measurement, char *text, size_t size)
{
	int instances = (int)json_get_integer(measurement, "instances");
	int cores = (int)json_get_integer(measurement, "cores");

	if (instances > 1)
		text_append(text, size, "%d x ", instances);
	text_append(text, size, "%d %score%s", cores,
		    json_get_integer(measurement, "core_kind") > 0 ? "slow " : "", plural(cores));
	if (json_get_integer(measurement, "threads") > cores)
		text_append(text, size, ", SMT");
	if (json_get(measurement, "checked_node"))
		text_append(text, size, ", node %d",
			    (int)json_get_integer(measurement, "checked_node"));
}

static void add_numbers(Table *table, const json_t *row, double fastest)
{
	double gflops = json_get_number(row, "gflops"), usec = json_get_number(row, "median_us");

	if (gflops > 0) {
		if (usec < 1000)
			table_add(table, "%.1f us", usec);
		else
			table_add(table, "%.1f ms", usec / 1000);
		table_add(table, "%.0f%%", 100 * json_get_number(row, "spread"));
		table_add(table, "%.*f", gflops < 1 ? 3 : 1, gflops);
	} else {
		for (int i = 0; i < 3; i++)
			table_add(table, "-");
	}
	table_add(table, "%s", BAR_TEXT(gflops / fastest, BAR_WIDTH));
}

static void add_row(Table *table, const json_t *row, bool first, double fastest)
{
	const char *cpus = json_get_string(row, "cpus"), *status = json_get_string(row, "status");
	const char *implementation = json_get_string(row, "implementation");
	const char *cut = strlen(cpus) > CPUS_WIDTH ? memrchr(cpus, ',', CPUS_WIDTH - 3) : NULL;
	char size[64] = "";

	measurement_describe_size(row, size, sizeof(size));
	table_add(table, "%s", first ? json_get_string(row, "workload") : "");
	table_add(table, "%s", json_get_string(row, "shape"));
	table_add(table, "%s", json_get_string(row, "dtype"));
	table_add(table, "%s", size);
	if (cut)
		table_add(table, "%.*s,...", (int)(cut - cpus), cpus);
	else
		table_add(table, "%s", cpus);
	add_numbers(table, row, fastest);
	if (streq(status, "ok"))
		table_add(table, "%s", implementation);
	else
		table_add(table, "%s%s(%s)", implementation, implementation[0] ? " " : "", status);
}

static void print_table(json_t *const *rows, size_t count, bool several_hosts)
{
	_cleanup_(table_clear) Table table = {
		.header = several_hosts ? "FINGERPRINT\t" HEADER : HEADER,
	};

	for (size_t start = 0, end = 0; start < count; start = end) {
		double fastest = 1e-9;

		for (; end < count && compare_classes(rows[start], rows[end]) == 0; end++)
			fastest = MAX(fastest, json_get_number(rows[end], "gflops"));
		for (size_t i = start; i < end; i++) {
			if (several_hosts)
				table_add(&table, "%s", json_get_string(rows[i], "fingerprint"));
			add_row(&table, rows[i], i == start, fastest);
		}
	}
	table_print(&table);
}

/* Prints each cause of a failure once, with its count. */
static void print_causes(json_t *const *rows, size_t count)
{
	_cleanup_(json_decrefp) json_t *causes = json_object();
	const char *cause;
	json_t *times;

	ARRAY_FOREACH(row, rows, count) {
		char key[256];

		if (!json_get(*row, "detail"))
			continue;
		snprintf(key, sizeof(key), "%s: %s", json_get_string(*row, "status"),
			 json_get_string(*row, "detail"));
		json_object_set_new(causes, key, json_integer(json_get_integer(causes, key) + 1));
	}
	if (json_object_size(causes) > 0)
		putchar('\n');
	json_object_foreach(causes, cause, times) {
		printf("%s%d ", style(STYLE_YELLOW), (int)json_integer_value(times));
		text_print(stdout, cause);
		puts(style(STYLE_RESET));
	}
}

void measurements_print(const json_t *reply)
{
	const json_t *measurements = json_get(reply, "measurements"), *verdict;
	size_t count = json_array_size(measurements), i;
	_cleanup_(freep) json_t **rows = count ? calloc(count, sizeof(json_t *)) : NULL;
	bool several_hosts = false;

	if (!rows)
		return;
	for (i = 0; i < count; i++) {
		rows[i] = json_array_get(measurements, i);
		several_hosts |= compare_text(rows[i], reply, "fingerprint") != 0;
	}
	qsort(rows, count, sizeof(json_t *), compare_rows);
	print_table(rows, count, several_hosts);
	print_causes(rows, count);
	json_array_foreach(json_get(reply, "verdicts"), i, verdict) {
		printf("%s%s", i == 0 ? "\n" : "", style(STYLE_BOLD));
		text_print(stdout, json_get_string(verdict, "text"));
		puts(style(STYLE_RESET));
	}
}
