/* The service's socket. */
#pragma once

#include "daemon/api/connection.h"

/* Zeroed but for the server, it does not listen. */
typedef struct Listener {
	Server *server;
	sd_event_source *source, *pause;
} Listener;

/* Takes over the descriptor. */
int listener_start(Listener *listener, int fd);
void listener_stop(Listener *listener);

/* A listening socket that every user may connect to. It never replaces one that answers. */
int socket_bind(const char *path, Error *error);
