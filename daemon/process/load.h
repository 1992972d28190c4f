/* The CPU load of programs without a lease. No query waits for a sample. */
#pragma once

#include "daemon/lease/table.h"
#include "lib/cpu-times.h"

typedef struct HostLoad {
	const Config *config;
	const Topology *topology;
	LeaseTable *table;

	sd_event_source *timer;
	uint64_t scan_expires; /* without the timer */
	CpuTimes *times;       /* by CPU */
	IdSet busy, niced, probe_cpus;
	IdSet strangers; /* CPUs ceded to programs without a lease: see strangers.h */
	IdSet own;       /* the CPUs of leases and probes, at any time since the last sample */
} HostLoad;

void load_clear(HostLoad *load);

/* Starts sampling once a second. Without this, queries scan for running threads. */
int load_start_sampling(HostLoad *load, sd_event *event);

/* The CPUs that programs without a lease keep busy. Call it in a transaction. */
IdSet load_busy_cpus(HostLoad *load);

/* Runnable threads on the host, but for this one. */
unsigned long load_others_running(void);

/*
 * load_busy_cpus() without the CPUs that run mostly niced work. Whether such work delays a job
 * shows only once the job runs there.
 */
IdSet load_contested_cpus(HostLoad *load);

void load_set_strangers(HostLoad *load, const IdSet *cpus);

/* The CPUs that a probe runs on now, whose load is no other program's. */
void load_set_probe_cpus(HostLoad *load, const IdSet *cpus);

/* Free memory, and clean cache that nobody maps, by node index. NULL for a simulated machine. */
uint64_t *load_node_free(const Topology *topology);
