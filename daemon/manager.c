#include "daemon/manager.h"

#include "daemon/api/methods.h"

int path_join(const char *folder, const char *rest, char **ret_path)
{
	char *path;

	if (asprintf(&path, "%s%s", folder, rest) < 0)
		return -ENOMEM;
	*ret_path = path;
	return 0;
}

void state_paths_clear(StatePaths *paths)
{
	free(paths->store);
	free(paths->leases);
}

/* Hands each part what it uses. */
static void connect_parts(Manager *manager, const char *folder)
{
	sd_event *event = manager->event;
	const Config *config = &manager->config;
	const Topology *topology = manager->topology;
	Allocator *allocator = &manager->allocator;
	LeaseTable *table = manager->table;
	HostLoad *load = &manager->load;
	Store *store = manager->store;

	*load = (HostLoad){ config, topology, table };
	*allocator = (Allocator){ event, config, topology, store, table, load };
	manager->expiry = (Expiry){ allocator };
	manager->queue = (Queue){ allocator, &manager->expiry };
	manager->probes = (ProbeContext){ event, config, topology, store, table, load, folder };
	manager->prober = (Prober){ &manager->probes };
	manager->api = (Api){ config,    topology,        store,           table,
			      allocator, &manager->queue, &manager->prober };
	manager->server = (Server){ event, &manager->api, method_call };
}

int manager_init(Manager *manager, const DaemonOptions *options, const StatePaths *paths,
		 Error *error)
{
	int r;

	r = config_load(options->config_path, &manager->config, error);
	if (r >= 0)
		r = topology_load(options->topology, &manager->topology, error);
	if (r >= 0)
		r = sd_event_new(&manager->event);
	if (r >= 0)
		r = store_open(manager->event, paths->store, manager->topology->fingerprint,
			       &manager->store);
	if (r >= 0)
		r = lease_table_new(manager->event, manager->topology, &manager->table);
	if (r < 0)
		return r;
	connect_parts(manager, paths->leases);
	r = expiry_start(&manager->expiry);
	if (r >= 0)
		r = queue_start(&manager->queue);
	return r < 0 ? r : prober_start(&manager->prober);
}

void manager_clear(Manager *manager)
{
	server_close_connections(&manager->server);
	worker_free(manager->api.list_worker);
	prober_clear(&manager->prober);
	free(manager->probes.rate_limits);
	queue_clear(&manager->queue);
	expiry_clear(&manager->expiry);
	process_table_clear(&manager->allocator.processes);
	load_clear(&manager->load);
	lease_table_free(manager->table);
	store_free(manager->store);
	sd_event_unref(manager->event);
	topology_free(manager->topology);
	config_clear(&manager->config);
}

int manager_handle_signal(Manager *manager, int number, sd_event_signal_handler_t handler,
			  void *userdata)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, number);
	sigprocmask(SIG_BLOCK, &set, NULL);
	return sd_event_add_signal(manager->event, NULL, number, handler, userdata);
}
