/* All of numapind's state. */
#pragma once

#include <systemd/sd-event.h>

#include "daemon/model/lease.h"
#include "daemon/store/store.h"

typedef struct Keeper Keeper;
typedef struct Ledger Ledger;
typedef struct LoadMonitor LoadMonitor;
typedef struct Pools Pools;
typedef struct Prober Prober;
typedef struct Queue Queue;
typedef struct Server Server;

typedef struct ManagerOptions {
	const char *config_path;     /* NULL: the usual one */
	const char *topology;        /* a machine to simulate, or NULL */
	const char *store_directory; /* NULL: records live in memory */
	const char *lease_directory; /* NULL: so do leases */
	bool embedded;               /* serves one client, and exits when that has gone */
	bool no_background_probe;
} ManagerOptions;

typedef struct Manager {
	ManagerOptions options;
	sd_event *event;
	Config config;      /* replaced by a reload */
	Topology *topology; /* replaced when a CPU comes or goes: keep no pointer into it */
	gid_t admin_gid;
	sd_event_source *settle; /* runs once after any number of lease changes */
	Store *store;
	Ledger *ledger;
	Keeper *keeper;
	LoadMonitor *load;
	Queue *queue;
	Pools *pools;
	Prober *prober;
	Server *server;
} Manager;

int manager_new(const ManagerOptions *options, Manager **ret_manager, Error *error);
void manager_free(Manager *manager);
DEFINE_CLEANUP(Manager *, manager_free)

/* GID_NONE for a `name` of NULL. */
int find_admin_group(const char *name, gid_t *ret_gid, Error *error);

/* Keeps the settings in force when the new ones are bad. */
int manager_reload(Manager *manager, Error *error);

/*
 * The core set inside `budget` that is neither leased nor reserved by the configuration. In
 * embedded mode it reads the other processes' leases again, so a watcher there has to call it from
 * a timer.
 */
IdSet manager_free_cores(Manager *manager, const Budget *budget);

typedef enum LeaseEvent {
	LEASE_ADDED,
	LEASE_CHANGED,
	LEASE_REMOVED,
} LeaseEvent;

/* The ledger calls it. What it sets off may read the ledger, but changes it only later. */
void manager_lease_changed(Manager *manager, const Lease *lease, LeaseEvent event, const char *why);
