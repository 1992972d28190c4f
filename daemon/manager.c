#include "daemon/manager.h"

#include <grp.h>
#include <systemd/sd-daemon.h>

#include "daemon/allocate/monitor.h"
#include "daemon/allocate/pools.h"
#include "daemon/allocate/queue.h"
#include "daemon/api/methods.h"
#include "daemon/api/server.h"
#include "daemon/base/log.h"
#include "daemon/lease/lease-json.h"
#include "daemon/lease/table.h"
#include "daemon/probe/prober.h"
#include "daemon/process/load.h"
#include "lib/parse.h"
#include "lib/text.h"

int find_admin_group(const char *name, gid_t *ret_gid, Error *error)
{
	unsigned gid = GID_NONE;

	if (name && parse_unsigned(name, 0, GID_NONE - 1, &gid) < 0) {
		const struct group *group = getgrnam(name);

		if (!group)
			return error_set(error, -EINVAL, "the admin-group %s does not exist", name);
		gid = group->gr_gid;
	}
	*ret_gid = gid;
	return 0;
}

static int load_settings(Manager *manager, Error *error)
{
	_cleanup_(config_clear) Config config = {};
	gid_t admin_gid = GID_NONE;
	Pools *pools = NULL;
	int r;

	r = config_load(manager->options.config_path, &config, error);
	if (r >= 0 && !manager->options.embedded)
		r = find_admin_group(config.admin_group, &admin_gid, error)
			    ?: pools_new(&config, &pools);
	if (r < 0)
		return r;
	config_clear(&manager->config);
	pools_free(manager->pools);
	manager->config = config;
	config = (Config){};
	manager->pools = pools;
	manager->admin_gid = admin_gid;
	return 0;
}

static void notify_status(Manager *manager)
{
	unsigned count = 0, waiting = 0;
	IdSet free_cores;

	if (manager->options.embedded || !getenv("NOTIFY_SOCKET"))
		return;
	free_cores = manager_free_cores(manager, &(Budget){});
	LEASES_FOREACH(lease, ledger_leases(manager->ledger))
		++*(lease->state == LEASE_WAITING ? &waiting : &count);
	(void)sd_notifyf(false, "STATUS=%u lease%s, %u of %u cores free, %u waiting", count,
			 plural(count), id_set_count(&free_cores), manager->topology->core_count,
			 waiting);
}

static int on_settle(sd_event_source *source, void *userdata)
{
	Manager *manager = userdata;

	pools_apply(manager);
	queue_advance(manager->queue);
	notify_status(manager);
	return 0;
}

static void log_lease(const Lease *lease, const char *why)
{
	char id[32], uid[32], pid[32], event[64], cpus[ID_SET_TEXT_MAX + 16] = "NUMAPIN_CPUS=";
	const char *list = id_set_format(&lease->placement.cpus, cpus + strlen(cpus));

	snprintf(id, sizeof(id), "NUMAPIN_LEASE=%s", lease->id);
	snprintf(uid, sizeof(uid), "NUMAPIN_UID=%u", lease->uid);
	snprintf(pid, sizeof(pid), "NUMAPIN_PID=%d", lease->process.pid);
	snprintf(event, sizeof(event), "NUMAPIN_EVENT=%s", why);
	log_fields(LOG_INFO, (const char *[]){ id, uid, pid, event, cpus, NULL },
		   "lease %s %s: %s, CPUs %s, user %u, %s", lease->id, why,
		   lease_kind_names[lease->placement.kind], list, lease->uid,
		   lease->name[0] ? lease->name : lease_state_names[lease->state]);
}

void manager_lease_changed(Manager *manager, const Lease *lease, LeaseEvent event, const char *why)
{
	(void)sd_event_source_set_enabled(manager->settle, SD_EVENT_ONESHOT);
	if (lease->state == LEASE_WAITING)
		return;
	log_lease(lease, why);
	watchers_notify(manager, lease, event, why);
	if (event != LEASE_CHANGED)
		keeper_stir(manager->keeper, &lease->placement.cpus);
	load_discount(manager->load, &lease->placement.cpus);
	if (event != LEASE_REMOVED)
		prober_yield(manager->prober);
}

IdSet manager_free_cores(Manager *manager, const Budget *budget)
{
	_cleanup_(ledger_endp) Ledger *ledger = NULL;
	const Topology *topology = manager->topology;
	IdSet cores = {}, reserved = topology_cores_of(topology, &manager->config.reserved_cpus);

	if (ledger_begin(manager->ledger, &ledger, NULL) < 0)
		return cores;
	cores = topology_cores_of(topology,
				  id_set_is_empty(&budget->cpus) ? &topology->cpus : &budget->cpus);
	id_set_subtract(&cores, &reserved);
	LEASES_FOREACH(lease, ledger_leases(ledger))
		id_set_subtract(&cores, &lease->placement.cores);
	return cores;
}

static void warn_of_absent_cpus(const Manager *manager)
{
	IdSet absent = manager->config.reserved_cpus;

	id_set_subtract(&absent, &manager->topology->cpus);
	if (!id_set_is_empty(&absent) && !manager->options.embedded)
		log_message(LOG_WARNING, "reserved-cpus names %s, which this host lacks",
			    ID_SET_TEXT(&absent));
}

int manager_reload(Manager *manager, Error *error)
{
	int r = load_settings(manager, error);

	if (r < 0)
		return r;
	warn_of_absent_cpus(manager);
	pools_apply(manager);
	return sd_event_source_set_enabled(manager->settle, SD_EVENT_ONESHOT);
}

int manager_new(const ManagerOptions *options, Manager **ret_manager, Error *error)
{
	_cleanup_(manager_freep) Manager *manager = calloc(1, sizeof(*manager));
	int r;

	if (!manager)
		return -ENOMEM;
	manager->options = *options;
	if ((r = load_settings(manager, error)) < 0 ||
	    (r = topology_load(options->topology, &manager->topology, error)) < 0 ||
	    (r = sd_event_new(&manager->event)) < 0 ||
	    (r = sd_event_add_defer(manager->event, &manager->settle, on_settle, manager)) < 0 ||
	    (r = store_open(manager->event, options->store_directory,
			    manager->topology->fingerprint, &manager->store)) < 0 ||
	    (r = ledger_new(manager, &manager->ledger, error)) < 0 ||
	    (r = keeper_new(manager, &manager->keeper)) < 0 ||
	    (r = load_new(manager, &manager->load)) < 0 ||
	    (r = queue_new(manager, &manager->queue)) < 0 ||
	    (r = prober_new(manager, &manager->prober)) < 0 ||
	    (r = server_new(manager, &manager->server)) < 0)
		return r;
	/* Freed cores go to pools and waiters before the next caller is heard. */
	(void)sd_event_source_set_priority(manager->settle, SD_EVENT_PRIORITY_NORMAL - 1);
	warn_of_absent_cpus(manager);
	pools_apply(manager);
	*ret_manager = TAKE_PTR(manager);
	return 0;
}

void manager_free(Manager *manager)
{
	if (!manager)
		return;
	server_free(manager->server);
	prober_free(manager->prober);
	queue_free(manager->queue);
	load_free(manager->load);
	keeper_free(manager->keeper);
	ledger_free(manager->ledger);
	store_free(manager->store);
	pools_free(manager->pools);
	sd_event_source_disable_unref(manager->settle);
	sd_event_unref(manager->event);
	topology_free(manager->topology);
	config_clear(&manager->config);
	free(manager);
}
