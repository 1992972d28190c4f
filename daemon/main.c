#include <getopt.h>

#include "daemon/base/log.h"
#include "daemon/serve.h"
#include "lib/varlink.h"

#define EXIT_USAGE 2

typedef int (*Mode)(const DaemonOptions *options, Error *error);

static const char usage[] =
	"Usage: numapind [OPTION...]\n"
	"Keeps track of which job has which cores, and answers numapin.\n\n"
	"  --socket PATH          listen there, not on " DEFAULT_SOCKET "\n"
	"  --state-dir DIR        keep records and leases there\n"
	"  --config FILE          read these settings\n"
	"  --topology T           simulate a machine: an hwloc XML file or synthetic string\n"
	"  --no-background-probe  probe only when a client asks\n"
	"  --check-config         print the effective settings, and exit\n"
	"  --embedded             serve the one client on standard input (numapin does this)\n"
	"  --no-new-state         create no folder for leases (numapin doctor does this)\n"
	"  --help, --version\n";

static int check_config(const DaemonOptions *options, Error *error)
{
	_cleanup_(config_clear) Config config = {};
	int r = config_load(options->config_path, &config, error);

	if (r >= 0)
		r = config_resolve_admin_group(&config, error);
	if (r >= 0)
		config_print(&config, stdout);
	return r;
}

/* Returns an exit status, or -1 to go on. */
static int parse_options(int argc, char **argv, DaemonOptions *options, Mode *mode)
{
	static const struct option table[] = {
		{ "socket", required_argument, NULL, 's' },
		{ "state-dir", required_argument, NULL, 'd' },
		{ "config", required_argument, NULL, 'c' },
		{ "topology", required_argument, NULL, 't' },
		{ "no-background-probe", no_argument, NULL, 'n' },
		{ "check-config", no_argument, NULL, 'k' },
		{ "embedded", no_argument, NULL, 'e' },
		{ "no-new-state", no_argument, NULL, 'o' },
		{ "help", no_argument, NULL, 'h' },
		{ "version", no_argument, NULL, 'v' },
		{},
	};

	for (int option; (option = getopt_long(argc, argv, "h", table, NULL)) >= 0;)
		switch (option) {
		case 's':
			options->socket = optarg;
			break;
		case 'd':
			options->state_directory = optarg;
			break;
		case 'c':
			options->config_path = optarg;
			break;
		case 't':
			options->topology = optarg;
			break;
		case 'n':
			options->no_background_probe = true;
			break;
		case 'k':
			*mode = check_config;
			break;
		case 'e':
			*mode = *mode == serve ? serve_embedded : *mode;
			break;
		case 'o':
			options->no_new_state = true;
			break;
		case 'h':
		case 'v':
			fputs(option == 'h' ? usage : "numapind " PACKAGE_VERSION "\n", stdout);
			return EXIT_SUCCESS;
		default:
			return EXIT_USAGE;
		}
	if (optind == argc)
		return -1;
	log_message(LOG_ERR, "did not expect \"%s\"; see numapind --help", argv[optind]);
	return EXIT_USAGE;
}

int main(int argc, char **argv)
{
	DaemonOptions options = {};
	Mode mode = serve;
	Error error = {};
	int r;

	r = parse_options(argc, argv, &options, &mode);
	if (r >= 0)
		return r;
	log_setup(mode == serve_embedded);
	(void)signal(SIGPIPE, SIG_IGN);
	(void)signal(SIGCHLD, SIG_DFL);
	r = mode(&options, &error);
	if (r >= 0)
		return EXIT_SUCCESS;
	log_last_words(&error, r);
	return EXIT_FAILURE;
}
