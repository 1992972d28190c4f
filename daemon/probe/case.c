#include "daemon/probe/case.h"

/* Enough to outrun the caches of a machine that does not show their sizes. */
#define ROTATION_MIN (UINT64_C(64) << 20)
/* Past this, the time to fill the weights matters more than a wide margin. */
#define ROTATION_AMPLE (UINT64_C(256) << 20)

/* Stands for an L2 cache whose size is unknown. */
#define L2_USUAL (UINT64_C(1) << 20)
/* BERT-base has as many weights as this many matrices of the encoder's shape. */
#define MODEL_MATRICES 36
/* What a process of the probe holds beside its matrices, and a thread in oneDNN's buffers at most.
 */
#define PROCESS_BYTES (UINT64_C(12) << 20)
#define THREAD_BYTES (UINT64_C(8) << 20)

/* Where a model of the class finds its weights. */
typedef enum Weights {
	WEIGHTS_CACHED,
	WEIGHTS_PAST_L2, /* its layers take turns, and each reads what the last has written */
	WEIGHTS_IN_MEMORY,
} Weights;

typedef struct WorkloadClass {
	Shape shape;
	Weights weights;
	bool changing;         /* M varies, and each primitive is created anew */
	unsigned growth_cores; /* M is taken once for each so many cores */
} WorkloadClass;

static const WorkloadClass classes[WORKLOAD_COUNT] = {
	[WORKLOAD_SMALL] = { { 8, 256, 256 }, WEIGHTS_CACHED, .changing = true },
	[WORKLOAD_DECODE] = { { 1, 4096, 4096 }, WEIGHTS_IN_MEMORY },
	[WORKLOAD_ENCODER] = { { 128, 3072, 768 }, WEIGHTS_PAST_L2 },
	[WORKLOAD_BATCH] = { { 1024, 1024, 1024 }, WEIGHTS_PAST_L2, .growth_cores = 16 },
	[WORKLOAD_CUSTOM] = { .weights = WEIGHTS_PAST_L2 },
};

ProbeCase probe_case_of_record(const Record *record)
{
	return (ProbeCase){
		.workload = record->workload,
		.shape = record->workload == WORKLOAD_CUSTOM ? record->shape : (Shape){},
		.dtype = record->dtype,
		.cores = record->cores,
		.instances = record->instances,
		.smt = record->threads > record->cores,
		.core_kind = record->core_kind,
		.checked_node = record->checked_node,
	};
}

bool probe_case_equal(const ProbeCase *a, const ProbeCase *b)
{
	return a->workload == b->workload && shape_equal(a->shape, b->shape) &&
	       a->dtype == b->dtype && a->cores == b->cores && a->instances == b->instances &&
	       a->smt == b->smt && a->core_kind == b->core_kind &&
	       a->checked_node == b->checked_node;
}

static Shape probe_case_shape(const ProbeCase *probe_case)
{
	const WorkloadClass *class = &classes[probe_case->workload];
	Shape shape = probe_case->workload == WORKLOAD_CUSTOM ? probe_case->shape : class->shape;

	if (class->growth_cores)
		shape.m *= howmany(probe_case->cores, class->growth_cores);
	return shape;
}

static uint64_t weight_bytes(const Record *record)
{
	return (uint64_t)record->shape.k * record->shape.n * dtype_bytes[record->dtype];
}

uint64_t setup_bytes(const Setup *setup)
{
	const Record *record = &setup->record;
	uint64_t m = record->shape.m, weights = weight_bytes(record);
	uint64_t activations = m * record->shape.k * dtype_bytes[record->dtype] +
			       m * record->shape.n * dtype_bytes[dtype_products[record->dtype]];

	/* The weights are there twice while they are packed. */
	return (PROCESS_BYTES + activations +
		MAX(howmany(setup->rotate_bytes, weights), 2U) * weights +
		record->threads * MIN(THREAD_BYTES, 8 * activations)) *
	       record->instances;
}

/* How many bytes of weights each instance on these cores has to go through. */
static uint64_t rotation_for(const Topology *topology, const IdSet *cores, const Record *record)
{
	Weights weights = classes[record->workload].weights;
	uint64_t caches = 0;
	IdSet l3s = {};

	if (weights == WEIGHTS_CACHED)
		return 0;
	ID_SET_FOREACH(core, cores) {
		caches += topology->cores[core].l2_bytes ?: L2_USUAL;
		id_set_add(&l3s, (int)topology->cores[core].l3);
	}
	if (weights == WEIGHTS_PAST_L2)
		return MIN(2 * caches / record->instances, MODEL_MATRICES * weight_bytes(record));
	ID_SET_FOREACH(l3, &l3s)
		caches += topology->l3s[l3].bytes;
	return MAX(MIN(2 * caches, ROTATION_AMPLE), MAX(caches + caches / 2, ROTATION_MIN)) /
	       record->instances;
}

/* The first domain with `count` cores, or else the largest. */
static IdSet find_domain(const Topology *topology, IdSet cores, Domain domain, unsigned count)
{
	IdSet largest = {};

	while (!id_set_is_empty(&cores) && id_set_count(&largest) < count) {
		IdSet next = topology_take_domain(topology, &cores, domain);

		if (id_set_count(&next) > id_set_count(&largest))
			largest = next;
	}
	return largest;
}

/* Adds up to `count` of `cores`, which lie in one `domain`, to `packed`. Returns how many. */
static unsigned fill(const Topology *topology, IdSet cores, Domain domain, unsigned count,
		     IdSet *packed)
{
	unsigned added = 0;

	for (Domain smaller = DOMAIN_L3; smaller < domain; smaller++) {
		IdSet inside = find_domain(topology, cores, smaller, count);

		if (id_set_count(&inside) >= count)
			return fill(topology, inside, smaller, count, packed);
	}
	while (added < count && !id_set_is_empty(&cores)) {
		if (domain == DOMAIN_L3) {
			id_set_add(packed, id_set_first(&cores));
			added++;
		} else {
			IdSet part = find_domain(topology, cores, domain - 1, count - added);

			added += fill(topology, part, domain - 1, count - added, packed);
		}
		id_set_subtract(&cores, packed);
	}
	return added;
}

/* The fastest and most compact `count` cores, which is what a job gets on an idle host. */
static IdSet pack_cores(const Topology *topology, const IdSet *cores, unsigned count)
{
	IdSet packed = {};

	for (unsigned kind = 0; kind < topology->kind_count && count > 0; kind++)
		count -= fill(topology, topology_cores_of_kind(topology, cores, kind), DOMAIN_HOST,
			      count, &packed);
	return packed;
}

static IdSet eligible_cores(const ProbeCase *probe_case, const Topology *topology,
			    const IdSet *usable)
{
	IdSet cores = topology_cores_of(topology, usable);

	ID_SET_FOREACH(index, &cores) {
		const Core *core = &topology->cores[index];

		if (core->kind < probe_case->core_kind ||
		    (probe_case->checked_node >= 0 &&
		     topology->nodes[core->node].id != probe_case->checked_node))
			id_set_remove(&cores, index);
	}
	return cores;
}

int probe_case_set_up(const ProbeCase *probe_case, const Topology *topology, const IdSet *usable,
		      Setup *ret_setup)
{
	_cleanup_(freep) IdSet *cpus = calloc(probe_case->instances, sizeof(*cpus));
	IdSet left = eligible_cores(probe_case, topology, usable), used = {};
	Record record = {
		.workload = probe_case->workload,
		.shape = probe_case_shape(probe_case),
		.dtype = probe_case->dtype,
		.cores = probe_case->cores,
		.instances = probe_case->instances,
		.core_kind = probe_case->core_kind,
		.checked_node = probe_case->checked_node,
		.method = PROBE_METHOD,
	};

	if (!cpus)
		return -ENOMEM;
	if (id_set_count(&left) < probe_case->cores * probe_case->instances ||
	    topology_fastest_kind(topology, &left) != probe_case->core_kind)
		return -EBUSY;
	for (unsigned i = 0; i < probe_case->instances; i++) {
		IdSet cores = pack_cores(topology, &left, probe_case->cores);
		IdSet nodes = topology_nodes_of(topology, &cores);

		cpus[i] = topology_cpus_of(topology, &cores, usable, probe_case->smt);
		record.threads = MAX(record.threads, id_set_count(&cpus[i]));
		record.nodes = MAX(record.nodes, id_set_count(&nodes));
		id_set_unite(&record.cpus, &cpus[i]);
		id_set_subtract(&left, &cores);
		id_set_unite(&used, &cores);
	}
	memcpy(record.fingerprint, topology->fingerprint, sizeof(record.fingerprint));
	*ret_setup =
		(Setup){ record, TAKE_PTR(cpus), rotation_for(topology, &used, &record),
			 .changing = classes[probe_case->workload].changing,
			 .rewrites = classes[probe_case->workload].weights == WEIGHTS_PAST_L2 };
	ID_SET_FOREACH(core, &used)
		ret_setup->slowest_kind = MAX(ret_setup->slowest_kind, topology->cores[core].kind);
	return 0;
}

void setup_clear(Setup *setup)
{
	free(TAKE_PTR(setup->cpus));
}
