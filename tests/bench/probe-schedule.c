/* probe-schedule TOPOLOGY: the measurements of a full probe of that machine, one a line. */
#include "tests/unit/model-host.h"

/* With noise, since close calls are repeated. */
static void print_and_answer(const Setup *setup, Record *record, void *userdata)
{
	model_server(setup, record, NULL);
	record->gflops *= 0.95 + 0.1 * erand48(userdata);
	printf("%s %s %s %u %u %llu\n", workload_names[record->workload], SHAPE_TEXT(record->shape),
	       dtype_names[record->dtype], record->cores, record->instances,
	       (unsigned long long)setup->rotate_bytes);
}

int main(int argc, char **argv)
{
	_cleanup_(probe_run_clear)
		ProbeRun run = { PROBE_PRIORITY_BY_HAND, scope_in_full(&(Request){}) };
	_cleanup_(topology_freep) Topology *topology = NULL;
	_cleanup_(records_clear) Records records = {};
	unsigned short seed[3] = { 1, 2, 3 };
	Error error = {};
	int r = argc == 2 ? topology_load(argv[1], &topology, &error) : -EINVAL;

	if (r >= 0)
		r = model_probe(&run, topology, &topology->cpus, ID_SET_SIZE, print_and_answer,
				seed, &records);
	if (r < 0)
		fprintf(stderr, "probe-schedule: %s\n", error_message(&error, r));
	return r < 0;
}
