/* Which processes run in a lease, as numapind says in its reply to GetStatus. */
#pragma once

#include "client/calls/client.h"
#include "lib/proc.h"

/* By index, the processes of a lease. 0 past the last. */
pid_t status_member(const json_t *lease, size_t index);

/* The lease that a process runs in, or NULL. */
const json_t *status_find_lease(const json_t *status, pid_t pid);

/* Appends the processes of a lease, which may be NULL. */
int status_list_members(const json_t *lease, PidList *list);

/* Asks again after a sample, for the processes that began in it. A failure keeps the old reply. */
void status_refresh(Client *client, json_t **status);

/* For people: the runtimes that follow the lease, and whether that is all. Empty for none. */
#define FOLLOWS_TEXT_MAX 160
#define FOLLOWS_TEXT(lease) status_follows((lease), (char[FOLLOWS_TEXT_MAX]){ 0 })
const char *status_follows(const json_t *lease, char text[static FOLLOWS_TEXT_MAX]);

/* Why a job no longer follows, for its "follow_stopped_by". */
#define FOLLOW_STOPPED_FORMAT "%s uses its threads, and is untested with a changing count"

/* All the CPUs that its job runs on, borrowed ones too. */
IdSet status_lease_mask(const json_t *lease);
/* An elastic lease that is below its best size. It is shrunk only if it has had more. */
bool status_lacks_cores(const json_t *lease);
bool status_is_shrunk(const json_t *lease);
/*
 * The nodes that the lease's memory is meant to be on, such as those of --mem-nodes. After a
 * shrink, "mems" may still list nodes that the lease has left. So if a lease lacks cores and lists
 * several nodes, all of `cpu_nodes` are left out.
 */
IdSet status_meant_nodes(const json_t *lease, const IdSet *cpu_nodes);
/* Whether it is a background job for which no core is left. */
bool status_is_starved(const json_t *lease);

/* Follows "numapin " in the command for a lease's "better_node", with a pid and that node. */
#define BETTER_NODE_COMMAND "repin %d --on-nodes %d"
