/* Accepts connections, and keeps each user inside the limits. */
#pragma once

#include <sys/queue.h>

#include "daemon/api/call.h"

typedef struct Connection Connection;

/* One user's share of the server. */
typedef struct UserUsage {
	LIST_ENTRY(UserUsage) entry;
	uid_t uid;
	unsigned connection_count;
	size_t buffered;       /* bytes, in both directions */
	uint64_t served_until; /* runs ahead of the clock for a user who keeps the service busy */
} UserUsage;

/* The upper bounds of Server.latency_counts, in microseconds. The last count has none. */
#define LATENCY_BUCKETS 6
extern const uint64_t latency_bounds[LATENCY_BUCKETS];

struct Server {
	Manager *manager;
	sd_event_source *listener, *pause;
	LIST_HEAD(, Connection) connections;
	LIST_HEAD(, UserUsage) users;
	LIST_HEAD(, Watcher) watchers;
	uint64_t reviewed_at;
	uint64_t latency_counts[LATENCY_BUCKETS + 1], latency_sum;
};

int server_new(Manager *manager, Server **ret_server);
void server_free(Server *server);

/* These take over the descriptor. */
int server_listen(Server *server, int fd);
int server_add_connection(Server *server, int fd);

/* A listening socket that every user may connect to. It never replaces one that answers. */
int socket_bind(const char *path, Error *error);

/* For connections. */
bool server_is_admin(const Server *server, const Peer *peer);
void server_count_call(Server *server, UserUsage *usage, uint64_t started);
void server_forget_connection(Server *server, UserUsage *usage);
