/* What programs without a lease use. No answer waits for a sample. */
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
	IdSet strangers; /* the CPUs that are left to them, leased or not: see strangers.h */
	IdSet own;       /* the CPUs of leases and probes, at any time since the last sample */
} HostLoad;

void load_clear(HostLoad *load);

/* Samples each second from now on. Until then, a question has it look for running threads. */
int load_start_sampling(HostLoad *load, sd_event *event);

/* The CPUs that they keep busy. Call it in a transaction. */
IdSet load_busy_cpus(HostLoad *load);

/* Runnable threads on the host, but for this one. */
unsigned long load_others_running(void);

/* The same without niced work: whether a job has to wait for that shows once it runs there. */
IdSet load_contested_cpus(HostLoad *load);

void load_set_strangers(HostLoad *load, const IdSet *cpus);

/* The CPUs that a probe runs on now, whose load is no other program's. */
void load_set_probe_cpus(HostLoad *load, const IdSet *cpus);

/* Free memory, and clean cache that nobody maps, by node index. NULL for a simulated machine. */
uint64_t *load_node_free(const Topology *topology);
