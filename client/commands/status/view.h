/* All that numapin status shows. */
#pragma once

#include "client/observe/sample.h"
#include "lib/json.h"

typedef struct StatusView {
	const json_t *topology, *status; /* the replies of GetTopology and GetStatus */
	const json_t *leases;
	const Sample *sample; /* NULL for a simulated machine */
} StatusView;

/* A lease's letter and colour, by its index. Both start again when they run out. */
char view_letter(size_t index);
const char *view_colour(size_t index);

void print_cores(const StatusView *view);
void print_memory(const StatusView *view);
void print_jobs(const StatusView *view);
void print_remarks(const StatusView *view);

/* Whether the load on these CPUs of a lease is not its own. These two need a sample. */
bool is_intruded_on(const StatusView *view, const json_t *lease, const IdSet *cpus);
void print_intruders(const StatusView *view);
