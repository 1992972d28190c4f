/* A pod's container as kubelet has set it up, and where that lets it have a lease. */
#pragma once

#include "containers/container.h"
#include "containers/nri/nri.pb-c.h"

/* What is needed of a pod: its name, its class and its annotations for numapin. */
json_t *pod_summary(const Nri__Pod *pod);

/*
 * `container` points into `described`. Returns 1 where it asks for a lease and may have one, and 0
 * where it gets only thread counts. With `is_running` it may have been adjusted before.
 */
int pod_read_container(const json_t *pod, const Nri__Container *described, bool is_running,
		       Container *container, Error *error);
