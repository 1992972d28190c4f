/* Which nodes or sockets the workers of one job get. */
#include "daemon/plan/host-state.h"
#include "daemon/plan/rank.h"

/* The offered cores of one node or socket. */
typedef struct Bin {
	IdSet cores;
	unsigned size, quiet; /* of which no other program keeps busy */
	unsigned socket;
	unsigned decoding;
	uint64_t room;
	unsigned workers, spare;
} Bin;

typedef struct Bins {
	Bin *items;
	size_t count;
} Bins;

static void bins_clear(Bins *bins)
{
	free(bins->items);
}

Domain host_state_worker_domain(const HostState *host, unsigned cores)
{
	Domain domain = host_state_domain_for(host, &host->allowed, cores);

	return host->memory / request_workers(&host->input->request) > host->largest_node
		       ? MAX(domain, DOMAIN_SOCKET)
		       : domain;
}

static Bin bin_of(const HostState *host, IdSet cores)
{
	const Topology *topology = host->topology;
	IdSet nodes = topology_nodes_of(topology, &cores);
	Bin bin = { cores, id_set_count(&cores),
		    .socket = topology->cores[id_set_first(&cores)].socket };

	id_set_subtract(&cores, &host->busy);
	bin.quiet = id_set_count(&cores);
	ID_SET_FOREACH(id, &nodes) {
		unsigned node = topology_node_index(topology, id);

		bin.room += host->nodes[node].room;
		bin.decoding += host_state_pressure(host, node).on_node;
	}
	return bin;
}

static Bin *bin_for_worker(const HostState *host, const Bins *bins, unsigned part, uint64_t memory)
{
	bool packs = host->input->request.distribute == DISTRIBUTION_PACK;
	uint64_t best[5] = { UINT64_MAX };
	Bin *winner = NULL;

	ARRAY_FOREACH(bin, bins->items, bins->count) {
		unsigned workers = bin->workers + 1, in_socket = 0;

		ARRAY_FOREACH(other, bins->items, bins->count)
			in_socket += other->socket == bin->socket ? other->workers : 0;
		if (bin->size >= workers * part &&
		    IMPROVES(best, bin->room / workers < memory, bin->quiet < workers * part,
			     packs ? ID_SET_SIZE - workers : bin->decoding + workers * part,
			     in_socket, packs ? bin->size : ID_SET_SIZE - bin->size))
			winner = bin;
	}
	return winner;
}

/* Spare cores go beside the workers if they can. */
static int deal(const HostState *host, const Bins *bins, const Need *need)
{
	unsigned workers = need->cores / need->part, spare = need->spare;

	for (unsigned i = 0; i < workers; i++) {
		Bin *bin = bin_for_worker(host, bins, need->part, need->memory / workers);

		if (!bin)
			return -EBUSY;
		bin->workers++;
	}
	for (int used = 1; used >= 0; used--)
		ARRAY_FOREACH(bin, bins->items, bins->count)
			if ((bin->workers > 0) == used) {
				bin->spare = MIN(spare, bin->size - bin->workers * need->part);
				spare -= bin->spare;
			}
	return spare ? -EBUSY : 0;
}

int host_state_pick_parts(const HostState *host, const IdSet *offered, const Need *need,
			  Domain domain, IdSet *ret_cores, IdSet *ret_mems)
{
	uint64_t memory_each = need->memory / (need->cores / need->part), room = 0;
	_cleanup_(bins_clear) Bins bins = {};
	IdSet cores = {}, mems = {};
	int r = 0;

	for (IdSet left = *offered; r >= 0 && !id_set_is_empty(&left);)
		r = ARRAY_APPEND(bins.items, bins.count,
				 bin_of(host, topology_take_domain(host->topology, &left, domain)));
	if (r >= 0)
		r = deal(host, &bins, need);
	if (r < 0)
		return r;
	ARRAY_FOREACH(bin, bins.items, bins.count) {
		Need here = { bin->workers * need->part, bin->spare, .part = 1,
			      .memory = bin->workers * memory_each };
		IdSet its_cores, its_mems;

		if (here.cores + here.spare == 0)
			continue;
		r = host_state_pick(host, &bin->cores, &here, &its_cores, &its_mems);
		if (r < 0)
			return r;
		id_set_unite(&cores, &its_cores);
		id_set_unite(&mems, &its_mems);
	}
	/* Two bins may have counted on the same other node. */
	ID_SET_FOREACH(id, &mems)
		room += host->nodes[topology_node_index(host->topology, id)].room;
	if (room < need->memory && host_state_room(host, &host->allowed_nodes) < need->memory)
		return -ENOSPC;
	if (room < need->memory)
		host_state_add_all_memory(host, &mems);
	*ret_cores = cores;
	*ret_mems = mems;
	return 0;
}
