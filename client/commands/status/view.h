/* All that numapin status shows. */
#pragma once

#include "client/observe/sample.h"
#include "lib/json.h"

typedef struct View {
	const json_t *topology, *status; /* the replies of GetTopology and GetStatus */
	const json_t *leases;
	const Sample *sample; /* NULL for a simulated machine */
} View;

/* By a lease's index. Both start again when they run out. */
char lease_letter(size_t index);
const char *lease_colour(size_t index);

void print_cores(const View *view);
void print_memory(const View *view);
int print_jobs(const View *view);
