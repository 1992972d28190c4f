#include "daemon/lease/table.h"

#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "daemon/base/log.h"
#include "daemon/lease/folder.h"
#include "daemon/lease/lease-json.h"
#include "lib/clock.h"
#include "lib/proc.h"
#include "lib/text.h"

/* How often the service looks at leases whose end no descriptor announces. */
#define SWEEP_INTERVAL (250 * USEC_PER_MSEC)

struct Ledger {
	Manager *manager;
	Leases leases;
	int folder; /* -1: in memory */
	Error problem;
	bool behind; /* the service has leases that the folder lacks */
	unsigned depth;
	uint64_t batch; /* when the one under way began; else 0 */
	uint64_t pid_namespace;
	int exits; /* the service's epoll of pidfds; else -1 */
	sd_event_source *exit_source, *sweep_timer;
};

bool process_is_alive(ProcessId process)
{
	ProcStat stat;
	int r = process.pid > 0 ? proc_stat_read(process.pid, 0, &stat) : -ESRCH;

	/* In doubt, as without a free descriptor, it lives: a core must never go to two jobs. */
	if (r < 0)
		return r != -ESRCH;
	return stat.start_time == process.start_time && !proc_stat_is_dead(&stat);
}

static void unwatch(Ledger *ledger, Lease *lease)
{
	/* A child between fork and exec has a copy, which would keep it in the epoll. */
	if (lease->pidfd >= 0)
		(void)epoll_ctl(ledger->exits, EPOLL_CTL_DEL, lease->pidfd, NULL);
	closep(&lease->pidfd);
}

static void watch(Ledger *ledger, Lease *lease)
{
	struct epoll_event event = { .events = EPOLLIN, .data.ptr = lease };

	if (ledger->exits < 0 || !lease->process.pid ||
	    lease->pid_namespace != ledger->pid_namespace)
		return;
	lease->pidfd = pidfd_of(lease->process.pid);
	if (lease->pidfd >= 0 &&
	    (!process_is_alive(lease->process) ||
	     epoll_ctl(ledger->exits, EPOLL_CTL_ADD, lease->pidfd, &event) < 0))
		closep(&lease->pidfd);
}

static bool is_alive(const Ledger *ledger, const Lease *lease)
{
	if (lease->state == LEASE_POOL || lease->pidfd >= 0 ||
	    (lease->state == LEASE_RESERVED && !lease->process.pid))
		return true;
	/* Containers can share a lease folder, and then only the lock tells of each other's jobs.
	 */
	if (lease->pid_namespace == ledger->pid_namespace) {
		if (process_is_alive(lease->process))
			return true;
		ARRAY_FOREACH(descendant, lease->descendants, lease->descendant_count)
			if (process_is_alive(*descendant))
				return true;
	}
	LEASES_FOREACH(other, &ledger->leases)
		if (streq(other->parent, lease->id) && other->state == LEASE_RUNNING)
			return true;
	return ledger->folder >= 0 && folder_is_held(ledger->folder, lease);
}

static void arm_sweep(Ledger *ledger, const Lease *lease)
{
	uint64_t due = lease->expires ?: UINT64_MAX, armed;

	if (!ledger->sweep_timer)
		return;
	if (ledger->behind || (lease->pidfd < 0 && lease->process.pid))
		due = MIN(due, clock_usec(CLOCK_BOOTTIME) + SWEEP_INTERVAL);
	if (due == UINT64_MAX ||
	    (sd_event_source_get_enabled(ledger->sweep_timer, NULL) > 0 &&
	     sd_event_source_get_time(ledger->sweep_timer, &armed) >= 0 && armed <= due))
		return;
	(void)sd_event_source_set_time(ledger->sweep_timer, due);
	(void)sd_event_source_set_enabled(ledger->sweep_timer, SD_EVENT_ONESHOT);
}

static void reopen_if_deleted(Ledger *ledger)
{
	_cleanup_(closep) int folder = -1;
	struct stat status;

	if (fstat(ledger->folder, &status) < 0 || status.st_nlink > 0)
		return;
	folder = folder_open(ledger->manager->options.lease_directory, NULL);
	if (folder < 0 || flock(folder, LOCK_EX | LOCK_NB) < 0)
		return;
	closep(&ledger->folder);
	ledger->folder = TAKE_FD(folder);
}

/* Oldest first, so that no lease is stored before the shrinking that made room for it. */
static int catch_up(Ledger *ledger)
{
	if (!ledger->behind)
		return 0;
	reopen_if_deleted(ledger);
	LEASES_FOREACH(lease, &ledger->leases) {
		int r = folder_write(ledger->folder, lease);

		if (r < 0)
			return r;
	}
	ledger->behind = false;
	ledger->problem = (Error){};
	return 0;
}

static void sweep(Ledger *ledger)
{
	uint64_t now = clock_usec(CLOCK_BOOTTIME);
	struct epoll_event event;

	while (ledger->exits >= 0 && epoll_wait(ledger->exits, &event, 1, 0) == 1)
		unwatch(ledger, event.data.ptr);
	/* Backwards, so that a nested lease goes before the one that it keeps alive. */
	for (size_t i = ledger->leases.count; i-- > 0;) {
		Lease *lease = ledger->leases.items[i];

		if (lease->expires && lease->expires <= now)
			ledger_remove(ledger, lease, "expired");
		else if (!is_alive(ledger, lease))
			ledger_remove(ledger, lease, "ended");
		else
			arm_sweep(ledger, lease);
	}
}

static void forget_all(Ledger *ledger)
{
	LEASES_FOREACH(lease, &ledger->leases)
		lease_free(lease);
	free(ledger->leases.items);
	ledger->leases = (Leases){};
}

static int take_folder(Ledger *ledger, Error *error)
{
	int r = folder_lock(ledger->folder, error);

	if (r < 0)
		return r;
	forget_all(ledger);
	r = folder_read(ledger->folder, ledger->manager->topology, &ledger->leases);
	LEASES_FOREACH(lease, &ledger->leases)
		lease->foreign = lease->pid_namespace != ledger->pid_namespace;
	if (r >= 0)
		return 0;
	folder_unlock(ledger->folder);
	return error_set(error, -EIO, "cannot read the leases: %s", strerror(-r));
}

static bool takes_turns(const Ledger *ledger)
{
	return ledger->manager->options.embedded && ledger->folder >= 0;
}

int ledger_begin(Ledger *ledger, Ledger **ret_turn, Error *error)
{
	if (ledger->depth == 0 && takes_turns(ledger)) {
		int r = take_folder(ledger, error);

		if (r < 0)
			return r;
	}
	if (ledger->depth++ == 0)
		sweep(ledger);
	*ret_turn = ledger;
	return 0;
}

void ledger_end(Ledger *ledger)
{
	if (--ledger->depth == 0 && takes_turns(ledger))
		folder_unlock(ledger->folder);
}

static int on_sweep_due(sd_event_source *source, uint64_t usec, void *userdata)
{
	_cleanup_(ledger_endp) Ledger *ledger = NULL;

	if (ledger_begin(userdata, &ledger, NULL) >= 0)
		(void)catch_up(ledger);
	return 0;
}

static int on_exit_seen(sd_event_source *source, int fd, uint32_t events, void *userdata)
{
	return on_sweep_due(source, 0, userdata);
}

static int start_watching(Ledger *ledger, Error *error)
{
	sd_event *event = ledger->manager->event;
	int r;

	ledger->exits = epoll_create1(EPOLL_CLOEXEC);
	if (ledger->exits < 0)
		return -errno;
	r = sd_event_add_io(event, &ledger->exit_source, ledger->exits, EPOLLIN, on_exit_seen,
			    ledger);
	if (r >= 0)
		r = sd_event_add_time(event, &ledger->sweep_timer, CLOCK_BOOTTIME, 1,
				      10 * USEC_PER_MSEC, on_sweep_due, ledger);
	if (r >= 0 && ledger->folder >= 0)
		r = take_folder(ledger, error);
	if (r < 0)
		return r;
	/* A waiter's connection ended with the last service. */
	LEASES_FOREACH(lease, &ledger->leases)
		if (lease->state == LEASE_WAITING)
			lease->expires = 1;
		else
			watch(ledger, lease);
	return 0;
}

int ledger_new(Manager *manager, Ledger **ret_ledger, Error *error)
{
	const ManagerOptions *options = &manager->options;
	Ledger *ledger = malloc(sizeof(*ledger));
	struct stat status = {};
	int r = 0;

	if (!ledger)
		return -ENOMEM;
	(void)stat("/proc/self/ns/pid", &status);
	*ledger = (Ledger){
		.manager = manager, .folder = -1, .exits = -1, .pid_namespace = status.st_ino
	};
	if (options->lease_directory)
		r = folder_open(options->lease_directory,
				options->embedded ? &ledger->problem : error);
	if (options->lease_directory && r >= 0)
		ledger->folder = r;
	if (ledger_problem(ledger))
		text_append(ledger->problem.message, sizeof(ledger->problem.message),
			    "; jobs may collide");
	if (!options->embedded && (r < 0 || (r = start_watching(ledger, error)) < 0)) {
		ledger_free(ledger);
		return r;
	}
	*ret_ledger = ledger;
	return 0;
}

void ledger_free(Ledger *ledger)
{
	if (!ledger)
		return;
	forget_all(ledger);
	sd_event_source_disable_unref(ledger->exit_source);
	sd_event_source_disable_unref(ledger->sweep_timer);
	closep(&ledger->exits);
	closep(&ledger->folder);
	free(ledger);
}

const char *ledger_problem(const Ledger *ledger)
{
	return ledger->problem.message[0] ? ledger->problem.message : NULL;
}

const Leases *ledger_leases(const Ledger *ledger)
{
	return &ledger->leases;
}

Lease *ledger_find(const Ledger *ledger, const char *id)
{
	LEASES_FOREACH(lease, &ledger->leases)
		if (streq(lease->id, id))
			return lease;
	return NULL;
}

int ledger_save(Ledger *ledger, const Lease *lease, Error *error)
{
	const ManagerOptions *options = &ledger->manager->options;
	bool news = !ledger_problem(ledger);
	int r = ledger->folder < 0 ? 0 : catch_up(ledger) ?: folder_write(ledger->folder, lease);

	if (r == -ENOENT && !options->embedded && !ledger->behind) {
		ledger->behind = true;
		r = catch_up(ledger) ?: folder_write(ledger->folder, lease);
	}
	if (r >= 0)
		return 0;
	/* A reservation is only a promise to remember, and embedded, memory lasts for one turn. */
	if (options->embedded ? lease->state != LEASE_RUNNING
			      : lease->state == LEASE_RESERVED && !lease->process.pid)
		return error_set(error, -EIO, "cannot store the lease in %s: %s",
				 options->lease_directory, strerror(-r));
	error_format(&ledger->problem, "cannot store leases in %s: %s; jobs may collide%s",
		     options->lease_directory, strerror(-r),
		     options->embedded ? "" : " if the service restarts before it can");
	if (news)
		log_message(LOG_WARNING, "%s", ledger->problem.message);
	ledger->behind = !options->embedded;
	arm_sweep(ledger, lease);
	return 0;
}

void ledger_set_process(Ledger *ledger, Lease *lease, ProcessId process)
{
	unwatch(ledger, lease);
	lease->process = process;
	lease->pid_namespace = ledger->pid_namespace;
	lease->foreign = lease->care.root_is_elsewhere = false;
	watch(ledger, lease);
	arm_sweep(ledger, lease);
}

int ledger_add(Ledger *ledger, const Lease *draft, Lease **ret_lease, Error *error)
{
	_cleanup_(lease_freep) Lease *lease = malloc(sizeof(*lease));
	uint64_t random = 0;
	int r;

	if (!lease)
		return -ENOMEM;
	*lease = *draft;
	lease->pidfd = -1;
	if (!ARRAY_GROW(ledger->leases.items, ledger->leases.count))
		return -ENOMEM;
	if (getrandom(&random, sizeof(random), 0) < 0)
		return error_set(error, -EIO, "cannot draw a lease id: %m");
	snprintf(lease->id, sizeof(lease->id), "%012jx", (uintmax_t)(random >> 16));
	lease->created = ledger->batch ?: clock_usec(CLOCK_BOOTTIME);
	lease->pid_namespace = ledger->pid_namespace;
	r = ledger_save(ledger, lease, error);
	if (r < 0)
		return r;
	ledger_set_process(ledger, lease, lease->process);
	ledger->leases.items[ledger->leases.count++] = lease;
	manager_lease_changed(ledger->manager, lease, LEASE_ADDED, "granted");
	*ret_lease = TAKE_PTR(lease);
	return 0;
}

void ledger_begin_batch(Ledger *ledger)
{
	ledger->batch = clock_usec(CLOCK_BOOTTIME);
	if (ledger->folder >= 0)
		folder_begin_batch(ledger->folder, ledger->batch);
}

void ledger_end_batch(Ledger *ledger)
{
	if (ledger->batch && ledger->folder >= 0)
		folder_end_batch(ledger->folder);
	ledger->batch = 0;
}

int ledger_update(Ledger *ledger, Lease *lease, const char *why, Error *error)
{
	int r = ledger_save(ledger, lease, error);

	manager_lease_changed(ledger->manager, lease, LEASE_CHANGED, why);
	return r;
}

void ledger_remove(Ledger *ledger, Lease *lease, const char *why)
{
	Leases *leases = &ledger->leases;
	size_t kept = 0;

	LEASES_FOREACH(other, leases)
		if (streq(other->parent, lease->id)) {
			memcpy(other->parent, lease->parent, sizeof(other->parent));
			/* It had the cores to itself only inside a lease that did not. */
			if (lease->placement.kind == LEASE_SHARED)
				other->placement.kind = LEASE_SHARED;
			(void)ledger_update(ledger, other, "left its parent", NULL);
		}
	for (size_t i = 0; i < leases->count; i++)
		if (leases->items[i] != lease)
			leases->items[kept++] = leases->items[i];
	leases->count = kept;
	if (ledger->folder >= 0)
		folder_remove(ledger->folder, lease);
	unwatch(ledger, lease);
	manager_lease_changed(ledger->manager, lease, LEASE_REMOVED, why);
	lease_free(lease);
}

int ledger_hold(Ledger *ledger, const Lease *lease)
{
	return ledger->folder < 0 ? -ENOENT : folder_hold(ledger->folder, lease);
}
