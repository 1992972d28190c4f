/* Accepts connections, and keeps each user inside the limits. */
#pragma once

#include <sys/queue.h>

#include "daemon/api/call.h"

typedef struct Link Link;

/* One user's share of the server. */
typedef struct Account {
	LIST_ENTRY(Account) entry;
	uid_t uid;
	unsigned link_count;
	size_t buffered;       /* bytes, in both directions */
	uint64_t served_until; /* runs ahead of the clock for a user who keeps the service busy */
} Account;

/* The upper bounds of Server.latency_counts, in microseconds. The last count has none. */
#define LATENCY_BUCKETS 6
extern const uint64_t latency_bounds[LATENCY_BUCKETS];

struct Server {
	Manager *manager;
	sd_event_source *listener, *pause;
	LIST_HEAD(, Link) links;
	LIST_HEAD(, Account) accounts;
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

/* For links. */
bool server_is_admin(const Server *server, const Peer *peer);
void server_count_call(Server *server, Account *account, uint64_t started);
void server_forget_link(Server *server, Account *account);
