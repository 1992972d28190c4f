#include "daemon/allocate/expiry.h"

#include <search.h>
#include <sys/epoll.h>

#include "lib/clock.h"

/* How often the service looks at leases whose end no descriptor announces. */
#define SWEEP_INTERVAL (250 * USEC_PER_MSEC)
/* Before a lease ends. A program that makes itself a daemon can fork past a single scan. */
#define LAST_SCANS 3

typedef struct ExitWatch {
	ProcessId process; /* first, as the key */
	int pidfd;
} ExitWatch;

static int by_process(const void *a, const void *b)
{
	const ProcessId *first = a, *second = b;

	if (first->pid != second->pid)
		return first->pid - second->pid;
	return (first->start_time > second->start_time) - (first->start_time < second->start_time);
}

static ExitWatch *find_watch(const Expiry *expiry, const Lease *lease)
{
	ExitWatch **node = tfind(&lease->process, &expiry->watches, by_process);

	return node && !lease->foreign ? *node : NULL;
}

static void watch_free(void *watch)
{
	closep(&((ExitWatch *)watch)->pidfd);
	free(watch);
}

static void unwatch(Expiry *expiry, ExitWatch *watch)
{
	if (!watch)
		return;
	/* A child between fork and exec has a copy, which would keep it in the epoll. */
	(void)epoll_ctl(expiry->exits, EPOLL_CTL_DEL, watch->pidfd, NULL);
	(void)tdelete(watch, &expiry->watches, by_process);
	watch_free(watch);
}

bool expiry_watch(Expiry *expiry, const Lease *lease)
{
	ExitWatch *watch = find_watch(expiry, lease);
	struct epoll_event event = { .events = EPOLLIN };

	if (watch || !lease->process.pid || lease->foreign || !(watch = malloc(sizeof(*watch))))
		return watch != NULL;
	*watch = (ExitWatch){ lease->process, pidfd_of(lease->process.pid) };
	event.data.ptr = watch;
	if (watch->pidfd >= 0 && process_is_alive(lease->process) &&
	    epoll_ctl(expiry->exits, EPOLL_CTL_ADD, watch->pidfd, &event) == 0 &&
	    tsearch(watch, &expiry->watches, by_process))
		return true;
	unwatch(expiry, watch);
	return false;
}

static void collect_exits(Expiry *expiry)
{
	struct epoll_event event;

	while (expiry->watches && epoll_wait(expiry->exits, &event, 1, 0) == 1) {
		unwatch(expiry, event.data.ptr);
		lease_table_wake(expiry->allocator->table);
	}
}

/* The tickets of a table that is not shared are this daemon's own. */
static bool ends_with_process(const Expiry *expiry, const Lease *lease)
{
	return lease->process.pid &&
	       (lease->state != LEASE_WAITING || lease_table_is_shared(expiry->allocator->table));
}

/* Across pid namespaces, as between containers, only the descriptor tells of a job. */
static bool is_alive(const Expiry *expiry, const Lease *lease)
{
	const LeaseTable *table = expiry->allocator->table;

	if (!ends_with_process(expiry, lease) || find_watch(expiry, lease) ||
	    job_living_process(lease))
		return true;
	/* Another user's reservation must not inherit cores that no limit of theirs has counted. */
	LEASES_FOREACH(other, lease_table_leases(table))
		if (lease_is_child_of(other, lease) &&
		    (other->state == LEASE_RUNNING ||
		     (other->state == LEASE_RESERVED && other->uid != lease->uid)))
			return true;
	return lease_table_is_held(table, lease->id);
}

/* Returns whether it has spared a job that may have left a child which no scan has seen. */
static bool release_ended(Expiry *expiry, bool may_spare)
{
	Allocator *allocator = expiry->allocator;
	const Leases *leases = lease_table_leases(allocator->table);
	uint64_t now = clock_usec(CLOCK_BOOTTIME);
	bool spared = false;

	/* Backwards, so that a nested lease goes before the one that it keeps alive. */
	for (size_t i = leases->count; i-- > 0;) {
		const Lease *lease = leases->items[i];

		if (lease->expires && lease->expires <= now)
			allocator_release(allocator, lease, "expired");
		else if (is_alive(expiry, lease))
			continue;
		else if (may_spare && lease_has_local_job(lease) &&
			 (allocator->processes.scanned_at || orphan_may_exist(lease)))
			spared = true;
		else
			allocator_release(allocator, lease, "ended");
	}
	return spared;
}

static void sweep(void *userdata)
{
	Expiry *expiry = userdata;

	collect_exits(expiry);
	for (unsigned scans = 0; release_ended(expiry, scans < LAST_SCANS); scans++)
		(void)allocator_find_members(expiry->allocator, NULL);
}

/* The next round of watching takes up again a process that another lease still has. */
static void on_lease_changed(const LeaseChange *change, void *expiry)
{
	if (change->event == LEASE_REMOVED || change->requested)
		unwatch(expiry, find_watch(expiry, change->before ?: change->lease));
}

static void sweep_and_watch(void *userdata)
{
	_cleanup_(lease_table_endp) LeaseTable *transaction = NULL;
	Expiry *expiry = userdata;
	uint64_t due = UINT64_MAX, poll = clock_usec(CLOCK_BOOTTIME) + SWEEP_INTERVAL;

	if (lease_table_begin(expiry->allocator->table, &transaction, NULL) < 0)
		return;
	LEASES_FOREACH(lease, lease_table_leases(transaction)) {
		due = MIN(due, lease->expires ?: UINT64_MAX);
		if (ends_with_process(expiry, lease) && !expiry_watch(expiry, lease))
			due = MIN(due, poll);
	}
	(void)sd_event_source_set_time(expiry->timer, due);
	(void)sd_event_source_set_enabled(expiry->timer, SD_EVENT_ONESHOT);
}

static int on_due(sd_event_source *source, uint64_t usec, void *expiry)
{
	sweep_and_watch(expiry);
	return 0;
}

static int on_exit_seen(sd_event_source *source, int fd, uint32_t events, void *expiry)
{
	collect_exits(expiry);
	return 0;
}

int expiry_watch_all(Expiry *expiry)
{
	Allocator *allocator = expiry->allocator;
	const Leases *leases = lease_table_leases(allocator->table);
	int r;

	/* A waiter's connection ended with the last service. */
	for (size_t i = leases->count; i-- > 0;)
		if (leases->items[i]->state == LEASE_WAITING)
			allocator_release(allocator, leases->items[i], "expired");
	r = sd_event_add_time(allocator->event, &expiry->timer, CLOCK_BOOTTIME, 1,
			      10 * USEC_PER_MSEC, on_due, expiry);
	if (r < 0)
		return r;
	return lease_table_subscribe(allocator->table, (Subscriber){ .changed = on_lease_changed,
								     .settled = sweep_and_watch,
								     .userdata = expiry });
}

int expiry_start(Expiry *expiry)
{
	_cleanup_(closep) int fd = expiry->exits = epoll_create1(EPOLL_CLOEXEC);
	int r = fd < 0 ? -errno
		       : sd_event_add_io(expiry->allocator->event, &expiry->exit_source, fd,
					 EPOLLIN, on_exit_seen, expiry);

	if (r < 0)
		return r;
	(void)TAKE_FD(fd);
	(void)sd_event_source_set_io_fd_own(expiry->exit_source, true);
	return lease_table_subscribe(expiry->allocator->table,
				     (Subscriber){ .begun = sweep, .userdata = expiry });
}

void expiry_clear(Expiry *expiry)
{
	tdestroy(expiry->watches, watch_free);
	sd_event_source_disable_unref(expiry->exit_source);
	sd_event_source_disable_unref(expiry->timer);
}
