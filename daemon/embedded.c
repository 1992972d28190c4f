/* The wiring of a daemon that serves one client, and exits when that has gone. */
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>

#include "daemon/allocate/reconcile.h"
#include "daemon/plan/bounds.h"
#include "daemon/serve.h"
#include "lib/file.h"
#include "lib/varlink.h"

/* Not $XDG_RUNTIME_DIR: a login, a cron job and a batch job must all find the same leases. */
static int find_own_leases(char **ret_path)
{
	struct stat status;
	char path[64];
	bool usable;

	snprintf(path, sizeof(path), "/dev/shm/numapin-%u", geteuid());
	usable = lstat(path, &status) == 0 ? status.st_uid == geteuid() && S_ISDIR(status.st_mode)
					   : access("/dev/shm", W_OK) == 0;
	return path_join(usable ? "/dev/shm" : "/tmp", strrchr(path, '/'), ret_path);
}

static int find_paths(const DaemonOptions *options, StatePaths *paths)
{
	const char *named = options->state_directory ?: getenv_nonempty("NUMAPIN_STATE_DIR");
	int r;

	r = named ? path_join(named, "", &paths->store) : user_state_directory(&paths->store);
	if (r < 0 && r != -ENOENT)
		return r;
	/* A simulated machine's leases must never meet the host's. */
	if (options->topology && !options->state_directory)
		return 0;
	r = named ? path_join(named, "/leases", &paths->leases) : find_own_leases(&paths->leases);
	if (r >= 0 && options->no_new_state && access(paths->leases, F_OK) < 0)
		free(TAKE_PTR(paths->leases));
	return r;
}

static int on_ping(sd_event_source *source, const struct signalfd_siginfo *info, void *server)
{
	send_keepalive(server);
	return 0;
}

static int handle_signals(Manager *manager)
{
	static const int signals[] = { SIGTERM, SIGINT, SIGHUP };
	int r = manager_handle_signal(manager, VARLINK_PING_SIGNAL, on_ping, &manager->server);
	struct sigaction inherited;

	/* Under nohup, the daemon has to outlast a hang-up as its client does. */
	ARRAY_FOREACH(number, signals, ELEMENTSOF(signals))
		if (r >= 0 && sigaction(*number, NULL, &inherited) == 0 &&
		    inherited.sa_handler != SIG_IGN)
			r = manager_handle_signal(manager, *number, NULL, NULL);
	return r;
}

/*
 * Sends the error for the client to print, and waits for the client to hang up. Closing the socket
 * with an unread call in it would reset the connection.
 */
static int refuse(int fd, const DaemonOptions *options, int code, Error *error)
{
	if (!error->message[0])
		error_format(error, "cannot start numapind: %s", strerror(-code));
	connection_refuse(fd, options->topology && code == -EINVAL ? code : -EIO, error);
	(void)poll(&(struct pollfd){ fd, POLLRDHUP }, 1, -1);
	return 0;
}

/* Nobody else gives a shrunk job its cores back, or moves a background job out of the way. */
static void reconcile(Manager *manager)
{
	_cleanup_(lease_table_endp) LeaseTable *transaction = NULL;
	const Leases *last_read = lease_table_leases(manager->table);
	bool has_work = !last_read->items;

	LEASES_FOREACH(lease, last_read)
		has_work |= lease_lacks_cores(lease) || lease_has_workers(lease);
	if (has_work && !manager->topology->simulated &&
	    lease_table_begin(manager->table, &transaction, NULL) >= 0)
		allocator_reconcile_once(&manager->allocator);
}

int serve_embedded(const DaemonOptions *options, Error *error)
{
	_cleanup_(closep) int fd = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	_cleanup_(state_paths_clear) StatePaths paths = {};
	_cleanup_(manager_clear) Manager manager = {};
	int r;

	if (sd_is_socket_unix(fd, SOCK_STREAM, 0, NULL, 0) <= 0)
		return error_set(error, -ENOTSOCK, "--embedded needs a socket on standard input");
	/* No probe may inherit the client's socket. */
	if (!freopen("/dev/null", "r", stdin))
		close(STDIN_FILENO);
	r = find_paths(options, &paths);
	if (r >= 0)
		r = manager_init(&manager, options, &paths, error);
	if (r < 0)
		return refuse(fd, options, r, error);
	if (paths.leases)
		lease_table_share_folder(manager.table, paths.leases);
	manager.api.embedded = manager.server.ends_with_client = true;
	manager.api.forgets_records = !paths.store;
	r = handle_signals(&manager);
	if (r >= 0)
		r = server_add_connection(&manager.server, TAKE_FD(fd));
	if (r >= 0)
		r = sd_event_loop(manager.event);
	reconcile(&manager);
	return r;
}
