/* The parts that every numapind has, wired together. service.c and embedded.c each add theirs. */
#pragma once

#include "daemon/api/connection.h"

typedef struct DaemonOptions {
	const char *config_path;     /* NULL: the usual one */
	const char *topology;        /* a machine to simulate, or NULL */
	const char *state_directory; /* NULL: the usual ones */
	const char *socket;          /* NULL: the usual one */
	bool no_background_probe, no_new_state;
} DaemonOptions;

/* Either may be NULL: that state then lives in memory. */
typedef struct StatePaths {
	char *store, *leases;
} StatePaths;

int path_join(const char *folder, const char *rest, char **ret_path);
void state_paths_clear(StatePaths *paths);

/* Zeroed, it can be cleared. */
typedef struct Manager {
	sd_event *event;
	Config config;      /* a reload replaces its contents: keep no pointer into them */
	Topology *topology; /* and so does a CPU that comes or goes */
	Store *store;
	LeaseTable *table;
	HostLoad load;
	Allocator allocator;
	Expiry expiry;
	Queue queue;
	ProbeContext probes;
	Prober prober;
	Api api;
	Server server;
} Manager;

/* The leases are in memory until the table is given their folder. */
int manager_init(Manager *manager, const DaemonOptions *options, const StatePaths *paths,
		 Error *error);
void manager_clear(Manager *manager);

/* Has the event loop call `handler` for the signal; without one, the signal ends the loop. */
int manager_handle_signal(Manager *manager, int number, sd_event_signal_handler_t handler,
			  void *userdata);
