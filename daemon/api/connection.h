/* One client's connection: it reads calls, runs one at a time, and never waits for the client. */
#pragma once

#include "daemon/api/server.h"
#include "lib/varlink.h"

struct Connection {
	Call call; /* first, so that a call leads back to its connection */
	LIST_ENTRY(Connection) entry;
	Server *server;
	UserUsage *usage;
	Peer peer;
	int fd;
	sd_event_source *source;
	VarlinkBuffer input, output;
	size_t accounted, call_size;
	int fd_to_pass; /* goes with the next bytes */
	bool in_call, oneway;
	bool bulky;   /* has sent a large call */
	bool closing; /* once the output is sent */
};

/* Takes over the descriptor, the peer and one of the usage's connections, even when it fails. */
int connection_start(Server *server, UserUsage *usage, int fd, Peer *peer);
void connection_free(Connection *connection);

/*
 * Gives users who are no longer busy their turn back, which a stream of others' events would keep
 * from them. Call it on each such event.
 */
void review_priorities(Server *server);

/* Sends a space to each caller that waits for a reply, which JSON allows before a message. */
void send_keepalive(Server *server);

/* Tells a connection why it is not served. */
void connection_refuse(int fd, int code, const Error *error);

/* Ends a call with one of the errors of org.varlink.service, which each name one thing. */
int call_fail_standard(Call *call, const char *name, const char *field, const char *value);
