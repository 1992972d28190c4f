/* numapin status: who holds which cores, and what they do with them. */
#include "client/cli/command.h"
#include "client/commands/status/view.h"
#include "client/observe/members.h"
#include "client/output/drawing.h"
#include "client/output/output.h"
#include "lib/clock.h"
#include "lib/text.h"

#define SAMPLE_TIME (250 * USEC_PER_MSEC)

enum {
	COLOR_AUTO,
	COLOR_ALWAYS,
	COLOR_NEVER
};

static int choose_colour(const Arguments *arguments, Error *error)
{
	int choice = arguments_choice(arguments, "color", error);

	if (choice == COLOR_ALWAYS && (unsetenv("NO_COLOR") || setenv("CLICOLOR_FORCE", "1", true)))
		return -ENOMEM;
	if (choice == COLOR_NEVER && setenv("NO_COLOR", "1", true))
		return -ENOMEM;
	return MIN(choice, 0);
}

static int take_sample(const json_t *status, Sample *sample)
{
	const json_t *lease;
	size_t i;
	int r;

	json_array_foreach(json_get(status, "leases"), i, lease)
		if (status_list_members(lease, &sample->roots) < 0)
			return -ENOMEM;
	r = sample_begin(sample);
	return r < 0 ? r : sample_finish(sample);
}

static void print_summary(const StatusView *view)
{
	IdSet free_cpus = json_get_id_set(view->status, "free_cpus");
	size_t cores = json_array_size(json_get(view->topology, "cores"));
	size_t count = json_array_size(view->leases);

	printf("%s%u of %zu core%s free%s, %zu lease%s", style(STYLE_BOLD),
	       cores_with_cpus(view->topology, &free_cpus), cores, plural(cores),
	       style(STYLE_RESET), count, plural(count));
	if (json_get_integer(view->status, "waiting"))
		printf(", %d waiting", (int)json_get_integer(view->status, "waiting"));
	if (json_get_boolean(view->status, "paused"))
		printf(", %spaused%s: no job is held to its lease", style(STYLE_YELLOW),
		       style(STYLE_RESET));
	if (json_get_boolean(view->status, "simulated"))
		fputs(" (simulated)", stdout);
	else if (json_get_boolean(view->status, "embedded"))
		fputs(" (no service: your own leases only)", stdout);
	puts("\n");
}

static void print_view(Client *client, const json_t *topology, json_t **status)
{
	_cleanup_(sample_clear)
		Sample sample = { .ignored = client->child, .duration = SAMPLE_TIME };
	StatusView view = { topology };
	Error error = {};
	int r;

	if (!json_get_boolean(*status, "simulated")) {
		r = proc_check(&error);
		if (r >= 0)
			r = take_sample(*status, &sample);
		if (r < 0)
			warning("cannot read the load: %s", error_message(&error, r));
		else
			view.sample = &sample;
		if (r >= 0 && proc_hides_others())
			note("/proc hides other users' processes, as it is mounted with hidepid, "
			     "so "
			     "their threads are not counted");
		status_refresh(client, status);
	}
	view.status = *status;
	view.leases = json_get(*status, "leases");
	print_summary(&view);
	print_cores(&view);
	print_memory(&view);
	print_jobs(&view);
	print_remarks(&view);
}

static int run(const Arguments *arguments, Error *error)
{
	_cleanup_(json_decrefp) json_t *status = NULL, *topology = NULL;
	_cleanup_(client_close) Client client = {};
	int r = choose_colour(arguments, error);

	if (r < 0)
		return r;
	r = client_call(&client, "GetStatus", NULL, &status, error);
	if (r < 0)
		return r;
	print_notes(status);
	if (arguments_get(arguments, "json")) {
		print_json(status);
		return EXIT_SUCCESS;
	}
	r = client_call(&client, "GetTopology", NULL, &topology, error);
	if (r >= 0)
		print_view(&client, topology, &status);
	return r;
}

const Command command_status = {
	.name = "status",
	.summary = "draw the host's cores by lease and load, and list the jobs",
	.options =
		(const Option[]){
			{ "color", "auto|always|never", "always is for watch -c" },
			{ OPTION_JSON },
			{},
		},
	.run = run,
};
