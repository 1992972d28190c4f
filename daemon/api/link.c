#include "daemon/api/link.h"

#include <malloc.h>
#include <sys/socket.h>

#include "daemon/api/methods.h"
#include "lib/clock.h"

#define READ_SIZE 65536
/* What a stream's reader may leave unread. */
#define BACKLOG_MAX (1U << 20)
/* What all of one user's connections may make the service hold. */
#define ACCOUNT_BUFFERED_MAX (16U << 20)
/* A call that is not yet answered is held parsed, which takes many times its text. */
#define HELD_CALL_WEIGHT 16
#define LARGE_CALL (256U << 10)
#define REVIEW_INTERVAL (100 * USEC_PER_MSEC)
#define BUSY_AHEAD (20 * USEC_PER_MSEC)

static json_t *error_to_message(int code, const Error *error)
{
	return json_pack("{s:s,s:{s:o,s:o*}}", "error", varlink_error_name(code), "parameters",
			 "message", json_text(error_message(error, code)), "hint",
			 error->hint[0] ? json_text(error->hint) : NULL);
}

void link_refuse(int fd, int code, const Error *error)
{
	_cleanup_(json_decrefp) json_t *message = error_to_message(code, error);
	_cleanup_(varlink_buffer_clear) VarlinkBuffer buffer = {};

	if (varlink_buffer_append_message(&buffer, message) >= 0)
		(void)send(fd, buffer.data, buffer.size, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void flush(Link *link)
{
	union {
		struct cmsghdr header;
		char space[CMSG_SPACE(sizeof(int))];
	} control = { .header = { CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS } };
	struct iovec data = { link->output.data, link->output.size };
	struct msghdr message = { .msg_iov = &data, .msg_iovlen = 1 };
	ssize_t sent;

	if (link->output.size == 0)
		return;
	if (link->fd_to_pass >= 0) {
		memcpy(CMSG_DATA(&control.header), &link->fd_to_pass, sizeof(int));
		message.msg_control = &control;
		message.msg_controllen = sizeof(control);
	}
	sent = sendmsg(link->fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
	if (sent < 0 && errno == ETOOMANYREFS) {
		/* Clients that never read can fill the kernel's room for descriptors in flight. */
		closep(&link->fd_to_pass);
	} else if (sent >= 0) {
		closep(&link->fd_to_pass);
		varlink_buffer_drop(&link->output, sent);
	} else if (errno != EAGAIN && errno != EINTR) {
		varlink_buffer_clear(&link->output);
		link->closing = true;
	}
}

static int64_t priority_of(const Account *account)
{
	return SD_EVENT_PRIORITY_NORMAL + (account->served_until > now_usec() + BUSY_AHEAD);
}

/* A socket is nearly always writable, so EPOLLOUT also serves to come back after the others. */
static void rearm(Link *link)
{
	size_t buffered = link->input.capacity + link->output.capacity +
			  (link->in_call ? HELD_CALL_WEIGHT * link->call_size : 0);
	uint32_t events = link->in_call ? 0 : EPOLLIN;

	link->account->buffered += buffered - link->accounted;
	link->accounted = buffered;
	if (link->output.size || link->closing ||
	    (!link->in_call && varlink_buffer_has_message(&link->input)))
		events = EPOLLOUT;
	(void)sd_event_source_set_io_events(link->source, events);
	(void)sd_event_source_set_priority(link->source, priority_of(link->account));
}

void links_review(Server *server)
{
	uint64_t now = now_usec();
	Link *link;

	if (now < server->reviewed_at + REVIEW_INTERVAL)
		return;
	server->reviewed_at = now;
	LIST_FOREACH(link, &server->links, entry)
		(void)sd_event_source_set_priority(link->source, priority_of(link->account));
}

void links_show_life(Server *server)
{
	Link *link;

	LIST_FOREACH(link, &server->links, entry)
		if (link->in_call && varlink_buffer_append(&link->output, " ", 1) >= 0)
			rearm(link);
}

static void send_message(Link *link, json_t *message, bool last)
{
	if (!link->oneway &&
	    (!message || varlink_buffer_append_message(&link->output, message) < 0))
		link->closing = true;
	json_decref(message);
	if (last) {
		json_decref(link->call.parameters);
		link->call = (Call){};
		link->in_call = link->oneway = false;
	}
	flush(link);
	rearm(link);
}

int call_reply(Call *call, json_t *parameters)
{
	send_message((Link *)call, json_pack("{s:o}", "parameters", parameters ?: json_object()),
		     true);
	return 0;
}

int call_reply_with_fd(Call *call, json_t *parameters, int fd)
{
	Link *link = (Link *)call;

	closep(&link->fd_to_pass);
	link->fd_to_pass = fd;
	if (link->oneway)
		closep(&link->fd_to_pass);
	return call_reply(call, parameters);
}

int call_fail(Call *call, int code, const Error *error)
{
	Link *link = (Link *)call;

	link->closing |= code == -ENOBUFS;
	send_message(link, error_to_message(code, error), true);
	return 0;
}

int call_fail_standard(Call *call, const char *name, const char *field, const char *value)
{
	send_message((Link *)call,
		     json_pack("{s:s+,s:{s:o}}", "error", "org.varlink.service.", name,
			       "parameters", field, json_text(value)),
		     true);
	return 0;
}

static bool account_is_full(const Link *link)
{
	return link->account->buffered > ACCOUNT_BUFFERED_MAX && !link->peer.admin;
}

int call_notify(Call *call, json_t *parameters)
{
	Link *link = (Link *)call;

	if (!call->more || link->output.size > BACKLOG_MAX ||
	    (link->output.size && account_is_full(link))) {
		json_decref(parameters);
		return call->more ? -ENOBUFS : 0;
	}
	send_message(link, json_pack("{s:o,s:b}", "parameters", parameters, "continues", 1), false);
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

static void dispatch(Link *link, const json_t *message)
{
	json_t *parameters = json_get(message, "parameters");
	Error error = {};
	int r;

	link->peer.admin = server_is_admin(link->server, &link->peer);
	link->in_call = true;
	link->oneway = json_get_boolean(message, "oneway");
	link->call = (Call){
		.manager = link->server->manager,
		.peer = &link->peer,
		.parameters = parameters ? json_incref(parameters) : json_object(),
		.more = json_get_boolean(message, "more"),
	};
	r = method_call(json_get_string(message, "method"), &link->call, &error);
	if (r < 0 && link->in_call)
		call_fail(&link->call, r, &error);
}

static void give_up(Link *link, int code, const Error *error)
{
	varlink_buffer_clear(&link->input);
	link->closing = true;
	send_message(link, error_to_message(code, error), true);
}

static void receive(Link *link)
{
	char bytes[READ_SIZE];
	ssize_t got = recv(link->fd, bytes, sizeof(bytes), MSG_DONTWAIT);

	if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR) ||
	    (got > 0 && varlink_buffer_append(&link->input, bytes, got) < 0))
		link->closing = true;
}

static void serve_one(Link *link)
{
	_cleanup_(json_decrefp) json_t *message = NULL;
	uint64_t started = now_usec();
	Error error = {};
	int r;

	if (!varlink_buffer_has_message(&link->input))
		receive(link);
	if (link->input.size && account_is_full(link)) {
		error_format(&error, "one user's calls and unread replies may take %u MiB at most",
			     ACCOUNT_BUFFERED_MAX >> 20);
		give_up(link, -EDQUOT, &error);
		return;
	}
	link->call_size = link->input.size;
	r = varlink_buffer_take(&link->input, true, &message, &error);
	link->call_size -= link->input.size;
	link->bulky |= link->call_size > LARGE_CALL;
	if (r < 0)
		give_up(link, -EINVAL, &error);
	else if (r > 0)
		dispatch(link, message);
	if (r != 0)
		server_count_call(link->server, link->account, started);
}

static int on_ready(sd_event_source *source, int fd, uint32_t events, void *userdata)
{
	Link *link = userdata;
	int64_t priority;

	links_review(link->server);
	/* The user's other connections may have used up the turn that this one was given. */
	if (sd_event_source_get_priority(source, &priority) >= 0 &&
	    priority < priority_of(link->account)) {
		rearm(link);
		return 0;
	}
	flush(link);
	if (link->in_call && (events & (EPOLLHUP | EPOLLERR)))
		link->closing = true;
	if (!link->in_call && !link->closing && link->output.size == 0)
		serve_one(link);
	if (link->closing && link->output.size == 0)
		link_free(link);
	else
		rearm(link);
	return 0;
}

int link_start(Server *server, Account *account, int fd, Peer *peer)
{
	Link *link = malloc(sizeof(*link));
	int r;

	if (!link) {
		close(fd);
		server_forget_link(server, account);
		return -ENOMEM;
	}
	*link = (Link){
		.server = server, .account = account, .peer = *peer, .fd = fd, .fd_to_pass = -1
	};
	*peer = (Peer){};
	link->peer.admin = server_is_admin(server, &link->peer);
	LIST_INSERT_HEAD(&server->links, link, entry);
	r = sd_event_add_io(server->manager->event, &link->source, fd, EPOLLIN, on_ready, link);
	if (r < 0) {
		link_free(link);
		return r;
	}
	rearm(link);
	return 0;
}

void link_free(Link *link)
{
	if (link->in_call && link->call.cancel)
		link->call.cancel(&link->call);
	json_decref(link->call.parameters);
	sd_event_source_disable_unref(link->source);
	closep(&link->fd);
	closep(&link->fd_to_pass);
	varlink_buffer_clear(&link->input);
	varlink_buffer_clear(&link->output);
	peer_clear(&link->peer);
	LIST_REMOVE(link, entry);
	link->account->buffered -= link->accounted;
	server_forget_link(link->server, link->account);
	/* malloc keeps what lies below a block that is in use. */
	if (link->bulky)
		(void)malloc_trim(0);
	free(link);
}
