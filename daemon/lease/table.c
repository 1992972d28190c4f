#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "daemon/base/log.h"
#include "daemon/base/timer.h"
#include "daemon/lease/board.h"
#include "daemon/lease/folder.h"
#include "daemon/lease/write.h"
#include "lib/text.h"

#define RETRY_INTERVAL (250 * USEC_PER_MSEC)

struct LeaseTable {
	const Topology *topology;
	Leases leases;
	uint64_t pid_namespace;
	unsigned depth;
	uint64_t batch; /* start time of the current batch; 0 for none */

	const char *path;
	int folder; /* -1: in memory */
	bool shared, paused;
	bool behind; /* the service has yet to store some of the leases */
	Error problem;
	sd_event_source *retry_timer;

	Subscriber *subscribers;
	size_t subscriber_count;
	sd_event_source *settle;
};

static void forget_all(LeaseTable *table)
{
	LEASES_FOREACH(lease, &table->leases)
		lease_free(lease);
	leases_clear(&table->leases);
}

static int lock_and_read(LeaseTable *table, Error *error)
{
	int r = folder_lock(table->folder, error);

	if (r < 0)
		return r;
	forget_all(table);
	r = folder_read(table->folder, table->topology, &table->leases);
	table->paused = !table->shared && folder_is_paused(table->folder);
	LEASES_FOREACH(lease, &table->leases) {
		((Lease *)lease)->foreign = lease->pid_namespace != table->pid_namespace;
		((Lease *)lease)->paused = table->paused;
	}
	if (r >= 0)
		return 0;
	folder_unlock(table->folder);
	return error_set(error, -EIO, "cannot read the leases: %s", strerror(-r));
}

int lease_table_begin(LeaseTable *table, LeaseTable **ret_transaction, Error *error)
{
	int r = table->depth == 0 && table->shared ? lock_and_read(table, error) : 0;

	if (r < 0)
		return r;
	if (table->depth++ == 0)
		for (size_t i = table->subscriber_count; i-- > 0;)
			if (table->subscribers[i].begun)
				table->subscribers[i].begun(table->subscribers[i].userdata);
	*ret_transaction = table;
	return 0;
}

void lease_table_end(LeaseTable *table)
{
	if (--table->depth == 0 && table->shared)
		folder_unlock(table->folder);
}

static void reopen_if_deleted(LeaseTable *table)
{
	_cleanup_(closep) int folder = -1;
	struct stat status;

	if (fstat(table->folder, &status) < 0 || status.st_nlink > 0)
		return;
	folder = folder_open(table->path, NULL);
	if (folder < 0 || flock(folder, LOCK_EX | LOCK_NB) < 0)
		return;
	closep(&table->folder);
	table->folder = TAKE_FD(folder);
}

static Page page_without_limits(const IdSet *cpus)
{
	return (Page){ .version = PAGE_VERSION,
		       .threads = id_set_count(cpus),
		       .most = ID_SET_SIZE,
		       .total = ID_SET_SIZE,
		       .workers = 1,
		       .firm = true,
		       .cpus = *cpus };
}

/* A job whose page cannot be written runs as it would without one. */
static void write_page(const LeaseTable *table, const Lease *lease)
{
	Page page;

	if (table->folder < 0 || !lease->page[0])
		return;
	page = table->paused ? page_without_limits(
				       lease_bare_cpus(lease, &table->leases, table->topology))
			     : placement_page(table->topology, &lease->placement);
	/* Without a service, nobody would wake the job when cores come free. */
	page.starved = page.starved && !table->shared;
	(void)folder_write_page(table->folder, lease, &page);
}

/* Oldest first, so that no lease is stored before the shrinking that made room for it. */
static int catch_up(LeaseTable *table)
{
	if (!table->behind)
		return 0;
	reopen_if_deleted(table);
	LEASES_FOREACH(lease, &table->leases) {
		int r = folder_write(table->folder, lease);

		if (r < 0) {
			timer_wake_in(table->retry_timer, RETRY_INTERVAL);
			return r;
		}
	}
	table->behind = false;
	table->problem = (Error){};
	return 0;
}

static int on_retry_due(sd_event_source *source, uint64_t usec, void *userdata)
{
	(void)catch_up(userdata);
	return 0;
}

static int write_in_order(LeaseTable *table, const Lease *lease)
{
	int r = catch_up(table);

	return r < 0 ? r : folder_write(table->folder, lease);
}

static int store(LeaseTable *table, const Lease *lease, Error *error)
{
	bool news = !lease_table_problem(table);
	int r = table->folder < 0 ? 0 : write_in_order(table, lease);

	/* Somebody has deleted the folder. */
	if (r == -ENOENT && !table->shared && !table->behind) {
		table->behind = true;
		r = write_in_order(table, lease);
	}
	if (r >= 0)
		return 0;
	/*
	 * Fail only if the lease would be useless in memory. An embedded daemon soon exits, so it
	 * must store any lease without a running job. The service must store a reservation that is
	 * bound to no process.
	 */
	if (error && (table->shared ? lease->state != LEASE_RUNNING
				    : lease->state == LEASE_RESERVED && !lease->process.pid))
		return error_set(error, -EIO, "cannot store the lease in %s: %s", table->path,
				 strerror(-r));
	error_format(&table->problem, "cannot store leases in %s: %s; jobs may collide%s",
		     table->path, strerror(-r),
		     table->shared ? "" : " if the service restarts before it can");
	if (news)
		log_message(LOG_WARNING, "%s", table->problem.message);
	table->behind = !table->shared;
	if (table->behind)
		timer_wake_in(table->retry_timer, RETRY_INTERVAL);
	return 0;
}

int lease_table_add(LeaseTable *table, const Lease *draft, const Lease **ret_lease, Error *error)
{
	uint64_t random = 0;
	Lease *lease;
	int r;

	if (getrandom(&random, sizeof(random), 0) < 0)
		return error_set(error, -EIO, "cannot draw a lease id: %m");
	lease = calloc(1, sizeof(*lease));
	if (!lease || !ARRAY_GROW(table->leases.items, table->leases.count) ||
	    lease_copy(draft, lease) < 0) {
		free(lease);
		return -ENOMEM;
	}
	snprintf(lease->id, sizeof(lease->id), "%012jx", (uintmax_t)(random >> 16));
	lease->created = table->batch ?: clock_usec(CLOCK_BOOTTIME);
	lease->pid_namespace = table->pid_namespace;
	lease->paused = table->paused;
	r = store(table, lease, error);
	if (r < 0) {
		lease_free(lease);
		return r;
	}
	write_page(table, lease);
	*ret_lease = table->leases.items[table->leases.count++] = lease;
	return 0;
}

void lease_table_begin_batch(LeaseTable *table)
{
	table->batch = clock_usec(CLOCK_BOOTTIME);
	if (table->folder >= 0)
		folder_begin_batch(table->folder, table->batch);
}

void lease_table_end_batch(LeaseTable *table)
{
	if (table->batch && table->folder >= 0)
		folder_end_batch(table->folder);
	table->batch = 0;
}

int lease_table_replace(LeaseTable *table, const Lease *lease, const Lease *next, Lease *ret_before,
			Error *error)
{
	Lease copy;
	int r;

	r = lease_copy(next, &copy);
	if (r < 0)
		return r;
	copy.paused = table->paused;
	/* A lease of another namespace may be taken up in this one. */
	if (!copy.foreign)
		copy.pid_namespace = table->pid_namespace;
	r = store(table, &copy, error);
	if (r < 0) {
		lease_clear(&copy);
		return r;
	}
	write_page(table, &copy);
	*ret_before = *lease;
	*(Lease *)lease = copy;
	return 0;
}

void lease_table_set_members(LeaseTable *table, const Lease *lease, ProcessIds *members)
{
	bool same = members->count == lease->members.count;

	for (size_t i = 0; same && i < members->count; i++)
		same = process_id_equal(members->items[i], lease->members.items[i]);
	free(lease->members.items);
	((Lease *)lease)->members = *members;
	*members = (ProcessIds){};
	if (!same)
		(void)store(table, lease, NULL);
}

void lease_table_set_following(LeaseTable *table, const Lease *lease, Following following)
{
	((Lease *)lease)->following = following;
}

void lease_table_set_use(LeaseTable *table, const Lease *lease, const Use *use)
{
	((Lease *)lease)->use = *use;
}

void lease_table_set_budget(LeaseTable *table, const Lease *lease, const Budget *budget)
{
	((Lease *)lease)->present_budget = *budget;
	((Lease *)lease)->has_present_budget = true;
}

void lease_table_set_priority(LeaseTable *table, const Lease *lease, const Priority *priority)
{
	((Lease *)lease)->priority = *priority;
	((Lease *)lease)->has_priority = true;
}

void lease_table_set_bindings(LeaseTable *table, const Lease *lease, const OwnBindings *bound)
{
	((Lease *)lease)->bound = *bound;
}

void lease_table_write_roster(LeaseTable *table, Seat *seats, size_t count)
{
	if (table->folder >= 0)
		(void)board_write(table->folder, seats, table->paused ? 0 : count);
}

int lease_table_set_paused(LeaseTable *table, bool paused)
{
	int r = table->folder < 0 ? 0 : folder_set_paused(table->folder, paused);

	if (r < 0)
		return r;
	table->paused = paused;
	LEASES_FOREACH(lease, &table->leases) {
		((Lease *)lease)->paused = paused;
		write_page(table, lease);
	}
	return 0;
}

bool lease_table_is_paused(const LeaseTable *table)
{
	return table->paused;
}

void lease_table_renumber(LeaseTable *table)
{
	LEASES_FOREACH(lease, &table->leases) {
		((Lease *)lease)->placement.cores =
			topology_cores_of(table->topology, &lease->placement.cpus);
		((Lease *)lease)->has_present_budget = false;
	}
}

void lease_table_remove(LeaseTable *table, const Lease *lease, const char *why)
{
	Leases *leases = &table->leases;
	size_t kept = 0;

	LEASES_FOREACH(other, leases)
		if (other != lease)
			leases->items[kept++] = other;
	leases->count = kept;
	if (table->folder >= 0)
		folder_remove(table->folder, lease);
	if (why)
		lease_table_announce(table, &(LeaseChange){ LEASE_REMOVED, lease, .why = why });
	lease_free(lease);
}

void lease_table_announce(LeaseTable *table, const LeaseChange *change)
{
	lease_table_wake(table);
	for (size_t i = table->subscriber_count; i-- > 0;)
		if (table->subscribers[i].changed && change->lease->state != LEASE_WAITING)
			table->subscribers[i].changed(change, table->subscribers[i].userdata);
}

static int on_settle(sd_event_source *source, void *userdata)
{
	LeaseTable *table = userdata;

	for (size_t i = table->subscriber_count; i-- > 0;)
		if (table->subscribers[i].settled)
			table->subscribers[i].settled(table->subscribers[i].userdata);
	return 0;
}

void lease_table_wake(LeaseTable *table)
{
	(void)sd_event_source_set_enabled(table->settle, SD_EVENT_ONESHOT);
}

int lease_table_subscribe(LeaseTable *table, Subscriber subscriber)
{
	return ARRAY_APPEND(table->subscribers, table->subscriber_count, subscriber);
}

int lease_table_new(sd_event *event, const Topology *topology, LeaseTable **ret_table)
{
	_cleanup_(lease_table_freep) LeaseTable *table = malloc(sizeof(*table));
	struct stat status = {};
	int r;

	if (!table)
		return -ENOMEM;
	(void)stat("/proc/self/ns/pid", &status);
	*table = (LeaseTable){ topology, .pid_namespace = status.st_ino, .folder = -1 };
	r = sd_event_add_defer(event, &table->settle, on_settle, table);
	if (r < 0)
		return r;
	(void)sd_event_source_set_priority(table->settle, SD_EVENT_PRIORITY_NORMAL - 1);
	*ret_table = TAKE_PTR(table);
	return 0;
}

int lease_table_own_folder(LeaseTable *table, const char *path, Error *error)
{
	int r = timer_new(sd_event_source_get_event(table->settle), USEC_PER_MSEC, on_retry_due,
			  table, &table->retry_timer);

	if (r < 0)
		return r;
	table->path = path;
	table->folder = folder_open(path, error);
	r = table->folder < 0 ? table->folder : lock_and_read(table, error);
	/* The last service may have died between a lease and its page. */
	LEASES_FOREACH(lease, &table->leases)
		write_page(table, lease);
	return r;
}

void lease_table_share_folder(LeaseTable *table, const char *path)
{
	table->path = path;
	table->folder = folder_open(path, &table->problem);
	table->shared = table->folder >= 0;
	if (!table->shared)
		text_append(table->problem.message, sizeof(table->problem.message),
			    "; jobs may collide");
}

void lease_table_free(LeaseTable *table)
{
	if (!table)
		return;
	forget_all(table);
	sd_event_source_disable_unref(table->settle);
	sd_event_source_disable_unref(table->retry_timer);
	closep(&table->folder);
	free(table->subscribers);
	free(table);
}

bool lease_table_is_shared(const LeaseTable *table)
{
	return table->shared;
}

const char *lease_table_problem(const LeaseTable *table)
{
	return table->problem.message[0] ? table->problem.message : NULL;
}

const Leases *lease_table_leases(const LeaseTable *table)
{
	return &table->leases;
}

const Lease *lease_table_find(const LeaseTable *table, const char *id)
{
	return leases_find(&table->leases, id);
}

IdSet lease_table_free_cores(const LeaseTable *table, const Config *config)
{
	return leases_free_cores(&table->leases, table->topology, NULL, &config->reserved_cpus,
				 NULL)
		.unused;
}

int lease_table_hold(const LeaseTable *table, const Lease *lease)
{
	return table->folder < 0 ? -ENOENT : folder_hold(table->folder, lease->id);
}

bool lease_table_is_held(const LeaseTable *table, const char *id)
{
	return table->folder >= 0 && folder_is_held(table->folder, id);
}

int lease_table_page_path(const LeaseTable *table, const Lease *lease, char path[static PATH_MAX])
{
	return table->folder < 0 ? -ENOENT : folder_page_path(table->folder, lease, path);
}

void lease_table_read_reports(const LeaseTable *table, const Lease *lease, Reports *ret_reports)
{
	_cleanup_(closep) int fd =
		table->folder < 0 ? -1 : folder_open_page(table->folder, lease, O_RDONLY);

	ret_reports->count = 0;
	ret_reports->stopped_by[0] = '\0';
	if (fd < 0)
		return;
	reports_read(fd, ret_reports);
	reports_read_name(fd, ret_reports);
}

void lease_table_read_claims(const LeaseTable *table, Claims *ret_claims)
{
	_cleanup_(closep) int fd = board_open(table->folder, O_RDONLY);

	claims_read(fd, now_usec(), ret_claims);
}
