/* Who is calling: from the socket's credentials, never from a message. */
#pragma once

#include "daemon/config/config.h"
#include "lib/proc.h"

typedef struct Peer {
	pid_t pid; /* 0 for a process that the service cannot see */
	uid_t uid;
	gid_t gid;
	gid_t *groups;
	size_t group_count;
	uint64_t connected_at; /* in the ticks of a start time */
	bool admin;            /* when its call began */
} Peer;

int peer_read(int fd, Peer *ret_peer);
void peer_clear(Peer *peer);

/* Root, the service's own user, or a member of the configured group. */
bool peer_is_admin(const Peer *peer, const Config *config);
bool peer_may_join(const Peer *peer, const PoolConfig *pool);

/* The process that connected. Refuses when it has gone, or is no longer the caller's to move. */
int peer_process(const Peer *peer, ProcStat *ret_stat, Error *error);

/* A process that the caller names. Refuses unless it is the caller's to move. */
int peer_other_process(const Peer *peer, pid_t pid, ProcStat *ret_stat, Error *error);
