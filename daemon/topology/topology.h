/* The host, or a machine that is simulated, as plain data that the planner can walk. */
#pragma once

#include "lib/budget.h"
#include "lib/request.h"

#define CORE_CPUS_MAX 8
#define FINGERPRINT_TEXT_MAX 17

/*
 * Cores are sorted by package, node, L3 group and first CPU, so those of one node stand together. A
 * "core set" is an IdSet of indexes into Topology.cores.
 */
typedef struct Core {
	uint16_t cpus[CORE_CPUS_MAX]; /* the online siblings, ascending */
	unsigned cpu_count;
	unsigned package;  /* from 0, without gaps */
	unsigned socket;   /* the same, but a virtual machine's tiny packages count as one */
	unsigned node;     /* index into Topology.nodes: the nearest ordinary memory */
	unsigned l3;       /* index into Topology.l3s */
	unsigned kind;     /* 0 is the fastest */
	uint64_t l2_bytes; /* this core's share */
} Core;

/* Where the machine shows no L3, each node stands for one, with 0 bytes. */
typedef struct L3Group {
	uint64_t bytes;
	unsigned core_count;
} L3Group;

typedef struct Node {
	int id;                   /* the kernel's number */
	uint64_t bytes;           /* 0 where it is unknown */
	unsigned core_count;      /* 0 for HBM, PMEM and CXL nodes, which are never a core's own */
	unsigned package, socket; /* of its first core, or the nearest */
	unsigned beside;          /* the index of that core's node */
} Node;

/* Of a simulated machine. The host's are looked up when a request names one. */
typedef struct Device {
	DeviceName name;
	IdSet cpus;
} Device;

typedef enum GpuVendor {
	GPU_NVIDIA,
	GPU_AMD,
	GPU_INTEL,
	GPU_VENDOR_COUNT,
} GpuVendor;

typedef struct Gpu {
	uint64_t address;
	GpuVendor vendor;
	unsigned model;
	IdSet cpus; /* that are local to it */
} Gpu;

typedef enum Bf16Support {
	BF16_ABSENT,
	BF16_EMULATED,
	BF16_NATIVE,
	BF16_UNKNOWN, /* a simulated machine */
} Bf16Support;

typedef struct CpuIdentity {
	char model[128];
	char target[32]; /* what -march takes */
	char isa[32];    /* in oneDNN's words, lower case, capped by ONEDNN_MAX_CPU_ISA */
	Bf16Support bf16;
	char bf16_reason[160];
	bool has_amx, amx_allowed;
} CpuIdentity;

typedef struct Topology {
	Core *cores;
	Node *nodes; /* those with memory, ascending */
	L3Group *l3s;
	unsigned core_count, node_count, l3_count, package_count, socket_count, kind_count;
	unsigned *distances; /* node_count x node_count, by index; 10 is local */

	IdSet cpus; /* all that are online, whatever this process may use */
	IdSet isolated_cpus;
	/* What a simulated machine's cpuset allowed when it was recorded. All, on the host. */
	Budget budget;
	Device *devices;
	size_t device_count;
	Gpu *gpus; /* by PCI address */
	size_t gpu_count;
	int16_t core_of_cpu[ID_SET_SIZE]; /* -1 where there is none */

	CpuIdentity identity;
	char fingerprint[FINGERPRINT_TEXT_MAX];
	bool simulated;
} Topology;

/* `source` is an hwloc XML file, a synthetic string, or NULL for this host. */
int topology_load(const char *source, Topology **ret_topology, Error *error);
void topology_free(Topology *topology);
DEFINE_CLEANUP(Topology *, topology_free)

/* Returns `cpus`, or all online CPUs if the set is empty. */
static inline const IdSet *topology_cpus_or_all(const Topology *topology, const IdSet *cpus)
{
	return id_set_is_empty(cpus) ? &topology->cpus : cpus;
}

/* The cores that have any of the CPUs. */
IdSet topology_cores_of(const Topology *topology, const IdSet *cpus);

/* Each core's first CPU in `allowed`, or with `smt` all of them. NULL allows every CPU. */
IdSet topology_cpus_of(const Topology *topology, const IdSet *cores, const IdSet *allowed,
		       bool smt);

/* The most of these CPUs that one core has, and at least 1. */
unsigned topology_siblings_in(const Topology *topology, const IdSet *cpus);

/* The kernel's numbers of the cores' own nodes. */
IdSet topology_nodes_of(const Topology *topology, const IdSet *cores);

/* The part of a core set that lies on nodes with these numbers. */
IdSet topology_cores_on(const Topology *topology, const IdSet *cores, const IdSet *nodes);

/* Those of `cpus` that are on the same nodes as the `others`. */
IdSet topology_on_nodes_of(const Topology *topology, const IdSet *cpus, const IdSet *others);

/* The part of a core set that is of one kind, and the fastest kind that it has. */
IdSet topology_cores_of_kind(const Topology *topology, const IdSet *cores, unsigned kind);
unsigned topology_fastest_kind(const Topology *topology, const IdSet *cores);

/* Parts of the host, the smallest first. */
typedef enum Domain {
	DOMAIN_L3,
	DOMAIN_NODE,
	DOMAIN_SOCKET,
	DOMAIN_HOST,
} Domain;

/* The part of a core set that lies in one domain, by its index. */
IdSet topology_cores_in(const Topology *topology, const IdSet *cores, Domain domain,
			unsigned index);

/*
 * topology_take_domain() removes the first domain's cores from a core set, and returns them.
 * topology_most_cores_in() counts the cores in the fullest domain. For both, a domain that spans
 * several larger ones counts as several.
 */
IdSet topology_take_domain(const Topology *topology, IdSet *cores, Domain domain);
unsigned topology_most_cores_in(const Topology *topology, const IdSet *cores, Domain domain);

/* The part of a core set in the domain that has most of it. */
IdSet topology_fullest(const Topology *topology, const IdSet *cores, Domain domain);

/* How many parts of `size` cores there is room for, each inside one domain. */
unsigned topology_parts_in(const Topology *topology, const IdSet *cores, Domain domain,
			   unsigned size);

/* Narrows `on_nodes` to the nodes of the request's device. Returns -ERANGE where none is left. */
int topology_apply_near(const Topology *topology, Request *request, Error *error);

/* The memory of the nodes with these numbers. */
uint64_t topology_bytes_of(const Topology *topology, const IdSet *nodes);

/* The index of the node with the kernel's number `id`, or -1. */
int topology_node_index(const Topology *topology, int id);

static inline unsigned topology_distance(const Topology *topology, unsigned from, unsigned to)
{
	return topology->distances[from * topology->node_count + to];
}

json_t *topology_to_json(const Topology *topology);
