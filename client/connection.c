#include "client/connection.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "client/output.h"
#include "lib/clock.h"
#include "lib/file.h"
#include "lib/parse.h"
#include "lib/text.h"

#define DEFAULT_TIMEOUT (15 * USEC_PER_SEC)
#define READ_SIZE 16384

struct Connection {
	int fd, received_fd;
	pid_t child;      /* 0 with the service */
	const char *path; /* of the service's socket */
	bool only_looks;
	uint64_t timeout;
	VarlinkBuffer input;
};

static const char *variable(const char *name)
{
	const char *value = getenv(name);

	return value && value[0] ? value : NULL;
}

static int connection_new(Connection **ret_connection, Error *error)
{
	const char *text = variable("NUMAPIN_TIMEOUT");
	uint64_t timeout = DEFAULT_TIMEOUT;
	Connection *connection;

	if (text && (parse_duration(text, &timeout) < 0 || timeout < USEC_PER_MSEC))
		return error_set(error, -EINVAL,
				 "NUMAPIN_TIMEOUT takes a time such as 30s, not \"%.64s\"", text);
	connection = malloc(sizeof(*connection));
	if (!connection)
		return -ENOMEM;
	*connection = (Connection){ .fd = -1, .received_fd = -1, .timeout = timeout };
	*ret_connection = connection;
	return 0;
}

void connection_free(Connection *connection)
{
	if (!connection)
		return;
	/* A forked copy of the caller may hold the descriptor too. */
	if (connection->child > 0)
		(void)shutdown(connection->fd, SHUT_RDWR);
	closep(&connection->fd);
	closep(&connection->received_fd);
	if (connection->child > 0)
		(void)TEMP_FAILURE_RETRY(waitpid(connection->child, NULL, 0));
	varlink_buffer_clear(&connection->input);
	free(connection);
}

/* Keeps a descriptor from standing in for a standard stream that the caller has closed. */
static int above_standard_streams(int fd)
{
	int moved;

	if (fd < 0 || fd > STDERR_FILENO)
		return fd;
	moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	close(fd);
	return moved;
}

static int hung(const Connection *connection, Error *error)
{
	error_format(error, "numapind did not answer within %s",
		     DURATION_TEXT(connection->timeout));
	if (connection->child)
		kill(connection->child, SIGKILL);
	else
		error_hint(error,
			   "see systemctl status numapind, or allow more with NUMAPIN_TIMEOUT");
	return -ETIMEDOUT;
}

static int connect_service(Connection *connection, const char *path, Error *error)
{
	struct timeval limit = { (time_t)(connection->timeout / USEC_PER_SEC),
				 (suseconds_t)(connection->timeout % USEC_PER_SEC) };
	struct sockaddr_un address;
	int r = socket_address(path, &address, error);

	if (r < 0)
		return r;
	connection->path = path;
	connection->fd = above_standard_streams(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
	if (connection->fd < 0)
		return error_set(error, -errno, "cannot make a socket: %m");
	(void)setsockopt(connection->fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit));
	if (connect(connection->fd, (const struct sockaddr *)&address, sizeof(address)) == 0)
		return 0;
	if (errno == EAGAIN)
		return hung(connection, error);
	error_format(error, "no service answers on %s: %m", path);
	error_hint(error, "start numapind there, or unset NUMAPIN_SOCKET");
	closep(&connection->fd);
	return -ECONNREFUSED;
}

static int start_child(Connection *connection, const char *topology, Error *error)
{
	_cleanup_(freep) char *program = program_path("NUMAPIN_DAEMON", "numapind", SBINDIR);
	char *option = topology ? "--topology" : connection->only_looks ? "--no-new-state" : NULL;
	char *argv[] = { program, "--embedded", option, (char *)topology, NULL };
	posix_spawn_file_actions_t actions;
	_cleanup_(closep) int theirs = -1;
	int pair[2], r;

	if (!program)
		return -ENOMEM;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
		return error_set(error, -errno, "cannot make a socket: %m");
	connection->fd = above_standard_streams(pair[0]);
	theirs = above_standard_streams(pair[1]);
	posix_spawn_file_actions_init(&actions);
	r = posix_spawn_file_actions_adddup2(&actions, theirs, STDIN_FILENO);
	if (r == 0)
		r = posix_spawn(&connection->child, program, &actions, NULL, argv, environ);
	posix_spawn_file_actions_destroy(&actions);
	if (r == 0)
		return 0;
	connection->child = 0;
	return error_set(error, -EIO, "cannot start %s: %s", program, strerror(r));
}

bool service_is_installed(void)
{
	return access(DEFAULT_SOCKET, F_OK) == 0 ||
	       (access("/run/systemd/system", F_OK) == 0 &&
		access("/etc/systemd/system/sockets.target.wants/numapind.socket", F_OK) == 0);
}

static int open_to(const char *topology, bool embedded, bool only_looks,
		   Connection **ret_connection, Error *error)
{
	_cleanup_(connection_freep) Connection *connection = NULL;
	const char *named = variable("NUMAPIN_SOCKET");
	int r;

	r = connection_new(&connection, error);
	if (r < 0)
		return r;
	connection->only_looks = only_looks;
	if (embedded || (!named && variable("NUMAPIN_STATE_DIR")))
		r = start_child(connection, topology, error);
	else
		r = connect_service(connection, named ?: DEFAULT_SOCKET, error);
	if (r == -ECONNREFUSED && !named) {
		if (service_is_installed())
			warning("the service is installed but down, so other users' jobs are "
				"unknown; see systemctl status numapind.socket");
		*error = (Error){};
		r = start_child(connection, NULL, error);
	}
	if (r < 0)
		return r;
	*ret_connection = TAKE_PTR(connection);
	return 0;
}

int connection_open(const char *topology, Connection **ret_connection, Error *error)
{
	return open_to(topology, topology != NULL, false, ret_connection, error);
}

int connection_open_to_look(Connection **ret_connection, Error *error)
{
	return open_to(NULL, false, true, ret_connection, error);
}

int connection_open_embedded(Connection **ret_connection, Error *error)
{
	return open_to(NULL, true, false, ret_connection, error);
}

int connection_open_service(Connection **ret_connection, Error *error)
{
	_cleanup_(connection_freep) Connection *connection = NULL;
	int r = connection_new(&connection, error);

	if (r >= 0)
		r = connect_service(connection, variable("NUMAPIN_SOCKET") ?: DEFAULT_SOCKET,
				    error);
	if (r >= 0)
		*ret_connection = TAKE_PTR(connection);
	return r;
}

bool connection_is_embedded(const Connection *connection)
{
	return connection->child > 0;
}

int connection_take_fd(Connection *connection)
{
	return TAKE_FD(connection->received_fd);
}

static int send_call(Connection *connection, const char *interface, const char *method,
		     json_t *parameters, bool more, Error *error)
{
	_cleanup_(json_decrefp) json_t *message =
		json_pack("{s:s++,s:o*,s:b}", "method", interface, ".", method, "parameters",
			  parameters, "more", more);
	_cleanup_(varlink_buffer_clear) VarlinkBuffer buffer = {};

	if (!message || varlink_buffer_append_message(&buffer, message) < 0)
		return -ENOMEM;
	for (size_t done = 0; done < buffer.size;) {
		ssize_t sent = TEMP_FAILURE_RETRY(
			send(connection->fd, buffer.data + done, buffer.size - done, MSG_NOSIGNAL));

		if (sent < 0 && errno == EAGAIN)
			return hung(connection, error);
		/* The other side may have said why it hung up. */
		if (sent < 0)
			break;
		done += sent;
	}
	return 0;
}

/* Returns -ETIMEDOUT without a message. */
static int receive_some(Connection *connection, Error *error)
{
	union {
		struct cmsghdr header;
		char space[CMSG_SPACE(sizeof(int))];
	} control;
	char bytes[READ_SIZE];
	struct iovec data = { bytes, sizeof(bytes) };
	struct msghdr message = { .msg_iov = &data,
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = sizeof(control) };
	struct pollfd wait = { connection->fd, POLLIN };
	int ready = poll(&wait, 1, (int)MIN(connection->timeout / USEC_PER_MSEC, INT_MAX));
	ssize_t got;

	if (ready <= 0)
		return ready == 0 ? -ETIMEDOUT : errno == EINTR ? 0 : -errno;
	got = TEMP_FAILURE_RETRY(recvmsg(connection->fd, &message, MSG_CMSG_CLOEXEC));
	if (got <= 0)
		return error_set(error, -ECONNRESET, "numapind went away before it answered");
	if (CMSG_FIRSTHDR(&message) && control.header.cmsg_type == SCM_RIGHTS &&
	    control.header.cmsg_len == CMSG_LEN(sizeof(int))) {
		int fd;

		memcpy(&fd, CMSG_DATA(&control.header), sizeof(fd));
		closep(&connection->received_fd);
		connection->received_fd = above_standard_streams(fd);
	}
	return varlink_buffer_append(&connection->input, bytes, got);
}

static int reply_error(const json_t *message, Error *error)
{
	const char *name = json_get_string(message, "error");
	const json_t *parameters = json_get(message, "parameters");

	if (startswith(name, "org.varlink.service.")) {
		error_format(error, "the service does not know \"%s%s\"",
			     json_get_string(parameters, "method"),
			     json_get_string(parameters, "parameter"));
		error_hint(error, "it may be older than this client: restart numapind");
		return -EOPNOTSUPP;
	}
	error_format(error, "%s", json_get_string(parameters, "message"));
	error_hint(error, "%s", json_get_string(parameters, "hint"));
	return varlink_error_code(name);
}

/* A child has no other connection, so it is asked with a signal, and answers on this one. */
static int hear_from_child(Connection *connection, Error *error)
{
	kill(connection->child, VARLINK_PING_SIGNAL);
	return receive_some(connection, error);
}

/* Asks on another connection, since this one is taken by the call. */
static bool service_is_alive(const Connection *connection)
{
	Connection other = { .fd = -1, .received_fd = -1, .timeout = connection->timeout };
	bool alive = connect_service(&other, connection->path, NULL) >= 0 &&
		     send_call(&other, "org.varlink.service", "GetInfo", NULL, false, NULL) >= 0 &&
		     receive_some(&other, NULL) != -ETIMEDOUT;

	closep(&other.fd);
	varlink_buffer_clear(&other.input);
	return alive;
}

static int receive_replies(Connection *connection, bool patient, ReplyHandler handler,
			   void *userdata, json_t **ret_reply, Error *error)
{
	for (;;) {
		_cleanup_(json_decrefp) json_t *message = NULL;
		int r = varlink_buffer_take(&connection->input, false, &message, error);
		json_t *parameters = json_get(message, "parameters");

		if (r == 0) {
			r = receive_some(connection, error);
			if (r == -ETIMEDOUT && patient && connection->child)
				r = hear_from_child(connection, error);
			else if (r == -ETIMEDOUT && patient && service_is_alive(connection))
				r = 0;
			if (r == -ETIMEDOUT)
				r = hung(connection, error);
		} else if (r > 0 && json_get(message, "error")) {
			r = reply_error(message, error);
		} else if (r > 0 && !json_get_boolean(message, "continues")) {
			if (ret_reply)
				*ret_reply = parameters ? json_incref(parameters) : json_object();
			return 0;
		} else if (r > 0 && handler) {
			r = handler(parameters, userdata);
		}
		if (r < 0)
			return r;
	}
}

int connection_call(Connection *connection, const char *method, json_t *parameters,
		    json_t **ret_reply, Error *error)
{
	int r = send_call(connection, VARLINK_INTERFACE, method, parameters, false, error);

	return r < 0 ? r : receive_replies(connection, false, NULL, NULL, ret_reply, error);
}

int connection_stream(Connection *connection, const char *method, json_t *parameters,
		      ReplyHandler handler, void *userdata, json_t **ret_reply, Error *error)
{
	int r = send_call(connection, VARLINK_INTERFACE, method, parameters, true, error);

	return r < 0 ? r : receive_replies(connection, true, handler, userdata, ret_reply, error);
}

int call_once(const char *method, json_t *parameters, json_t **ret_reply, Error *error)
{
	_cleanup_(connection_freep) Connection *connection = NULL;
	int r = connection_open(NULL, &connection, error);

	if (r < 0) {
		json_decref(parameters);
		return r;
	}
	return connection_call(connection, method, parameters, ret_reply, error);
}
