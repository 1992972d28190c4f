/* numapind.conf. */
#pragma once

#include <sys/types.h>

#include "lib/guess.h"

#define POOL_NAME_MAX 64

#define GID_NONE ((gid_t)-1)

typedef struct PoolUser {
	bool group;
	unsigned id;
} PoolUser;

typedef struct PoolConfig {
	char name[POOL_NAME_MAX];
	Request request;
	char *users;        /* names or numbers, and "@group", parted by spaces */
	PoolUser *resolved; /* by config_resolve_users() */
	size_t resolved_count;
} PoolConfig;

/* For each user. */
typedef struct Limits {
	unsigned max_cores; /* 0: no limit */
	unsigned max_connections, max_waiting, max_leases;
	uint64_t max_reservation_time;
	uint64_t probe_interval; /* between probes that one user's requests start */
} Limits;

typedef struct Config {
	/* [planner] */
	IdSet reserved_cpus;
	double tie_tolerance; /* a fraction */
	bool avoid_busy_cpus;

	/* [defaults]: only workload, dtype, goal and mem_policy */
	Request defaults;
	Request stated; /* the defaults that the file sets explicitly */

	/* [probe] */
	uint64_t probe_time_limit;
	bool background_probe;

	/* [access] */
	char *admin_group; /* NULL: only root */
	gid_t admin_gid;   /* GID_NONE until config_resolve_admin_group() */

	Limits limits; /* read them through config_limits() */

	struct {
		unsigned max_cores, max_total_cores; /* 0: no limit */
	} containers;

	struct {
		uint64_t keep; /* 0: nothing is stored */
		unsigned max_mib;
	} history;

	PoolConfig *pools;
	size_t pool_count;
} Config;

/*
 * If `path` is NULL, reads $NUMAPIN_CONFIG or else the installed file. Only the installed file may
 * be missing.
 */
int config_load(const char *path, Config *ret_config, Error *error);
void config_clear(Config *config);

/* The effective settings, as a file that config_load() reads back. */
void config_print(const Config *config, FILE *stream);

/* Fills in what a request leaves open: from [defaults], the guess, and last the built-in values. */
Request config_complete_request(const Config *config, const Request *given, Guess *guess);

/* Administrators are `exempt`, and so are the leases that they have asked for. */
const Limits *config_limits(const Config *config, bool exempt);
/* In any letter case. NULL where there is none. */
const PoolConfig *config_find_pool(const Config *config, const char *name);

/* These look names up, and so may wait for a directory server. */
int config_resolve_admin_group(Config *config, Error *error);
/* Resolves the admin group and the pools' users. */
int config_resolve_users(Config *config, Error *error);
