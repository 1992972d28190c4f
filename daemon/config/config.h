/* numapind.conf. */
#pragma once

#include <sys/types.h>

#include "lib/request.h"

#define POOL_NAME_MAX 64

typedef struct PoolConfig {
	char name[POOL_NAME_MAX];
	Request request;
	char *users; /* names or numbers, and "@group", parted by spaces */
} PoolConfig;

typedef struct Config {
	/* [planner] */
	IdSet reserved_cpus;
	double tie_tolerance; /* a fraction */
	bool avoid_busy_cpus;

	/* [defaults]: only workload, dtype, goal and mem_policy */
	Request defaults;

	/* [probe] */
	uint64_t probe_time_limit;
	bool background_probe;

	/* [access] */
	char *admin_group; /* NULL: only root */

	/* [limits], for each user who is no administrator. A max_cores of 0 is no limit. */
	unsigned max_cores, max_connections, max_waiting, max_leases;
	uint64_t max_reservation_time;
	uint64_t probe_interval; /* between probes that one user's requests start */

	PoolConfig *pools;
	size_t pool_count;
} Config;

/* With `path` NULL, $NUMAPIN_CONFIG or the installed file, of which the last may be missing. */
int config_load(const char *path, Config *ret_config, Error *error);
void config_clear(Config *config);

/* The effective settings, as a file that config_load() reads back. */
void config_print(const Config *config, FILE *stream);
