#include <fcntl.h>
#include <getopt.h>
#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>

#include "daemon/api/connection.h"
#include "daemon/base/log.h"
#include "daemon/paths.h"
#include "daemon/probe/prober.h"

#define EXIT_USAGE 2

typedef struct Options {
	ManagerOptions manager;
	const char *socket, *state_directory;
	bool check_config, no_new_state;
} Options;

static const char usage[] =
	"Usage: numapind [OPTION...]\n"
	"Keeps the ledger of which job has which cores, and answers numapin.\n\n"
	"  --socket PATH          listen there, not on " DEFAULT_SOCKET "\n"
	"  --state-dir DIR        keep records and leases there\n"
	"  --config FILE          read these settings\n"
	"  --topology T           simulate a machine: an hwloc XML file or synthetic string\n"
	"  --no-background-probe  probe only when a client asks\n"
	"  --check-config         print the effective settings, and exit\n"
	"  --embedded             serve the one client on standard input (numapin does this)\n"
	"  --no-new-state         create no folder for leases (numapin doctor does this)\n"
	"  --help, --version\n";

/* Returns an exit status, or -1 to go on. */
static int parse_options(int argc, char **argv, Options *options)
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
			options->manager.config_path = optarg;
			break;
		case 't':
			options->manager.topology = optarg;
			break;
		case 'n':
			options->manager.no_background_probe = true;
			break;
		case 'k':
			options->check_config = true;
			break;
		case 'e':
			options->manager.embedded = true;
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

static int check_config(const Options *options, Error *error)
{
	_cleanup_(config_clear) Config config = {};
	int r = config_load(options->manager.config_path, &config, error);
	gid_t group;

	if (r >= 0)
		r = find_admin_group(config.admin_group, &group, error);
	if (r >= 0)
		config_print(&config, stdout);
	return r;
}

static int on_signal(sd_event_source *source, const struct signalfd_siginfo *info, void *userdata)
{
	Manager *manager = userdata;
	Error error = {};
	int r;

	if (info->ssi_signo == VARLINK_PING_SIGNAL) {
		if (manager->options.embedded)
			send_keepalive(manager->server);
		return 0;
	}
	if (info->ssi_signo != SIGHUP || manager->options.embedded)
		return sd_event_exit(manager->event, 0);
	(void)sd_notify(false, "RELOADING=1");
	r = manager_reload(manager, &error);
	if (r < 0)
		log_message(LOG_ERR, "%s; the old settings stay", error_message(&error, r));
	else
		log_message(LOG_INFO, "reloaded the settings");
	(void)sd_notify(false, "READY=1");
	return 0;
}

static int handle_signals(Manager *manager)
{
	static const int signals[] = { SIGTERM, SIGINT, SIGHUP, VARLINK_PING_SIGNAL };
	sigset_t set;
	int r = 0;

	ARRAY_FOREACH(number, signals, ELEMENTSOF(signals)) {
		struct sigaction inherited;

		/* Under nohup, an embedded daemon has to outlast a hang-up as its client does. */
		if (manager->options.embedded && *number != VARLINK_PING_SIGNAL &&
		    sigaction(*number, NULL, &inherited) == 0 && inherited.sa_handler == SIG_IGN)
			continue;
		sigemptyset(&set);
		sigaddset(&set, *number);
		sigprocmask(SIG_BLOCK, &set, NULL);
		if (r >= 0)
			r = sd_event_add_signal(manager->event, NULL, *number, on_signal, manager);
	}
	return r;
}

static int serve_embedded(const Options *options, Error *error)
{
	_cleanup_(closep) int fd = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	_cleanup_(manager_freep) Manager *manager = NULL;
	int r;

	if (sd_is_socket_unix(fd, SOCK_STREAM, 0, NULL, 0) <= 0)
		return error_set(error, -ENOTSOCK, "--embedded needs a socket on standard input");
	/* No probe may inherit the client's socket. */
	if (!freopen("/dev/null", "r", stdin))
		close(STDIN_FILENO);
	r = manager_new(&options->manager, &manager, error);
	if (r < 0) {
		struct pollfd wait = { fd, POLLRDHUP };

		/* The client words it. Closing on its unread call would reset the connection. */
		if (!error->message[0])
			error_format(error, "cannot start numapind: %s", strerror(-r));
		connection_refuse(fd, options->manager.topology && r == -EINVAL ? r : -EIO, error);
		(void)poll(&wait, 1, -1);
		return 0;
	}
	r = handle_signals(manager);
	if (r >= 0)
		r = server_add_connection(manager->server, TAKE_FD(fd));
	return r < 0 ? r : sd_event_loop(manager->event);
}

static int serve(const Options *options, Error *error)
{
	_cleanup_(manager_freep) Manager *manager = NULL;
	const char *path = options->socket ?: DEFAULT_SOCKET;
	bool activated = !options->socket && sd_listen_fds(true) > 0;
	_cleanup_(closep) int fd = -1;
	struct rlimit files;
	int r;

	/* Each lease and each connection takes a descriptor. */
	if (getrlimit(RLIMIT_NOFILE, &files) == 0)
		(void)setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
	if (!options->socket && !activated)
		(void)mkdir("/run/numapin", 0755);
	fd = activated ? SD_LISTEN_FDS_START : socket_bind(path, error);
	if (fd < 0)
		return fd;
	if ((r = manager_new(&options->manager, &manager, error)) >= 0 &&
	    (r = handle_signals(manager)) >= 0 &&
	    (r = server_listen(manager->server, TAKE_FD(fd))) >= 0) {
		(void)sd_event_set_watchdog(manager->event, true);
		(void)sd_notify(false, "READY=1");
		log_message(LOG_INFO, "ready on %s, for %u cores", path,
			    manager->topology->core_count);
		if (store_problem(manager->store))
			log_message(LOG_WARNING, "%s", store_problem(manager->store));
		prober_refresh(manager->prober);
		r = sd_event_loop(manager->event);
		(void)sd_notify(false, "STOPPING=1");
	}
	if (!activated)
		(void)unlink(path);
	return r;
}

int main(int argc, char **argv)
{
	_cleanup_(state_paths_clear) StatePaths paths = {};
	Options options = {};
	Error error = {};
	int r;

	r = parse_options(argc, argv, &options);
	if (r >= 0)
		return r;
	log_setup(options.manager.embedded);
	(void)signal(SIGPIPE, SIG_IGN);
	(void)signal(SIGCHLD, SIG_DFL);
	r = state_paths_find(options.state_directory, options.manager.embedded, &paths);
	options.manager.store_directory = paths.store;
	/* A simulated machine's leases must never meet the host's. */
	if (!options.manager.topology || options.state_directory)
		options.manager.lease_directory = paths.leases;
	if (options.no_new_state && paths.leases && access(paths.leases, F_OK) < 0)
		options.manager.lease_directory = NULL;
	if (r >= 0)
		r = options.check_config       ? check_config(&options, &error)
		    : options.manager.embedded ? serve_embedded(&options, &error)
					       : serve(&options, &error);
	if (r >= 0)
		return EXIT_SUCCESS;
	log_last_words(&error, r);
	return EXIT_FAILURE;
}
