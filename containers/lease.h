/* A container's lease: its calls to the service, each on a connection of its own. */
#pragma once

#include "containers/container.h"

/* The verbs with which the low-level runtime calls numapin-runtime back, as a hook. */
#define VERB_START "numapin-start"
#define VERB_RELEASE "numapin-release"

/* Whether the service has answered no, and has not merely failed to answer. */
bool service_refused(int code);

/* The parameters of container_lease_reserve(). */
json_t *container_lease_query(const Container *container);
int container_lease_reserve(json_t *query, json_t **ret_reply, Error *error);

/* Hands the lease to a container's first process, which has yet to exec. */
int container_lease_start(const char *lease, pid_t pid, Error *error);
/* The same for one that runs already. It takes a quarter of a second. */
int container_lease_adopt(const char *lease, pid_t pid, Error *error);

/* A lease that has ended is no failure. */
int container_lease_release(const char *lease, Error *error);

/* The leases that this user has reserved for containers, by the containers' ids. */
int container_leases(json_t **ret_leases, Error *error);

/* An OCI hook that runs numapin-runtime with one of the verbs above. */
json_t *container_lease_hook(const char *verb, const char *lease);
