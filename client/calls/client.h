/* The way to numapind: the service, or else a child that lives until the client is closed. */
#pragma once

#include "lib/varlink.h"

typedef enum ClientTarget {
	CLIENT_ANY,      /* the service where there is one */
	CLIENT_EMBEDDED, /* a child with the user's own state, even where a service runs */
	CLIENT_SERVICE,  /* the service, or -ECONNREFUSED */
} ClientTarget;

/* Zeroed, it is ready for a call, and the first call connects it. */
typedef struct Client {
	ClientTarget target;
	const char *topology; /* to simulate: always in a child, which holds no leases */
	bool no_new_state;    /* for a caller that only asks: a child creates no state folder */

	bool connected;
	int fd;
	int received_fd; /* that came with the last reply, close-on-exec, or -1 */
	pid_t child;     /* 0 with the service */
	uint64_t timeout;
	VarlinkBuffer input;
} Client;

int client_connect(Client *client, Error *error);

/* Waits for the child, if there is one. */
void client_close(Client *client);

bool service_is_installed(void);

/*
 * Calls a method of io.numapin.Manager, and waits a bounded time. It takes over `parameters`, which
 * may be NULL. A typed error comes out as its errno; a service that went away is -ECONNRESET.
 */
int client_call(Client *client, const char *method, json_t *parameters, json_t **ret_reply,
		Error *error);

/* A negative errno ends the call. */
typedef int (*ReplyHandler)(json_t *reply, void *userdata);

/*
 * For a method that takes long or replies many times: `handler`, which may be NULL, gets each reply
 * but the last. It waits for as long as numapind shows that it is alive.
 */
int client_stream(Client *client, const char *method, json_t *parameters, ReplyHandler handler,
		  void *userdata, json_t **ret_reply, Error *error);

/* Connects, calls, prints the reply's notes and closes. */
int call_once(const char *method, json_t *parameters, json_t **ret_reply, Error *error);
