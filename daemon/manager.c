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

static int open_state(Manager *manager, const DaemonOptions *options, const StatePaths *paths,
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
	if (r >= 0)
		r = load_new(&manager->config, manager->topology, manager->table, &manager->load);
	return r;
}

int manager_init(Manager *manager, const DaemonOptions *options, const StatePaths *paths,
		 Error *error)
{
	int r;

	r = open_state(manager, options, paths, error);
	if (r < 0)
		return r;
	manager->allocator = (Allocator){ manager->event, &manager->config, manager->topology,
					  manager->store, manager->table,   manager->load };
	manager->probes =
		(ProbeContext){ manager->event, &manager->config, manager->topology, manager->store,
				manager->table, manager->load,    paths->leases };
	r = expiry_new(&manager->allocator, &manager->expiry);
	if (r >= 0)
		r = queue_new(&manager->allocator, manager->expiry, &manager->queue);
	if (r >= 0)
		r = prober_new(&manager->probes, &manager->prober);
	manager->api =
		(Api){ &manager->config,    manager->topology, manager->store,   manager->table,
		       &manager->allocator, manager->queue,    &manager->probes, manager->prober };
	manager->server = (Server){ manager->event, &manager->api, method_call };
	return r;
}

void manager_clear(Manager *manager)
{
	server_close_connections(&manager->server);
	prober_free(manager->prober);
	queue_free(manager->queue);
	expiry_free(manager->expiry);
	process_table_clear(&manager->allocator.processes);
	load_free(manager->load);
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
