/* A row for each lease. */
#include <pwd.h>
#include <sys/ioctl.h>

#include "client/commands/status/view.h"
#include "client/observe/members.h"
#include "client/observe/memory.h"
#include "client/output/drawing.h"
#include "client/output/table.h"
#include "lib/clock.h"
#include "lib/parse.h"
#include "lib/text.h"

/* From this width on there is room for the owner, the nodes and the age. */
#define WIDE_SCREEN 120
/* The kernel walks a process's page tables for numa_maps, which takes long for a large one. */
#define PAGES_TIME_LIMIT (2 * USEC_PER_SEC)

typedef struct Activity {
	unsigned processes, busy_threads;
	Pages pages;
	bool pages_unknown;
} Activity;

static unsigned screen_width(void)
{
	struct winsize window = {};
	unsigned columns;

	/* watch(1) passes its width on in the variable. */
	if (parse_unsigned(getenv("COLUMNS") ?: "", 1, UINT16_MAX, &columns) < 0) {
		(void)ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);
		columns = window.ws_col;
	}
	return MAX(columns, SCREEN_WIDTH);
}

static bool has_one_node(const StatusView *view)
{
	return json_array_size(json_get(view->topology, "nodes")) == 1;
}

/* A lease that was shrunk off a node still has memory there, which is not local. */
static IdSet nodes_of_cores(const StatusView *view, const json_t *lease)
{
	static const char *const fields[] = { "cpus", "borrowed_cpus", "fallback_cpus" };
	IdSet cpus = {}, nodes = {};
	const json_t *node;
	size_t index;

	ARRAY_FOREACH(field, fields, ELEMENTSOF(fields)) {
		IdSet more = json_get_id_set(lease, *field);

		id_set_unite(&cpus, &more);
	}
	json_array_foreach(json_get(view->topology, "nodes"), index, node) {
		IdSet own = json_get_id_set(node, "cpus");

		if (id_set_overlaps(&own, &cpus))
			id_set_add(&nodes, (int)json_get_integer(node, "node"));
	}
	return nodes;
}

static Activity find_activity(const StatusView *view, const json_t *lease, uint64_t deadline)
{
	IdSet local = nodes_of_cores(view, lease);
	Activity activity = {};
	pid_t pid;

	for (size_t i = 0; view->sample && (pid = status_member(lease, i)); i++) {
		const Process *process = sample_find(view->sample, pid);
		int r;

		if (!process)
			continue;
		activity.processes++;
		ARRAY_FOREACH(thread, process->threads, process->thread_count)
			activity.busy_threads += thread_is_busy(thread);
		if (has_one_node(view) || activity.pages_unknown)
			continue;
		r = now_usec() < deadline ? pages_add(&activity.pages, pid, &local) : -ETIME;
		activity.pages_unknown = r < 0 && r != -ENOENT && r != -ESRCH;
	}
	return activity;
}

/* The constant step between the set's members, or 0. Some hosts interleave their sockets' CPUs. */
static int stride_of(const IdSet *set, int *ret_last)
{
	int first = id_set_first(set), stride = id_set_next(set, first) - first;

	*ret_last = first - stride;
	ID_SET_FOREACH(id, set) {
		if (id != *ret_last + stride)
			return 0;
		*ret_last = id;
	}
	return stride;
}

/* A stride is written as taskset takes it. */
static void add_list(Table *table, const json_t *lease, const char *field)
{
	IdSet set = json_get_id_set(lease, field);
	int last, stride = id_set_count(&set) > 3 ? stride_of(&set, &last) : 0;

	if (stride > 1)
		table_add(table, "%d-%d:%d", id_set_first(&set), last, stride);
	else
		table_add(table, "%s", id_set_is_empty(&set) ? "-" : SHORT_LIST(&set));
}

static void add_activity(Table *table, const StatusView *view, const json_t *lease,
			 const Activity *activity)
{
	int threads =
		(int)(json_get_integer(lease, "threads") * json_get_integer(lease, "workers"));
	Spread spread = pages_total(&activity->pages);

	if (activity->processes)
		table_add(table, "%u/%d", activity->busy_threads, threads);
	else
		table_add(table, "-/%d", threads);
	if (activity->processes && has_one_node(view))
		table_add(table, "100%%");
	else if (spread.bytes && !activity->pages_unknown)
		table_add(table, "%d%%",
			  (int)(100 * (spread.bytes - spread.remote_bytes) / spread.bytes));
	else
		table_add(table, "-");
	table_add(table, "%s%d", json_get_boolean(lease, "contested") ? "!" : "",
		  (int)json_get_integer(lease, "repairs"));
}

static void add_details(Table *table, const json_t *lease)
{
	uid_t uid = (uid_t)json_get_integer(lease, "uid");
	const struct passwd *user = getpwuid(uid);

	add_list(table, lease, "mems");
	if (user)
		table_add(table, "%.12s", user->pw_name);
	else
		table_add(table, "%u", uid);
	table_add(table, "%s", DURATION_TEXT(json_get_integer(lease, "age")));
}

static void add_row(Table *table, const StatusView *view, size_t index, const Activity *activity,
		    bool wide)
{
	const json_t *lease = json_array_get(view->leases, index);
	bool running = json_has_text(lease, "state", "running");

	table_add(table, "%c %s", view_letter(index), json_get_string(lease, "lease"));
	table_add(table, "%s", json_get_string(lease, running ? "kind" : "state"));
	table_add(table, json_get(lease, "pid") ? "%d" : "-", (int)json_get_integer(lease, "pid"));
	add_list(table, lease, "cpus");
	if (wide)
		add_details(table, lease);
	add_activity(table, view, lease, activity);
	table_add(table, "%s", json_get_string(lease, "name"));
}

void print_jobs(const StatusView *view)
{
	size_t count = json_array_size(view->leases);
	uint64_t deadline = now_usec() + PAGES_TIME_LIMIT;
	_cleanup_(table_clear) Table table = { .width = screen_width(), .row_style = view_colour };
	bool wide = table.width >= WIDE_SCREEN;

	if (count == 0)
		return;
	table.header =
		wide ? "  LEASE\tKIND\t>PID\tCPUS\tMEMS\tUSER\t>AGE\t>BUSY\t>LOCAL\t>REPAIRS\tNAME"
		     : "  LEASE\tKIND\t>PID\tCPUS\t>BUSY\t>LOCAL\t>REPAIRS\tNAME";
	for (size_t i = 0; i < count; i++) {
		Activity activity = find_activity(view, json_array_get(view->leases, i), deadline);

		add_row(&table, view, i, &activity, wide);
		pages_clear(&activity.pages);
	}
	putchar('\n');
	table_print(&table);
}
