/* numapin-unit: does "numapin manage" and "numapin unmanage", and places managed units. */
#include "client/output/output.h"
#include "containers/unit/verbs.h"
#include "lib/parse.h"

static int refuse_options(char *const *words, Error *error)
{
	for (; *words; words++) {
		const char *option = startswith(*words, "--") ?: "";
		char name[32];

		snprintf(name, sizeof(name), "%.*s", (int)strcspn(option, "="), option);
		if (parse_choice(name, command_manage.refused, '|') >= 0)
			return error_set(error, -EINVAL, "a unit's request has no option %.64s",
					 *words);
	}
	return 0;
}

static int run(Systemd *systemd, int argc, char **argv, Error *error)
{
	const Command *command = streq(argv[0], "manage") ? &command_manage : &command_unmanage;
	_cleanup_(arguments_clear) Arguments arguments = {};
	int r = refuse_options(argv, error);

	if (r >= 0)
		r = arguments_parse(command, argc, argv, &arguments, error);
	if (r != 0)
		return MIN(r, 0);
	systemd->user = arguments_get(&arguments, "user");
	if (command == &command_unmanage)
		return unit_unmanage(systemd, &arguments, error);
	if (arguments.word_count)
		return unit_manage(systemd, &arguments, argv + 1, error);
	if (!request_equal(&arguments.request, &(Request){}) || arguments_get(&arguments, "now"))
		return error_set(error, -EINVAL, "name the unit to manage");
	unit_list(systemd, arguments_get(&arguments, "json"));
	return 0;
}

int main(int argc, char **argv)
{
	_cleanup_(systemd_close) Systemd systemd = {};
	const char *verb = argc > 1 ? argv[1] : "";
	Error error = {};
	int r = 0;

	systemd.user = streq(verb, "place-for-user");
	if (argc == 3 && (systemd.user || streq(verb, "place")))
		unit_place(&systemd, argv[2]);
	else if (streq(verb, "manage") || streq(verb, "unmanage"))
		r = run(&systemd, argc - 1, argv + 1, &error);
	else
		r = error_set(&error, -EINVAL, "this program is for numapin manage");
	if (r >= 0)
		r = flush_output(&error);
	if (r >= 0)
		return EXIT_SUCCESS;
	print_failure(&error, r);
	return r == -EINVAL ? EXIT_USAGE : EXIT_FAILURE;
}
