/* The way to numapind: the service, or else a child that lives as long as the connection. */
#pragma once

#include "lib/varlink.h"

typedef struct Connection Connection;

/* With a `topology` to simulate, it is always a child, and holds no leases. */
int connection_open(const char *topology, Connection **ret_connection, Error *error);

/* For a caller that only asks: a child then creates no folder for its state. */
int connection_open_to_look(Connection **ret_connection, Error *error);

/* A child with the user's own state, even where a service runs. */
int connection_open_embedded(Connection **ret_connection, Error *error);

/* The service, or -ECONNREFUSED. */
int connection_open_service(Connection **ret_connection, Error *error);
/* Waits for the child, if there is one. */
void connection_free(Connection *connection);
DEFINE_CLEANUP(Connection *, connection_free)

bool connection_is_embedded(const Connection *connection);
bool service_is_installed(void);

/*
 * Calls a method of io.numapin.Manager, and waits a bounded time. It takes over `parameters`, which
 * may be NULL. A typed error comes out as its errno; a service that went away is -ECONNRESET.
 */
int connection_call(Connection *connection, const char *method, json_t *parameters,
		    json_t **ret_reply, Error *error);

/* A negative errno ends the call. */
typedef int (*ReplyHandler)(json_t *reply, void *userdata);

/*
 * For a method that takes long or replies many times: `handler`, which may be NULL, gets each reply
 * but the last. It waits for as long as numapind shows that it is alive.
 */
int connection_stream(Connection *connection, const char *method, json_t *parameters,
		      ReplyHandler handler, void *userdata, json_t **ret_reply, Error *error);

/* The descriptor that came with the last reply, close-on-exec, or -1. */
int connection_take_fd(Connection *connection);

/* Opens, calls and closes. */
int call_once(const char *method, json_t *parameters, json_t **ret_reply, Error *error);
