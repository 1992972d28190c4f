/* Clients' connections: each reads calls, runs one at a time, and never waits for its client. */
#pragma once

#include "daemon/api/call.h"

/* Its owner fills in the first part, and leaves the rest zeroed. */
typedef struct Server {
	sd_event *event;
	Api *api;
	int (*dispatch)(const char *method, Call *call, Error *error);
	bool ends_with_client; /* a closed connection ends the event loop */

	LIST_HEAD(, Connection) connections;
	Users users;
	uint64_t reviewed_at;
} Server;

/* Takes over the descriptor, and refuses a user who has too many. */
int server_add_connection(Server *server, int fd);
/* Cancels the calls that are under way. */
void server_close_connections(Server *server);

/*
 * Gives users who are no longer heavy their priority back, which a stream of others' events would
 * keep from them. Call it on each such event.
 */
void review_priorities(Server *server);

/* Sends a space to each caller that waits for a reply, which JSON allows before a message. */
void send_keepalive(Server *server);

/* Tells a connection why it is not served. */
void connection_refuse(int fd, int code, const Error *error);
