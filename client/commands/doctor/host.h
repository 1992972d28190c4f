/* What doctor knows of the host. The layout comes from sysfs, so that it needs no numapind. */
#pragma once

#include "client/observe/sample.h"
#include "lib/cgroup.h"
#include "lib/json.h"

/* A cgroup that has a CPU quota, and what it did during the sample. */
typedef struct Quota {
	CgroupDirectory directory;
	double cpus;
	uint64_t periods, throttled_periods;
	PidList pids; /* the watched processes under it */
} Quota;

typedef struct Host {
	IdSet online, isolated;
	IdSet cpu_nodes, memory_nodes;
	int16_t core_of_cpu[ID_SET_SIZE]; /* a core goes by its first CPU */
	int16_t node_of_cpu[ID_SET_SIZE];

	/* numapind's replies: NULL where it gave none, or simulates another machine. */
	json_t *status, *topology, *records;
	Error daemon_error;

	Sample sample;
	bool hides_others; /* /proc does, so that the sample lacks their processes */
	Quota *quotas;
	size_t quota_count;

	json_t *unread; /* sentences about what could not be read */
} Host;

/* Fills in a zeroed host, in about a second. `pid`, unless 0, is watched even while it is idle. */
int host_observe(pid_t pid, Host *host, Error *error);
void host_clear(Host *host);

/*
 * Appends all the processes of the lease that `pid` runs in. It appends `pid` alone where that has
 * no lease, or where the user has `named` it and it is not the one that took the lease.
 */
int host_list_job(const Host *host, pid_t pid, bool named, PidList *list);

void host_note_unread(const Host *host, const char *format, ...) _printf_(2);

/* The first CPU of each core that has any of `cpus`, and every CPU of those cores. */
IdSet host_cores_of(const Host *host, const IdSet *cpus);
IdSet host_siblings_of(const Host *host, const IdSet *cpus);
IdSet host_nodes_of(const Host *host, const IdSet *cpus);
unsigned host_count_cores(const Host *host, const IdSet *cpus);

/* As the kernel has it: 10 is local. */
int host_distance(int from_node, int to_node);
