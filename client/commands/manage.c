/* numapin manage and unmanage. numapin-unit does the work, so that no launch loads libsystemd. */
#include "client/cli/command.h"
#include "client/job/follow.h"
#include "client/output/output.h"
#include "lib/file.h"

#define OPTION_USER "user", NULL, "a unit of your own systemd"
#define OPTION_NOW "now", NULL, "restart the unit, if it is running"

static int hand_over(int argc, char **argv)
{
	_cleanup_(freep) char *path = program_path("NUMAPIN_UNIT", "numapin-unit", PKGLIBEXECDIR);

	/* argv starts at the command's name, so argv[-1] is the program's name. */
	if (path)
		execv(path, argv - 1);
	note("cannot run %s: %m", path ?: "numapin-unit");
	return EXIT_FAILURE;
}

const Command command_manage = {
	.name = "manage",
	.operands = "[UNIT]",
	.summary = "place a systemd service at each start, or list those that are",
	.options =
		(const Option[]){
			{ OPTION_USER },
			{ OPTION_NOW },
			{ "dry-run", NULL, "print the drop-in, and write nothing" },
			{ OPTION_FOLLOW },
			{ OPTION_JSON },
			{},
		},
	.refused = "instances|goal|profile|model",
	.words_max = 1,
	.takes_request = true,
	.run_raw = hand_over,
};

const Command command_unmanage = {
	.name = "unmanage",
	.operands = "UNIT",
	.summary = "remove what manage has written",
	.options = (const Option[]){ { OPTION_USER }, { OPTION_NOW }, {} },
	.words_min = 1,
	.words_max = 1,
	.run_raw = hand_over,
};
