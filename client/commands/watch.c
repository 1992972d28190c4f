/* numapin watch: the leases, and then each change. */
#include "client/calls/client.h"
#include "client/cli/command.h"
#include "client/observe/members.h"
#include "client/output/output.h"
#include "lib/text.h"

typedef struct WatchState {
	bool json;
	bool started;
	Error *error;
} WatchState;

static void print_lease(const char *event, const json_t *lease, const char *why)
{
	const char *cpus = json_get_string(lease, "cpus");

	printf("%-8s %s %-7s %-8s CPUs %s", event, json_get_string(lease, "lease"),
	       json_get_string(lease, "kind"), json_get_string(lease, "state"),
	       cpus[0] ? cpus : "none");
	if (status_lacks_cores(lease))
		printf(" (%d of %d cores)", (int)json_get_integer(lease, "cores"),
		       (int)json_get_integer(lease, "best_cores"));
	if (json_get_string(lease, "borrowed_cpus")[0])
		printf(", borrows %s", json_get_string(lease, "borrowed_cpus"));
	if (json_get(lease, "fallback_cpus"))
		printf(", waits on %s", json_get_string(lease, "fallback_cpus"));
	printf(", user %u", (unsigned)json_get_integer(lease, "uid"));
	if (json_get(lease, "pid"))
		printf(", pid %d", (int)json_get_integer(lease, "pid"));
	if (json_get_string(lease, "name")[0])
		fputs(", ", stdout);
	text_print(stdout, json_get_string(lease, "name"));
	if (why[0])
		printf(" (%s)", why);
	putchar('\n');
}

static void print_event(const json_t *reply)
{
	const char *event = json_get_string(reply, "event");
	const json_t *leases = json_get(reply, "leases"), *lease;
	const char *time = TIME_TEXT(json_get_integer(reply, "time"));
	size_t i, count = json_array_size(leases);

	if (streq(event, "snapshot")) {
		printf("%s snapshot of %zu lease%s\n", time, count, plural(count));
		event = "held";
	}
	json_array_foreach(leases, i, lease) {
		printf("%s ", time);
		print_lease(event, lease, json_get_string(reply, "why"));
	}
}

static int on_event(json_t *reply, void *userdata)
{
	WatchState *watch = userdata;

	watch->started = true;
	if (watch->json) {
		json_dumpf(reply, stdout, JSON_COMPACT | JSON_ENSURE_ASCII);
		putchar('\n');
	} else {
		print_event(reply);
	}
	return flush_output(watch->error);
}

static int run(const Arguments *arguments, Error *error)
{
	_cleanup_(client_close) Client client = {};
	WatchState watch = { .json = arguments_get(arguments, "json"), .error = error };
	int r = client_stream(&client, "Watch", NULL, on_event, &watch, NULL, error);

	if (r == -ECONNRESET && watch.started) {
		error_format(error, "the service has stopped");
		error_hint(error, "watch again, which starts with a new snapshot");
	}
	return r;
}

const Command command_watch = {
	.name = "watch",
	.summary = "print the leases, and then each change",
	.options = (const Option[]){ { "json", NULL, "print one JSON object a line" }, {} },
	.run = run,
};
