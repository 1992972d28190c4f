#include "client/calls/client.h"

#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "client/output/output.h"
#include "lib/clock.h"
#include "lib/file.h"
#include "lib/parse.h"
#include "lib/text.h"

#define DEFAULT_TIMEOUT (15 * USEC_PER_SEC)
#define READ_SIZE 16384

void client_close(Client *client)
{
	if (!client->connected)
		return;
	/* A forked copy of the caller may hold the descriptor too. */
	if (client->child > 0)
		(void)shutdown(client->fd, SHUT_RDWR);
	closep(&client->fd);
	closep(&client->received_fd);
	if (client->child > 0)
		(void)TEMP_FAILURE_RETRY(waitpid(client->child, NULL, 0));
	varlink_buffer_clear(&client->input);
	*client = (Client){ client->target, client->topology, client->no_new_state };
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

static int report_timeout(const Client *client, Error *error)
{
	error_format(error, "numapind did not answer within %s", DURATION_TEXT(client->timeout));
	if (client->child)
		kill(client->child, SIGKILL);
	else
		error_hint(error,
			   "see systemctl status numapind, or allow more with NUMAPIN_TIMEOUT");
	return -ETIMEDOUT;
}

static int connect_service(Client *client, const char *path, Error *error)
{
	struct timeval limit = { (time_t)(client->timeout / USEC_PER_SEC),
				 (suseconds_t)(client->timeout % USEC_PER_SEC) };
	struct sockaddr_un address;
	int r = socket_address(path, &address, error);

	if (r < 0)
		return r;
	client->fd = above_standard_streams(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
	if (client->fd < 0)
		return error_set(error, -errno, "cannot make a socket: %m");
	(void)setsockopt(client->fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit));
	if (connect(client->fd, (const struct sockaddr *)&address, sizeof(address)) == 0)
		return 0;
	if (errno == EAGAIN)
		return report_timeout(client, error);
	error_format(error, "no service answers on %s: %m", path);
	error_hint(error, "start numapind there, or unset NUMAPIN_SOCKET");
	closep(&client->fd);
	return -ECONNREFUSED;
}

static int start_child(Client *client, Error *error)
{
	const char *topology = client->topology;
	_cleanup_(freep) char *program = program_path("NUMAPIN_DAEMON", "numapind", SBINDIR);
	char *option = topology ? "--topology" : client->no_new_state ? "--no-new-state" : NULL;
	char *argv[] = { program, "--embedded", option, (char *)topology, NULL };
	posix_spawn_file_actions_t actions;
	_cleanup_(closep) int theirs = -1;
	int pair[2], r;

	if (!program)
		return -ENOMEM;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
		return error_set(error, -errno, "cannot make a socket: %m");
	client->fd = above_standard_streams(pair[0]);
	theirs = above_standard_streams(pair[1]);
	posix_spawn_file_actions_init(&actions);
	r = posix_spawn_file_actions_adddup2(&actions, theirs, STDIN_FILENO);
	if (r == 0)
		r = posix_spawn(&client->child, program, &actions, NULL, argv, environ);
	posix_spawn_file_actions_destroy(&actions);
	if (r == 0)
		return 0;
	client->child = 0;
	return error_set(error, -EIO, "cannot start %s: %s", program, strerror(r));
}

bool service_is_installed(void)
{
	return access(DEFAULT_SOCKET, F_OK) == 0 ||
	       (access("/run/systemd/system", F_OK) == 0 &&
		access("/etc/systemd/system/sockets.target.wants/numapind.socket", F_OK) == 0);
}

/* A cron job has no $XDG_RUNTIME_DIR, and must find the service that a login finds. */
static int connect_user_service(Client *client, Error *error)
{
	const char *folder = getenv_nonempty("XDG_RUNTIME_DIR");
	char path[PATH_MAX];
	struct stat status;

	if (folder)
		snprintf(path, sizeof(path), "%s/" SOCKET_NAME, folder);
	else
		snprintf(path, sizeof(path), "/run/user/%u/" SOCKET_NAME, geteuid());
	/* sudo may have passed on another user's folder. */
	if (stat(path, &status) < 0 || status.st_uid != geteuid())
		return -ECONNREFUSED;
	return connect_service(client, path, error);
}

static int connect_target(Client *client, Error *error)
{
	const char *named = getenv_nonempty("NUMAPIN_SOCKET");
	bool may_embed = client->target == CLIENT_ANY && !named;
	int r;

	if (client->topology || client->target == CLIENT_EMBEDDED ||
	    (may_embed && getenv_nonempty("NUMAPIN_STATE_DIR")))
		return start_child(client, error);
	r = connect_service(client, named ?: DEFAULT_SOCKET, error);
	if (r == -ECONNREFUSED && !named && !service_is_installed())
		r = connect_user_service(client, error);
	if (r != -ECONNREFUSED || !may_embed)
		return r;
	if (service_is_installed())
		warning("the service is installed but down, so other users' jobs are "
			"unknown; see systemctl status numapind.socket");
	if (error)
		*error = (Error){};
	return start_child(client, error);
}

int client_connect(Client *client, Error *error)
{
	const char *timeout = getenv_nonempty("NUMAPIN_TIMEOUT");
	int r;

	if (client->connected)
		return 0;
	client->timeout = DEFAULT_TIMEOUT;
	if (timeout &&
	    (parse_duration(timeout, &client->timeout) < 0 || client->timeout < USEC_PER_MSEC))
		return error_set(error, -EINVAL,
				 "NUMAPIN_TIMEOUT takes a time such as 30s, not \"%.64s\"",
				 timeout);
	client->fd = client->received_fd = -1;
	client->connected = true;
	r = connect_target(client, error);
	if (r < 0)
		client_close(client);
	return r;
}

static int send_call(Client *client, const char *interface, const char *method, json_t *parameters,
		     bool more, Error *error)
{
	_cleanup_(json_decrefp) json_t *message =
		json_pack("{s:s++,s:o*,s:b}", "method", interface, ".", method, "parameters",
			  parameters, "more", more);
	_cleanup_(varlink_buffer_clear) VarlinkBuffer buffer = {};
	int r = client_connect(client, error);

	if (r < 0)
		return r;
	if (!message || varlink_buffer_append_message(&buffer, message) < 0)
		return -ENOMEM;
	for (size_t done = 0; done < buffer.size;) {
		ssize_t sent = TEMP_FAILURE_RETRY(
			send(client->fd, buffer.data + done, buffer.size - done, MSG_NOSIGNAL));

		if (sent < 0 && errno == EAGAIN)
			return report_timeout(client, error);
		/* The other side may have said why it hung up. */
		if (sent < 0)
			break;
		done += sent;
	}
	return 0;
}

/* Returns -ETIMEDOUT without a message. */
static int receive_some(Client *client, Error *error)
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
	struct pollfd wait = { client->fd, POLLIN };
	int ready = poll(&wait, 1, (int)MIN(client->timeout / USEC_PER_MSEC, INT_MAX));
	ssize_t got;

	if (ready <= 0)
		return ready == 0 ? -ETIMEDOUT : errno == EINTR ? 0 : -errno;
	got = TEMP_FAILURE_RETRY(recvmsg(client->fd, &message, MSG_CMSG_CLOEXEC));
	if (got <= 0)
		return error_set(error, -ECONNRESET, "numapind went away before it answered");
	if (CMSG_FIRSTHDR(&message) && control.header.cmsg_type == SCM_RIGHTS &&
	    control.header.cmsg_len == CMSG_LEN(sizeof(int))) {
		int fd;

		memcpy(&fd, CMSG_DATA(&control.header), sizeof(fd));
		closep(&client->received_fd);
		client->received_fd = above_standard_streams(fd);
	}
	return varlink_buffer_append(&client->input, bytes, got);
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
	return json_get_boolean(parameters, "temporary") ? -EUSERS : varlink_error_code(name);
}

/* A child has only this connection, so a signal asks it for a sign of life. */
static int ping_child(Client *client, Error *error)
{
	kill(client->child, VARLINK_PING_SIGNAL);
	return receive_some(client, error);
}

/* Asks on another connection, since the caller's is taken by its call. */
static bool service_is_alive(void)
{
	_cleanup_(client_close) Client other = { CLIENT_SERVICE };

	return send_call(&other, "org.varlink.service", "GetInfo", NULL, false, NULL) >= 0 &&
	       receive_some(&other, NULL) != -ETIMEDOUT;
}

static int receive_replies(Client *client, bool while_alive, ReplyHandler handler, void *userdata,
			   json_t **ret_reply, Error *error)
{
	for (;;) {
		_cleanup_(json_decrefp) json_t *message = NULL;
		int r = varlink_buffer_take(&client->input, false, &message, error);
		json_t *parameters = json_get(message, "parameters");

		print_notice(json_get_string(message, VARLINK_NOTICE));
		if (r == 0) {
			r = receive_some(client, error);
			if (r == -ETIMEDOUT && while_alive && client->child)
				r = ping_child(client, error);
			else if (r == -ETIMEDOUT && while_alive && service_is_alive())
				r = 0;
			if (r == -ETIMEDOUT)
				r = report_timeout(client, error);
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

/* A service from before an upgrade takes no guess, and that must not cost a launch or a plan. */
static int call(Client *client, const char *method, json_t *parameters, bool more,
		ReplyHandler handler, void *userdata, json_t **ret_reply, Error *error)
{
	_cleanup_(json_decrefp) json_t *kept = parameters;

	for (;;) {
		int r = send_call(client, VARLINK_INTERFACE, method, json_incref(kept), more,
				  error);

		if (r >= 0)
			r = receive_replies(client, more, handler, userdata, ret_reply, error);
		if (r != -EOPNOTSUPP || json_object_del(kept, "guess") < 0)
			return r;
		if (error)
			*error = (Error){};
	}
}

int client_call(Client *client, const char *method, json_t *parameters, json_t **ret_reply,
		Error *error)
{
	return call(client, method, parameters, false, NULL, NULL, ret_reply, error);
}

int client_stream(Client *client, const char *method, json_t *parameters, ReplyHandler handler,
		  void *userdata, json_t **ret_reply, Error *error)
{
	return call(client, method, parameters, true, handler, userdata, ret_reply, error);
}

int call_once(const char *method, json_t *parameters, json_t **ret_reply, Error *error)
{
	_cleanup_(client_close) Client client = {};
	int r = client_call(&client, method, parameters, ret_reply, error);

	if (r >= 0)
		print_notes(*ret_reply);
	return r;
}
