/* A row for each lease. */
#include <pwd.h>
#include <sys/ioctl.h>

#include "client/drawing.h"
#include "client/observe/memory.h"
#include "client/observe/process.h"
#include "client/output.h"
#include "client/status/view.h"
#include "client/table.h"
#include "lib/clock.h"
#include "lib/parse.h"
#include "lib/text.h"

/* From this width on there is room for the owner, the nodes and the age. */
#define WIDE_SCREEN 120
#define NARROW_LIST_MAX 11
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

static bool has_one_node(const View *view)
{
	return json_array_size(json_get(view->topology, "nodes")) == 1;
}

static void add_process(const View *view, const Process *process, const json_t *lease,
			uint64_t deadline, Activity *activity)
{
	IdSet mems = json_get_id_set(lease, "mems");
	int r;

	activity->processes++;
	ARRAY_FOREACH(thread, process->threads, process->thread_count)
		activity->busy_threads += thread_is_busy(thread);
	if (has_one_node(view) || activity->pages_unknown)
		return;
	r = now_usec() < deadline ? pages_add(&activity->pages, process->pid, &mems) : -ETIME;
	activity->pages_unknown = r < 0 && r != -ENOENT && r != -ESRCH;
}

static void find_activities(const View *view, Activity *activities)
{
	uint64_t deadline = now_usec() + PAGES_TIME_LIMIT;

	ARRAY_FOREACH(process, view->sample->processes, view->sample->process_count) {
		const json_t *own, *lease;
		size_t i;

		if (!process->watched)
			continue;
		own = process_lease(view->sample, process, view->leases);
		json_array_foreach(view->leases, i, lease)
			if (lease == own)
				add_process(view, process, lease, deadline, &activities[i]);
	}
}

static void add_list(Table *table, const json_t *lease, const char *field, bool wide)
{
	IdSet set = json_get_id_set(lease, field);
	const char *text = SHORT_LIST(&set);

	if (wide || strlen(text) <= NARROW_LIST_MAX)
		table_add(table, "%s", text);
	else
		table_add(table, "%.*s,...", (int)strcspn(text, ","), text);
}

static void add_activity(Table *table, const View *view, const json_t *lease,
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

	add_list(table, lease, "mems", false);
	if (user)
		table_add(table, "%.12s", user->pw_name);
	else
		table_add(table, "%u", uid);
	table_add(table, "%s", DURATION_TEXT(json_get_integer(lease, "age")));
}

static void add_row(Table *table, const View *view, size_t index, const Activity *activity,
		    bool wide)
{
	const json_t *lease = json_array_get(view->leases, index);
	bool running = streq(json_get_string(lease, "state"), "running");

	table_add(table, "%c %s", lease_letter(index), json_get_string(lease, "lease"));
	table_add(table, "%s", json_get_string(lease, running ? "kind" : "state"));
	if (json_get(lease, "pid"))
		table_add(table, "%d", (int)json_get_integer(lease, "pid"));
	else
		table_add(table, "-");
	add_list(table, lease, "cpus", wide);
	if (wide)
		add_details(table, lease);
	add_activity(table, view, lease, activity);
	table_add(table, "%s", json_get_string(lease, "name"));
}

int print_jobs(const View *view)
{
	size_t count = json_array_size(view->leases);
	_cleanup_(freep) Activity *activities = calloc(count + 1, sizeof(Activity));
	_cleanup_(table_clear) Table table = { .width = screen_width(), .row_style = lease_colour };
	bool wide = table.width >= WIDE_SCREEN;

	if (!activities)
		return -ENOMEM;
	if (count == 0)
		return 0;
	table.header =
		wide ? "  LEASE\tKIND\t>PID\tCPUS\tMEMS\tUSER\t>AGE\t>BUSY\t>LOCAL\t>REPAIRS\tNAME"
		     : "  LEASE\tKIND\t>PID\tCPUS\t>BUSY\t>LOCAL\t>REPAIRS\tNAME";
	if (view->sample)
		find_activities(view, activities);
	for (size_t i = 0; i < count; i++) {
		add_row(&table, view, i, &activities[i], wide);
		pages_clear(&activities[i].pages);
	}
	putchar('\n');
	table_print(&table);
	return 0;
}
