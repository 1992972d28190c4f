/* After `sh -c 'server &'` no ancestry leads from the lease to the server. */
#pragma once

#include "daemon/model/lease.h"
#include "lib/proc.h"

/* What ties a process to a lease when its parent does not. */
typedef struct Clues {
	bool is_orphan;       /* or may be one; the rest is filled in only where this is set */
	bool lacks_variables; /* it has none, or they cannot be read */
	uid_t uid;
	pid_t mark;
	char held[LEASE_ID_MAX];      /* the youngest lease whose descriptor it has */
	char named[LEASE_ID_MAX];     /* NUMAPIN_LEASE */
	char container[LEASE_ID_MAX]; /* the lease whose cgroup it is in */
} Clues;

typedef struct ProcessEntry {
	ProcessId id;
	pid_t parent, group, session;
	char name[16];
	ino_t inode; /* of its folder in /proc: another one means a reused pid */
	Clues clues;
	uint64_t cpu_time;  /* at the last look for strangers, or at its job's processes */
	bool fresh;         /* members_assign() has yet to see it */
	const Lease *owner; /* as members_assign() left it */
} ProcessEntry;

bool process_is_alive(ProcessId process);
/* The lease's own process if that lives, else a member that does, else 0. */
pid_t job_living_process(const Lease *lease);

/* Records a container's cgroup, to recognise processes that the engine starts there later. */
void orphan_note_cgroup(Lease *lease);

/* Fills in the clues of a process that has just been read. */
void orphan_gather_clues(ProcessEntry *entry, const Leases *leases);
/* The lease that its clues lead to, or NULL. */
const Lease *orphan_find_lease(const ProcessEntry *entry, const Leases *leases);

/* Whether the job may have left an orphan. This is much cheaper than a full process scan. */
bool orphan_may_exist(const Lease *lease);
