/* Records as type Measurement of the interface. */
#include "daemon/model/record.h"
#include "lib/text.h"

/* More than any probe makes, and few enough that reading them holds nobody up. */
#define MEASUREMENTS_MAX 4096

const Field record_fields[] = {
	{ FIELD(Record, fingerprint, FIELD_TEXT) },
	{ FIELD(Record, workload, FIELD_WORD), workload_names, WORKLOAD_COUNT },
	{ FIELD(Record, shape, FIELD_SHAPE) },
	{ FIELD(Record, dtype, FIELD_WORD), dtype_names, DTYPE_END },
	{ FIELD(Record, cores, FIELD_COUNT) },
	{ FIELD(Record, threads, FIELD_COUNT) },
	{ FIELD(Record, instances, FIELD_COUNT) },
	{ FIELD(Record, core_kind, FIELD_COUNT), .takes_zero = true },
	{ FIELD(Record, nodes, FIELD_COUNT), .takes_zero = true },
	{ FIELD(Record, checked_node, FIELD_ID), .takes_zero = true },
	{ FIELD(Record, cpus, FIELD_LIST) },
	{ FIELD(Record, budget_cores, FIELD_COUNT), .takes_zero = true },
	{ FIELD(Record, status, FIELD_WORD), record_status_names, RECORD_STATUS_COUNT },
	{ FIELD(Record, detail, FIELD_TEXT), .optional = true },
	{ FIELD(Record, implementation, FIELD_TEXT) },
	{ FIELD(Record, gflops, FIELD_NUMBER) },
	{ FIELD(Record, median_us, FIELD_NUMBER) },
	{ FIELD(Record, spread, FIELD_NUMBER) },
	{ FIELD(Record, create_us, FIELD_NUMBER) },
	{ FIELD(Record, parallel_us, FIELD_NUMBER) },
	{ FIELD(Record, measured_at, FIELD_INTEGER) },
	{ FIELD(Record, kernel, FIELD_TEXT) },
	{ FIELD(Record, onednn, FIELD_TEXT) },
	{ FIELD(Record, method, FIELD_COUNT), .takes_zero = true },
};

json_t *record_to_json(const Record *record)
{
	return fields_to_json(record_fields, RECORD_FIELD_COUNT, record);
}

json_t *records_to_json(const Records *records)
{
	json_t *array = json_array();

	ARRAY_FOREACH(record, records->items, records->count)
		json_array_append_new(array, record_to_json(record));
	return array;
}

/* Fills in what the probe always says and a person seldom does. `topology` may be NULL. */
static void complete(const Topology *topology, const json_t *object, Record *record)
{
	unsigned cpu_count = id_set_count(&record->cpus), core_count = cpu_count;

	if (topology && cpu_count > 0 && id_set_contains(&topology->cpus, &record->cpus)) {
		IdSet cores = topology_cores_of(topology, &record->cpus);
		IdSet nodes = topology_nodes_of(topology, &cores);

		core_count = id_set_count(&cores);
		if (!json_get(object, "nodes"))
			record->nodes = MAX(id_set_count(&nodes) / record->instances, 1);
		if (!json_get(object, "core_kind"))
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
	Record record = { .workload = WORKLOAD_CUSTOM,
			  .dtype = DTYPE_FP32,
			  .instances = 1,
			  .nodes = 1,
			  .checked_node = -1,
			  .budget_cores = ID_SET_SIZE };
	double kiloflops;

	if (!json_is_object(object))
		return error_set(error, -EINVAL, "it must be an object");
	if (fields_from_json(record_fields, RECORD_FIELD_COUNT, object, &record, error) < 0)
		return -EINVAL;
	if (!record.shape.m)
		return error_set(error, -EINVAL, "\"shape\" must be MxNxK, such as 128x3072x768");
	if (!record.cores && !record.threads && id_set_is_empty(&record.cpus))
		return error_set(error, -EINVAL, "\"cpus\" and \"threads\" are both missing");
	kiloflops = 2e-3 * record.shape.m * record.shape.n * record.shape.k * record.instances;
	if (!json_get(object, "gflops") && record.median_us > 1e-6)
		record.gflops = kiloflops / record.median_us;
	if (!json_get(object, "median_us") && record.gflops > 1e-6)
		record.median_us = kiloflops / record.gflops;
	if (record.status == RECORD_OK && record.gflops <= 0)
		return error_set(error, -EINVAL,
				 "\"gflops\" must be above 0 where the status is ok");
	text_to_lower(record.fingerprint);
	complete(topology, object, &record);
	*ret_record = record;
	return 0;
}

int records_from_json(const Topology *topology, const json_t *array, size_t earlier,
		      Records *records, Error *error)
{
	if (!json_is_array(array))
		return error_set(error, -EINVAL, "the measurements must be an array");
	if (json_array_size(array) > MEASUREMENTS_MAX)
		return error_set(error, -EINVAL,
				 "%zu measurements are more than the limit of %d for one call",
				 json_array_size(array), MEASUREMENTS_MAX);
	for (size_t i = 0; i < json_array_size(array); i++) {
		Error cause = {};
		Record record;
		int r = read_record(topology, json_array_get(array, i), &record, &cause);

		if (r >= 0)
			r = records_put(records, &record);
		if (r < 0)
			return error_set(error, r, "measurement %zu: %s", earlier + i + 1,
					 error_message(&cause, r));
	}
	return 0;
}
