/* Who is calling: from the socket's credentials, never from a message. */
#pragma once

#include "lib/error.h"
#include "lib/proc.h"

#define GID_NONE ((gid_t)-1)

typedef struct Peer {
	pid_t pid; /* 0 for a process that the service cannot see */
	uid_t uid;
	gid_t gid;
	gid_t *groups;
	size_t group_count;
	uint64_t connected_at; /* in the ticks of a start time */
	bool admin; /* root, the service's own user, or a member of the configured group */
} Peer;

int peer_read(int fd, Peer *ret_peer);
void peer_clear(Peer *peer);

bool peer_in_group(const Peer *peer, gid_t gid);

/* The process that connected. Refuses when it has gone, or is no longer the caller's to move. */
int peer_process(const Peer *peer, ProcStat *ret_stat, Error *error);

/* A process that the caller names. Refuses unless it is the caller's to move. */
int peer_other_process(const Peer *peer, pid_t pid, ProcStat *ret_stat, Error *error);

/* The user of a process that has no more rights than that user; else root, or -1 if it is gone. */
uid_t process_plain_owner(pid_t pid);

/* Returns -EPERM unless the kernel would let `uid` set the affinity of this process or thread. */
int uid_check_move(uid_t uid, pid_t pid);
