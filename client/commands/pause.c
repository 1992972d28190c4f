/* numapin pause and numapin resume. */
#include "client/calls/client.h"
#include "client/cli/command.h"
#include "client/output/output.h"
#include "lib/text.h"

static int run_pause(const Arguments *arguments, Error *error)
{
	_cleanup_(json_decrefp) json_t *reply = NULL;
	int r = call_once("Pause", NULL, &reply, error);

	if (r >= 0)
		puts("paused: jobs run as without numapin, until numapin resume or the next boot");
	return r;
}

static int run_resume(const Arguments *arguments, Error *error)
{
	_cleanup_(json_decrefp) json_t *reply = NULL, *status = NULL;
	int r = call_once("Resume", NULL, &reply, error);
	const json_t *lease;
	size_t i;

	if (r < 0)
		return r;
	puts("resumed");
	(void)call_once("GetStatus", NULL, &status, NULL);
	json_array_foreach(json_get(status, "leases"), i, lease)
		if (json_get_boolean(lease, "bare"))
			note("%s (%d) was started during the pause: restart it to have it placed",
			     json_get_string(lease, "name"), (int)json_get_integer(lease, "pid"));
	return EXIT_SUCCESS;
}

const Command command_pause = {
	.name = "pause",
	.summary = "let all jobs run as they would without numapin",
	.run = run_pause,
};

const Command command_resume = {
	.name = "resume",
	.summary = "end a pause",
	.run = run_resume,
};
