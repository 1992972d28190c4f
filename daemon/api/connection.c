#include "daemon/api/connection.h"

#include <malloc.h>
#include <sys/socket.h>

#include "daemon/api/interface.h"
#include "lib/clock.h"
#include "lib/varlink.h"

#define READ_SIZE 65536
/* What a stream's reader may leave unread. */
#define BACKLOG_MAX (1U << 20)
/* What all of one user's connections may make the service hold. */
#define USER_BUFFERED_MAX (16U << 20)
/* A call that is not yet answered is held parsed, which takes many times its text. */
#define HELD_CALL_WEIGHT 16
#define LARGE_CALL (256U << 10)
#define REVIEW_INTERVAL (100 * USEC_PER_MSEC)

typedef struct Connection {
	Call call; /* first, so that a call leads back to its connection */
	LIST_ENTRY(Connection) entry;
	Server *server;
	UserUsage *usage;
	Peer peer;
	int fd;
	sd_event_source *source;
	VarlinkBuffer input, output;
	StagedRecords staged;
	size_t accounted, call_size;
	int fd_to_pass; /* goes with the next bytes */
	bool in_call, oneway;
	bool bulky;   /* has had a large call or reply */
	bool closing; /* once the output is sent */
} Connection;

static json_t *error_to_message(int code, const Error *error)
{
	return json_pack("{s:s,s:{s:o,s:o*,s:o*}}", "error", varlink_error_name(code), "parameters",
			 "message", json_text(error_message(error, code)), "hint",
			 error->hint[0] ? json_text(error->hint) : NULL, "temporary",
			 code == -EUSERS ? json_true() : NULL);
}

void connection_refuse(int fd, int code, const Error *error)
{
	_cleanup_(json_decrefp) json_t *message = error_to_message(code, error);
	_cleanup_(varlink_buffer_clear) VarlinkBuffer buffer = {};

	if (varlink_buffer_append_message(&buffer, message) >= 0)
		(void)send(fd, buffer.data, buffer.size, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void flush(Connection *connection)
{
	union {
		struct cmsghdr header;
		char space[CMSG_SPACE(sizeof(int))];
	} control = { .header = { CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS } };
	struct iovec data = { connection->output.data, connection->output.size };
	struct msghdr message = { .msg_iov = &data, .msg_iovlen = 1 };
	ssize_t sent;

	if (connection->output.size == 0)
		return;
	if (connection->fd_to_pass >= 0) {
		memcpy(CMSG_DATA(&control.header), &connection->fd_to_pass, sizeof(int));
		message.msg_control = &control;
		message.msg_controllen = sizeof(control);
	}
	sent = sendmsg(connection->fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
	if (sent < 0 && errno == ETOOMANYREFS) {
		/* Clients that never read can fill the kernel's room for descriptors in flight. */
		closep(&connection->fd_to_pass);
	} else if (sent >= 0) {
		closep(&connection->fd_to_pass);
		varlink_buffer_drop(&connection->output, sent);
	} else if (errno != EAGAIN && errno != EINTR) {
		varlink_buffer_clear(&connection->output);
		connection->closing = true;
	}
}

static int64_t priority_of(const UserUsage *usage)
{
	return SD_EVENT_PRIORITY_NORMAL + usage_is_heavy(usage);
}

/* A socket is nearly always writable, so EPOLLOUT also serves to come back after the others. */
static void rearm(Connection *connection)
{
	size_t buffered = connection->input.capacity + connection->output.capacity +
			  connection->staged.entries * sizeof(Record) +
			  (connection->in_call ? HELD_CALL_WEIGHT * connection->call_size : 0);
	uint32_t events = connection->in_call ? 0 : EPOLLIN;

	connection->usage->buffered += buffered - connection->accounted;
	connection->accounted = buffered;
	if (connection->output.size || connection->closing ||
	    (!connection->in_call && varlink_buffer_has_message(&connection->input)))
		events = EPOLLOUT;
	(void)sd_event_source_set_io_events(connection->source, events);
	(void)sd_event_source_set_priority(connection->source, priority_of(connection->usage));
}

void review_priorities(Server *server)
{
	uint64_t now = now_usec();
	Connection *connection;

	if (now < server->reviewed_at + REVIEW_INTERVAL)
		return;
	server->reviewed_at = now;
	LIST_FOREACH(connection, &server->connections, entry)
		(void)sd_event_source_set_priority(connection->source,
						   priority_of(connection->usage));
}

void send_keepalive(Server *server)
{
	Connection *connection;

	LIST_FOREACH(connection, &server->connections, entry)
		if (connection->in_call && varlink_buffer_append(&connection->output, " ", 1) >= 0)
			rearm(connection);
}

static void add_remarks(Connection *connection, json_t *message)
{
	const Api *api = connection->server->api;

	if (connection->staged.taken)
		interface_note_unknown(connection->staged.unknown,
				       json_get(json_get(message, "parameters"), "notes"));
	/* No later command can tell of it, and this one may fail, or print no notes. */
	if (api->embedded)
		json_set_text(message, VARLINK_NOTICE, store_notice(api->store));
}

/* `arrays` may be NULL. */
static void send_with_arrays(Connection *connection, json_t *message, LongReply *arrays, bool last)
{
	bool ends_staged = connection->staged.taken ||
			   (connection->staged.entries && json_get(message, "error"));

	add_remarks(connection, message);
	if (!connection->oneway &&
	    (!message ||
	     (arrays ? long_reply_finish(arrays, message, &connection->output)
		     : varlink_buffer_append_message(&connection->output, message)) < 0))
		connection->closing = true;
	json_decref(message);
	if (last) {
		if (ends_staged)
			staged_records_clear(&connection->staged);
		json_decref(connection->call.parameters);
		connection->call = (Call){};
		connection->in_call = connection->oneway = false;
	}
	flush(connection);
	rearm(connection);
}

static void send_message(Connection *connection, json_t *message, bool last)
{
	send_with_arrays(connection, message, NULL, last);
}

int call_reply(Call *call, json_t *parameters)
{
	send_message((Connection *)call,
		     json_pack("{s:o}", "parameters", parameters ?: json_object()), true);
	return 0;
}

int call_reply_with_fd(Call *call, json_t *parameters, int fd)
{
	Connection *connection = (Connection *)call;

	closep(&connection->fd_to_pass);
	connection->fd_to_pass = fd;
	if (connection->oneway)
		closep(&connection->fd_to_pass);
	return call_reply(call, parameters);
}

int call_fail(Call *call, int code, const Error *error)
{
	Connection *connection = (Connection *)call;

	connection->closing |= code == -ENOBUFS;
	send_message(connection, error_to_message(code, error), true);
	return 0;
}

int call_fail_standard(Call *call, const char *name, const char *field, const char *value)
{
	send_message((Connection *)call,
		     json_pack("{s:s+,s:{s:o}}", "error", "org.varlink.service.", name,
			       "parameters", field, json_text(value)),
		     true);
	return 0;
}

static bool usage_is_full(const Connection *connection)
{
	return connection->usage->buffered > USER_BUFFERED_MAX && !connection->peer.admin;
}

static int refuse_for_usage(Error *error)
{
	return error_set(error, -EDQUOT,
			 "one user's calls and unread replies may take %u MiB at most",
			 USER_BUFFERED_MAX >> 20);
}

int call_reply_long(Call *call, json_t *parameters, LongReply *arrays)
{
	Connection *connection = (Connection *)call;
	Error error = {};

	if (usage_is_full(connection)) {
		json_decref(parameters);
		return call_fail(call, refuse_for_usage(&error), &error);
	}
	connection->bulky |= arrays->text.size > LARGE_CALL;
	send_with_arrays(connection, json_pack("{s:o}", "parameters", parameters), arrays, true);
	return 0;
}

int call_notify(Call *call, json_t *parameters)
{
	Connection *connection = (Connection *)call;

	if (!call->more || connection->output.size > BACKLOG_MAX ||
	    (connection->output.size && usage_is_full(connection))) {
		json_decref(parameters);
		return call->more ? -ENOBUFS : 0;
	}
	send_message(connection, json_pack("{s:o,s:b}", "parameters", parameters, "continues", 1),
		     false);
	return 0;
}

int call_require_admin(const Call *call, const char *action, Error *error)
{
	if (call->peer->admin)
		return 0;
	error_format(error, "only root and the service's admin-group may %s", action);
	error_hint(error, "use sudo, or set NUMAPIN_STATE_DIR to work on a state of your own");
	return -EPERM;
}

static void dispatch(Connection *connection, const json_t *message)
{
	json_t *parameters = json_get(message, "parameters");
	Error error = {};
	int r;

	connection->peer.admin = peer_is_admin(&connection->peer, connection->server->api->config);
	connection->in_call = true;
	connection->oneway = json_get_boolean(message, "oneway");
	connection->call = (Call){
		.api = connection->server->api,
		.peer = &connection->peer,
		.parameters = parameters ? json_incref(parameters) : json_object(),
		.more = json_get_boolean(message, "more"),
		.staged = &connection->staged,
	};
	r = connection->server->dispatch(json_get_string(message, "method"), &connection->call,
					 &error);
	if (r < 0 && connection->in_call)
		call_fail(&connection->call, r, &error);
}

static void give_up(Connection *connection, int code, const Error *error)
{
	varlink_buffer_clear(&connection->input);
	connection->closing = true;
	send_message(connection, error_to_message(code, error), true);
}

static void receive(Connection *connection)
{
	char bytes[READ_SIZE];
	ssize_t got = recv(connection->fd, bytes, sizeof(bytes), MSG_DONTWAIT);

	if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR) ||
	    (got > 0 && varlink_buffer_append(&connection->input, bytes, got) < 0))
		connection->closing = true;
}

static void serve_one(Connection *connection)
{
	_cleanup_(json_decrefp) json_t *message = NULL;
	uint64_t started = now_usec();
	Error error = {};
	int r;

	if (!varlink_buffer_has_message(&connection->input))
		receive(connection);
	if (connection->input.size && usage_is_full(connection)) {
		give_up(connection, refuse_for_usage(&error), &error);
		return;
	}
	connection->call_size = connection->input.size;
	r = varlink_buffer_take(&connection->input, true, &message, &error);
	connection->call_size -= connection->input.size;
	connection->bulky |= connection->call_size > LARGE_CALL;
	if (r < 0)
		give_up(connection, -EINVAL, &error);
	else if (r > 0)
		dispatch(connection, message);
	if (r != 0)
		usage_count_call(connection->usage, &connection->server->api->call_times, started);
}

static void connection_free(Connection *connection)
{
	if (connection->in_call && connection->call.cancel)
		connection->call.cancel(&connection->call);
	json_decref(connection->call.parameters);
	sd_event_source_disable_unref(connection->source);
	closep(&connection->fd);
	closep(&connection->fd_to_pass);
	varlink_buffer_clear(&connection->input);
	varlink_buffer_clear(&connection->output);
	staged_records_clear(&connection->staged);
	peer_clear(&connection->peer);
	LIST_REMOVE(connection, entry);
	connection->usage->buffered -= connection->accounted;
	usage_close(connection->usage);
	if (connection->server->ends_with_client)
		(void)sd_event_exit(connection->server->event, 0);
	/* malloc keeps what lies below a block that is in use. */
	if (connection->bulky)
		(void)malloc_trim(0);
	free(connection);
}

static int on_ready(sd_event_source *source, int fd, uint32_t events, void *userdata)
{
	Connection *connection = userdata;
	int64_t priority;

	review_priorities(connection->server);
	/* The user's other connections may have used up the priority that this one was given. */
	if (sd_event_source_get_priority(source, &priority) >= 0 &&
	    priority < priority_of(connection->usage)) {
		rearm(connection);
		return 0;
	}
	flush(connection);
	if (connection->in_call && (events & (EPOLLHUP | EPOLLERR)))
		connection->closing = true;
	if (!connection->in_call && !connection->closing && connection->output.size == 0)
		serve_one(connection);
	if (connection->closing && connection->output.size == 0)
		connection_free(connection);
	else
		rearm(connection);
	return 0;
}

static int check_connection_limit(const Connection *connection, const Config *config)
{
	unsigned limit = config_limits(config, connection->peer.admin)->max_connections;
	Error error = {};

	if (connection->usage->connection_count <= limit)
		return 0;
	error_format(&error, "a user may hold %u connections at most", limit);
	error_hint(&error, "close some, or have max-connections raised in numapind.conf");
	connection_refuse(connection->fd, -EDQUOT, &error);
	return -EDQUOT;
}

int server_add_connection(Server *server, int fd)
{
	Connection *connection = NULL;
	UserUsage *usage = NULL;
	Peer peer = {};
	int r;

	r = peer_read(fd, &peer);
	if (r < 0 || !(connection = malloc(sizeof(*connection))) ||
	    !(usage = usage_open(&server->users, peer.uid))) {
		free(connection);
		peer_clear(&peer);
		close(fd);
		return r < 0 ? r : -ENOMEM;
	}
	peer.admin = peer_is_admin(&peer, server->api->config);
	*connection = (Connection){
		.server = server, .usage = usage, .peer = peer, .fd = fd, .fd_to_pass = -1
	};
	LIST_INSERT_HEAD(&server->connections, connection, entry);
	r = check_connection_limit(connection, server->api->config);
	if (r >= 0)
		r = sd_event_add_io(server->event, &connection->source, fd, EPOLLIN, on_ready,
				    connection);
	if (r < 0)
		connection_free(connection);
	else
		rearm(connection);
	return r;
}

void server_close_connections(Server *server)
{
	for (Connection *connection = LIST_FIRST(&server->connections), *next; connection;
	     connection = next) {
		next = LIST_NEXT(connection, entry);
		connection_free(connection);
	}
}
