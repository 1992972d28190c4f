/* Records as type Measurement of the interface. */
#include "daemon/model/record.h"
#include "lib/parse.h"
#include "lib/text.h"

/* More than any probe makes, and few enough that reading them holds nobody up. */
#define MEASUREMENTS_MAX 4096

json_t *record_to_json(const Record *record)
{
	return json_pack(
		"{so ss ss ss so si si si si si so* si ss so* so sf sf sf sf sf sI so so}",
		"fingerprint", json_text(record->fingerprint), "workload",
		workload_names[record->workload], "shape", SHAPE_TEXT(record->shape), "dtype",
		dtype_names[record->dtype], "cpus", json_id_set(&record->cpus), "cores",
		record->cores, "threads", record->threads, "instances", record->instances,
		"core_kind", record->core_kind, "nodes", record->nodes, "checked_node",
		record->checked_node >= 0 ? json_integer(record->checked_node) : NULL,
		"budget_cores", record->budget_cores, "status", record_status_names[record->status],
		"detail", record->detail[0] ? json_text(record->detail) : NULL, "implementation",
		json_text(record->implementation), "gflops", record->gflops, "median_us",
		record->median_us, "spread", record->spread, "create_us", record->create_us,
		"parallel_us", record->parallel_us, "measured_at", (json_int_t)record->measured_at,
		"kernel", json_text(record->kernel), "onednn", json_text(record->onednn));
}

json_t *records_to_json(const Records *records)
{
	json_t *array = json_array();

	ARRAY_FOREACH(record, records->items, records->count)
		json_array_append_new(array, record_to_json(record));
	return array;
}

/* Returns the word's index, or `fallback` where the field is missing. */
static int read_word(const json_t *object, const char *name, const char *const *words, size_t count,
		     int fallback, Error *error)
{
	const char *text = "";
	char choices[128] = "";
	int r = json_read_string(object, name, &text, error);

	if (r <= 0)
		return r < 0 ? r : fallback;
	r = parse_word(text, words, count);
	if (r >= 0)
		return r;
	for (size_t i = 0; i < count; i++)
		if (words[i])
			text_append(choices, sizeof(choices), "%s%s", choices[0] ? ", " : "",
				    words[i]);
	return error_set(error, -EINVAL, "\"%s\" must be one of %s, not \"%.64s\"", name, choices,
			 text);
}

static int read_subject(const json_t *object, Record *record, Error *error)
{
	const char *shape = "";
	int r;

	r = read_word(object, "workload", workload_names, WORKLOAD_COUNT, WORKLOAD_CUSTOM, error);
	if (r < 0)
		return r;
	record->workload = r;
	r = read_word(object, "dtype", dtype_names, DTYPE_AUTO, DTYPE_FP32, error);
	if (r < 0)
		return r;
	record->dtype = r;
	r = read_word(object, "status", record_status_names, RECORD_STATUS_COUNT, RECORD_OK, error);
	if (r < 0)
		return r;
	record->status = r;
	r = json_read_string(object, "shape", &shape, error);
	if (r < 0)
		return r;
	if (shape_parse(shape, &record->shape) < 0)
		return error_set(error, -EINVAL,
				 "\"shape\" must be MxNxK, such as 128x3072x768, not \"%.64s\"",
				 shape);
	return 0;
}

static int read_layout(const json_t *object, Record *record, Error *error)
{
	unsigned node = 0;

	if (json_read_id_set(object, "cpus", &record->cpus, error) < 0 ||
	    json_read_unsigned(object, "cores", 1, ID_SET_SIZE, &record->cores, error) < 0 ||
	    json_read_unsigned(object, "threads", 1, ID_SET_SIZE, &record->threads, error) < 0 ||
	    json_read_unsigned(object, "instances", 1, ID_SET_SIZE, &record->instances, error) <
		    0 ||
	    json_read_unsigned(object, "core_kind", 0, ID_SET_SIZE, &record->core_kind, error) <
		    0 ||
	    json_read_unsigned(object, "nodes", 0, ID_SET_SIZE, &record->nodes, error) < 0 ||
	    json_read_unsigned(object, "checked_node", 0, ID_SET_SIZE, &node, error) < 0 ||
	    json_read_unsigned(object, "budget_cores", 0, ID_SET_SIZE, &record->budget_cores,
			       error) < 0)
		return -EINVAL;
	if (json_get(object, "checked_node"))
		record->checked_node = (int)node;
	if (!record->cores && !record->threads && id_set_is_empty(&record->cpus))
		return error_set(error, -EINVAL, "\"cpus\" and \"threads\" are both missing");
	return 0;
}

static int read_result(const json_t *object, Record *record, Error *error)
{
	const Shape *shape = &record->shape;
	double kiloflops = 2e-3 * shape->m * shape->n * shape->k * record->instances;

	if (json_read_number(object, "gflops", &record->gflops, error) < 0 ||
	    json_read_number(object, "median_us", &record->median_us, error) < 0 ||
	    json_read_number(object, "spread", &record->spread, error) < 0 ||
	    json_read_number(object, "create_us", &record->create_us, error) < 0 ||
	    json_read_number(object, "parallel_us", &record->parallel_us, error) < 0 ||
	    json_read_uint64(object, "measured_at", &record->measured_at, error) < 0)
		return -EINVAL;
	if (!json_get(object, "gflops") && record->median_us > 1e-6)
		record->gflops = kiloflops / record->median_us;
	if (!json_get(object, "median_us") && record->gflops > 1e-6)
		record->median_us = kiloflops / record->gflops;
	if (record->status == RECORD_OK && record->gflops <= 0)
		return error_set(error, -EINVAL,
				 "\"gflops\" must be above 0 where the status is ok");
	return 0;
}

static int read_origin(const json_t *object, Record *record, Error *error)
{
	if (json_read_text(object, "fingerprint", record->fingerprint, sizeof(record->fingerprint),
			   error) < 0 ||
	    json_read_text(object, "detail", record->detail, sizeof(record->detail), error) < 0 ||
	    json_read_text(object, "implementation", record->implementation,
			   sizeof(record->implementation), error) < 0 ||
	    json_read_text(object, "kernel", record->kernel, sizeof(record->kernel), error) < 0 ||
	    json_read_text(object, "onednn", record->onednn, sizeof(record->onednn), error) < 0)
		return -EINVAL;
	text_to_lower(record->fingerprint);
	return 0;
}

/* Fills in what the probe always says and a person seldom does. `topology` may be NULL. */
static void complete(const Topology *topology, const json_t *object, Record *record)
{
	unsigned cpu_count = id_set_count(&record->cpus), core_count = cpu_count;

	if (topology && cpu_count > 0 && id_set_contains(&topology->cpus, &record->cpus)) {
		IdSet cores = {}, nodes = {};

		ID_SET_FOREACH(cpu, &record->cpus)
			id_set_add(&cores, topology->core_of_cpu[cpu]);
		ID_SET_FOREACH(core, &cores)
			id_set_add(&nodes, (int)topology->cores[core].node);
		core_count = id_set_count(&cores);
		if (!json_get(object, "nodes"))
			record->nodes = MAX(id_set_count(&nodes) / record->instances, 1);
		if (!json_get(object, "core_kind") && core_count > 0)
			record->core_kind = topology->cores[id_set_first(&cores)].kind;
	}
	if (!record->threads)
		record->threads = MAX(cpu_count / record->instances, MAX(record->cores, 1));
	if (!record->cores)
		record->cores =
			core_count ? MAX(core_count / record->instances, 1) : record->threads;
	if (topology && !json_get(object, "budget_cores"))
		record->budget_cores = topology->core_count;
	if (topology && !record->fingerprint[0])
		strcpy(record->fingerprint, topology->fingerprint);
}

static int read_record(const Topology *topology, const json_t *object, Record *ret_record,
		       Error *error)
{
	Record record = {
		.instances = 1, .nodes = 1, .checked_node = -1, .budget_cores = ID_SET_SIZE
	};

	if (!json_is_object(object))
		return error_set(error, -EINVAL, "it must be an object");
	if (read_subject(object, &record, error) < 0 || read_layout(object, &record, error) < 0 ||
	    read_result(object, &record, error) < 0 || read_origin(object, &record, error) < 0)
		return -EINVAL;
	complete(topology, object, &record);
	*ret_record = record;
	return 0;
}

int records_from_json(const Topology *topology, const json_t *array, Records *records, Error *error)
{
	if (!json_is_array(array))
		return error_set(error, -EINVAL, "the measurements must be an array");
	if (json_array_size(array) > MEASUREMENTS_MAX)
		return error_set(error, -EINVAL, "%zu measurements are more than the limit of %d",
				 json_array_size(array), MEASUREMENTS_MAX);
	for (size_t i = 0; i < json_array_size(array); i++) {
		Error cause = {};
		Record record;
		int r = read_record(topology, json_array_get(array, i), &record, &cause);

		if (r >= 0)
			r = records_put(records, &record);
		if (r < 0)
			return error_set(error, r, "measurement %zu: %s", i + 1,
					 error_message(&cause, r));
	}
	return 0;
}
