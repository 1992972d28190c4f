#include "daemon/api/server.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "daemon/api/connection.h"
#include "daemon/base/log.h"
#include "lib/clock.h"

#define ACCEPT_PAUSE (100 * USEC_PER_MSEC)
/* Work is charged at this many times its duration: who takes more of the time is served last. */
#define FAIR_SHARES 4

const uint64_t latency_bounds[] = { 100, 300, 1000, 10000, 100000, 1000000 };

int server_new(Manager *manager, Server **ret_server)
{
	Server *server = calloc(1, sizeof(*server));

	if (!server)
		return -ENOMEM;
	server->manager = manager;
	*ret_server = server;
	return 0;
}

void server_free(Server *server)
{
	if (!server)
		return;
	for (Connection *connection = LIST_FIRST(&server->connections), *next; connection;
	     connection = next) {
		next = LIST_NEXT(connection, entry);
		connection_free(connection);
	}
	sd_event_source_disable_unref(server->listener);
	sd_event_source_disable_unref(server->pause);
	free(server);
}

bool server_is_admin(const Server *server, const Peer *peer)
{
	gid_t group = server->manager->admin_gid;

	return peer->uid == 0 || peer->uid == geteuid() ||
	       (group != GID_NONE && peer_in_group(peer, group));
}

void server_count_call(Server *server, UserUsage *usage, uint64_t started)
{
	uint64_t elapsed = now_usec() - started;
	size_t bucket = 0;

	while (bucket < LATENCY_BUCKETS && elapsed > latency_bounds[bucket])
		bucket++;
	server->latency_counts[bucket]++;
	server->latency_sum += elapsed;
	usage->served_until = MIN(MAX(usage->served_until, started) + FAIR_SHARES * elapsed,
				  started + USEC_PER_SEC);
}

static UserUsage *usage_open(Server *server, uid_t uid)
{
	UserUsage *usage;

	LIST_FOREACH(usage, &server->users, entry)
		if (usage->uid == uid)
			break;
	if (!usage) {
		usage = calloc(1, sizeof(*usage));
		if (!usage)
			return NULL;
		usage->uid = uid;
		LIST_INSERT_HEAD(&server->users, usage, entry);
	}
	usage->connection_count++;
	return usage;
}

void server_forget_connection(Server *server, UserUsage *usage)
{
	if (--usage->connection_count == 0) {
		LIST_REMOVE(usage, entry);
		free(usage);
	}
	if (server->manager->options.embedded)
		(void)sd_event_exit(server->manager->event, 0);
}

int server_add_connection(Server *server, int fd)
{
	unsigned limit = server->manager->config.max_connections;
	_cleanup_(peer_clear) Peer peer = {};
	_cleanup_(closep) int owned = fd;
	UserUsage *usage;
	Error error = {};
	int r;

	r = peer_read(fd, &peer);
	if (r < 0)
		return r;
	usage = usage_open(server, peer.uid);
	if (!usage)
		return -ENOMEM;
	if (usage->connection_count > limit && !server_is_admin(server, &peer)) {
		r = error_set(&error, -EDQUOT, "a user may hold %u connections at most", limit);
		error_hint(&error, "close some, or have max-connections raised in numapind.conf");
		connection_refuse(fd, r, &error);
		server_forget_connection(server, usage);
		return r;
	}
	return connection_start(server, usage, TAKE_FD(owned), &peer);
}

static int on_pause_over(sd_event_source *source, uint64_t usec, void *userdata)
{
	const Server *server = userdata;

	return sd_event_source_set_enabled(server->listener, SD_EVENT_ON);
}

static int on_connection(sd_event_source *source, int fd, uint32_t events, void *userdata)
{
	int accepted = accept4(fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	Server *server = userdata;

	if (accepted >= 0) {
		(void)server_add_connection(server, accepted);
	} else if (errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == ENOBUFS) {
		/* The connection stays queued, and would wake the loop without end. */
		log_message(LOG_WARNING, "cannot accept a connection: %m");
		server->pause = sd_event_source_disable_unref(server->pause);
		if (sd_event_add_time_relative(server->manager->event, &server->pause,
					       CLOCK_MONOTONIC, ACCEPT_PAUSE, 0, on_pause_over,
					       server) >= 0)
			(void)sd_event_source_set_enabled(source, SD_EVENT_OFF);
	}
	review_priorities(server);
	return 0;
}

int server_listen(Server *server, int fd)
{
	int r;

	(void)fcntl(fd, F_SETFL, O_NONBLOCK);
	r = sd_event_add_io(server->manager->event, &server->listener, fd, EPOLLIN, on_connection,
			    server);
	if (r < 0) {
		close(fd);
		return r;
	}
	return sd_event_source_set_io_fd_own(server->listener, true);
}

static int remove_if_stale(const struct sockaddr_un *address, Error *error)
{
	_cleanup_(closep) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	const char *path = address->sun_path;
	struct stat status;

	if (lstat(path, &status) < 0)
		return 0;
	if (!S_ISSOCK(status.st_mode))
		return error_set(error, -EEXIST, "%s exists and is not a socket", path);
	if (connect(fd, (const struct sockaddr *)address, sizeof(*address)) == 0 ||
	    errno != ECONNREFUSED)
		return error_set(error, -EADDRINUSE, "a service already listens on %s", path);
	(void)unlink(path);
	return 0;
}

int socket_bind(const char *path, Error *error)
{
	_cleanup_(closep) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct sockaddr_un address;
	mode_t mask;
	int r;

	r = socket_address(path, &address, error);
	if (r >= 0)
		r = remove_if_stale(&address, error);
	if (r < 0)
		return r;
	mask = umask(0111);
	r = fd < 0 ? -1 : bind(fd, (const struct sockaddr *)&address, sizeof(address));
	umask(mask);
	if (r < 0 || listen(fd, SOMAXCONN) < 0)
		return error_set(error, -errno, "cannot listen on %s: %m", path);
	return TAKE_FD(fd);
}
