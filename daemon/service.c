/* The wiring of the service: its socket, its own lease folder, and all that outlasts a call. */
#include <sys/resource.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>

#include "daemon/allocate/monitor.h"
#include "daemon/api/listener.h"
#include "daemon/api/methods.h"
#include "daemon/base/log.h"
#include "daemon/config/reload.h"
#include "daemon/probe/background.h"
#include "daemon/serve.h"
#include "lib/text.h"
#include "lib/varlink.h"

typedef struct Service {
	StatePaths paths;
	Manager manager;
	Pools pools;
	Watchers watchers;
	Reloader reloader;
	Monitor monitor;
	History history;
	Background background;
	Listener listener;
} Service;

static void service_clear(Service *service)
{
	/* First, since a cancelled call changes leases, and subscribers hear of that. */
	server_close_connections(&service->manager.server);
	listener_stop(&service->listener);
	reloader_clear(&service->reloader);
	background_clear(&service->background);
	monitor_clear(&service->monitor);
	pools_clear(&service->pools);
	history_stop(&service->history);
	manager_clear(&service->manager);
	state_paths_clear(&service->paths);
}

static int find_paths(const DaemonOptions *options, StatePaths *paths)
{
	const char *named = options->state_directory;
	int r = path_join(named ?: getenv_nonempty("STATE_DIRECTORY") ?: LOCALSTATEDIR "/lib/numapin",
			  "", &paths->store);

	/* A simulated machine's leases must never meet the host's. */
	if (r < 0 || (options->topology && !named))
		return r;
	return path_join(named ?: getenv_nonempty("RUNTIME_DIRECTORY") ?: "/run/numapin",
			 "/leases", &paths->leases);
}

static void log_lease(const LeaseChange *change, void *userdata)
{
	const Lease *lease = change->lease;
	char id[32], uid[32], pid[32], event[64], cpus[ID_SET_TEXT_MAX + 16] = "NUMAPIN_CPUS=";
	const char *list = id_set_format(&lease->placement.cpus, cpus + strlen(cpus));
	const char *borrowed = ID_SET_TEXT(&lease->placement.borrowed_cpus);

	snprintf(id, sizeof(id), "NUMAPIN_LEASE=%s", lease->id);
	snprintf(uid, sizeof(uid), "NUMAPIN_UID=%u", lease->uid);
	snprintf(pid, sizeof(pid), "NUMAPIN_PID=%d", lease->process.pid);
	snprintf(event, sizeof(event), "NUMAPIN_EVENT=%s", change->why);
	log_fields(LOG_INFO, (const char *[]){ id, uid, pid, event, cpus, NULL },
		   "lease %s %s: %s, CPUs %s%s%s, user %u, %s", lease->id, change->why,
		   lease_kind_names[lease->placement.kind], list,
		   list[0] && borrowed[0] ? " and borrowed " : "", borrowed, lease->uid,
		   lease->name[0] ? lease->name : lease_state_names[lease->state]);
}

static void notify_status(void *userdata)
{
	const Manager *manager = userdata;
	unsigned count = 0, waiting = 0;
	IdSet cores;

	if (!getenv("NOTIFY_SOCKET"))
		return;
	cores = lease_table_free_cores(manager->table, &manager->config);
	LEASES_FOREACH(lease, lease_table_leases(manager->table))
		++*(lease->state == LEASE_WAITING ? &waiting : &count);
	(void)sd_notifyf(false, "STATUS=%u lease%s, %u of %u cores free, %u waiting", count,
			 plural(count), id_set_count(&cores), manager->topology->core_count,
			 waiting);
}

static void warn_of_absent_cpus(const Manager *manager)
{
	IdSet absent = manager->config.reserved_cpus;

	id_set_subtract(&absent, &manager->topology->cpus);
	if (!id_set_is_empty(&absent))
		log_message(LOG_WARNING, "reserved-cpus names %s, which this host lacks",
			    ID_SET_TEXT(&absent));
}

static void on_reloaded(void *userdata)
{
	Service *service = userdata;

	warn_of_absent_cpus(&service->manager);
	pools_reload(&service->pools);
	lease_table_wake(service->manager.table);
}

static int on_hang_up(sd_event_source *source, const struct signalfd_siginfo *info, void *reloader)
{
	reloader_start(reloader);
	return 0;
}

/* A simulated machine has no processes to watch and no cores to probe. */
static int watch_host(Service *service, const DaemonOptions *options)
{
	Manager *manager = &service->manager;
	int r;

	service->monitor = (Monitor){ &manager->allocator, manager->topology, &service->history };
	service->history = (History){ manager->event, &manager->config, manager->topology,
				      manager->table, archive_in(service->paths.store) };
	manager->api.history = &service->history;
	service->background = (Background){ &manager->prober };
	r = history_start(&service->history);
	if (r >= 0)
		r = monitor_start(&service->monitor);
	if (r >= 0)
		r = load_start_sampling(&manager->load, manager->event);
	if (r >= 0 && !options->no_background_probe)
		r = background_start(&service->background);
	return r;
}

static int wire(Service *service, const DaemonOptions *options)
{
	Manager *manager = &service->manager;
	int r;

	service->pools.allocator = &manager->allocator;
	service->listener.server = &manager->server;
	service->reloader = (Reloader){ manager->event, options->config_path, &manager->config,
					on_reloaded, service };
	manager->api.pools = &service->pools;
	manager->api.watchers = &service->watchers;
	r = lease_table_subscribe(manager->table, (Subscriber){ .changed = log_lease,
								.settled = notify_status,
								.userdata = manager });
	if (r >= 0)
		r = watchers_subscribe(&service->watchers, manager->table);
	if (r >= 0 && !manager->topology->simulated)
		r = watch_host(service, options);
	if (r >= 0)
		r = store_watch(manager->store);
	if (r >= 0)
		r = expiry_watch_all(&manager->expiry);
	/* After the queue, so that pools get freed cores before waiters do. */
	if (r >= 0)
		r = pools_start(&service->pools);
	if (r >= 0)
		r = manager_handle_signal(manager, SIGHUP, on_hang_up, &service->reloader);
	if (r >= 0)
		r = manager_handle_signal(manager, SIGTERM, NULL, NULL);
	if (r >= 0)
		r = manager_handle_signal(manager, SIGINT, NULL, NULL);
	return r;
}

static int run(const DaemonOptions *options, const char *path, int *fd, Error *error)
{
	_cleanup_(service_clear) Service service = {};
	Manager *manager = &service.manager;
	int r;

	r = find_paths(options, &service.paths);
	if (r >= 0)
		r = manager_init(manager, options, &service.paths, error);
	if (r >= 0)
		r = config_resolve_users(&manager->config, error);
	if (r >= 0 && service.paths.leases)
		r = lease_table_own_folder(manager->table, service.paths.leases, error);
	if (r < 0)
		return r;
	warn_of_absent_cpus(manager);
	r = wire(&service, options);
	if (r >= 0)
		r = listener_start(&service.listener, TAKE_FD(*fd));
	if (r < 0)
		return r;

	(void)sd_event_set_watchdog(manager->event, true);
	(void)sd_notify(false, "READY=1");
	log_message(LOG_INFO, "ready on %s, for %u cores", path, manager->topology->core_count);
	if (store_problem(manager->store))
		log_message(LOG_WARNING, "%s", store_problem(manager->store));
	r = sd_event_loop(manager->event);
	(void)sd_notify(false, "STOPPING=1");
	if (manager->allocator.monitored)
		sampler_stop(&service.monitor.sampler);
	return r;
}

int serve(const DaemonOptions *options, Error *error)
{
	const char *path = options->socket ?: DEFAULT_SOCKET;
	bool activated = !options->socket && sd_listen_fds(true) > 0;
	_cleanup_(closep) int fd = -1;
	struct rlimit files;
	int r;

	/* Each lease and each connection takes a descriptor. */
	if (getrlimit(RLIMIT_NOFILE, &files) == 0)
		(void)setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
	if (!options->socket && !activated)
		(void)mkdir("/run/numapin", 0755);
	fd = activated ? SD_LISTEN_FDS_START : socket_bind(path, error);
	if (fd < 0)
		return fd;
	r = run(options, path, &fd, error);
	if (!activated)
		(void)unlink(path);
	return r;
}
