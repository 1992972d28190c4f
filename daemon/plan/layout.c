#include "daemon/plan/layout.h"

#include "daemon/plan/instance.h"

void slots_clear(Slots *slots)
{
	free(slots->items);
}

bool layout_is_one_a_node(const HostState *host)
{
	const Request *request = &host->input->request;

	return request_is_bandwidth_bound(request) && !host->memory &&
	       request->layout != LAYOUT_FILL;
}

/* What holds an instance on an idle host. */
static Domain domain_needed(const HostState *host, unsigned cores)
{
	IdSet socket = topology_fullest(host->topology, &host->allowed, DOMAIN_SOCKET);
	IdSet nodes = topology_nodes_of(host->topology, &socket);
	Domain domain = host_state_domain_for(host, &host->allowed, cores);
	unsigned workers = request_workers(&host->input->request);

	if (workers > 1 && host_state_worker_domain(host, cores / workers) > DOMAIN_NODE)
		return DOMAIN_HOST;
	if (host->memory <= host->largest_node)
		return domain;
	return host->memory <= topology_bytes_of(host->topology, &nodes)
		       ? MAX(domain, DOMAIN_SOCKET)
		       : DOMAIN_HOST;
}

/* What is left over here and there, of cores or of memory, makes no instance worth having. */
static bool is_made_of_leftovers(const HostState *host, const Placement *placement, Domain needed)
{
	IdSet reach = placement->cores;

	if (host->memory && id_set_count(&placement->mems) > 1) {
		IdSet beside = topology_cores_on(host->topology, &host->allowed, &placement->mems);

		id_set_unite(&reach, &beside);
	}
	return host_state_domain_for(host, &reach, id_set_count(&reach)) > needed;
}

/* Takes them from `trial`. */
static int find_slots(HostState *trial, unsigned cores, unsigned count, Slots *slots)
{
	Domain needed = domain_needed(trial, cores + trial->input->request.spare);
	IdSet open = trial->allowed;

	while (slots->count < count) {
		Placement placement = { .memory = trial->input->request.memory };

		if (instance_place_free(trial, &open, cores, &placement) < 0 ||
		    is_made_of_leftovers(trial, &placement, needed))
			break;
		host_state_take(trial, &placement);
		if (ARRAY_APPEND(slots->items, slots->count, placement) < 0)
			return -ENOMEM;
		if (layout_is_one_a_node(trial)) {
			IdSet nodes = topology_nodes_of(trial->topology, &placement.cores);
			IdSet beside = topology_cores_on(trial->topology, &open, &nodes);

			id_set_subtract(&open, &beside);
		}
	}
	return 0;
}

static bool are_alike(const Topology *topology, int first, int second)
{
	const Core *a = &topology->cores[first], *b = &topology->cores[second];

	return a->node == b->node && a->socket == b->socket && a->kind == b->kind;
}

/* Those of `unused` that have the node, the socket and the kind of one of `cores`. */
static IdSet cores_like(const Topology *topology, const IdSet *cores, const IdSet *unused)
{
	IdSet found = {};
	int last = -1;

	ID_SET_FOREACH(core, cores) {
		if (last >= 0 && are_alike(topology, last, core))
			continue;
		last = core;
		ID_SET_FOREACH(other, unused)
			if (are_alike(topology, core, other))
				id_set_add(&found, other);
	}
	return found;
}

/* Gives an instance its next even size, if `unused` has such cores and `left` allows them. */
static bool widen(const HostState *host, IdSet *cores, IdSet *unused, unsigned *left)
{
	const Request *request = &host->input->request;
	unsigned workers = request_workers(request), count = id_set_count(cores);
	unsigned each = (count - request->spare) / workers,
		 more = size_even(each + 1) > each ? 1 : 2;
	IdSet beside = cores_like(host->topology, cores, unused);

	/* Workers on several nodes have whole parts on each, which would not stay so. */
	if (workers * more > MIN(id_set_count(&beside), *left) || each + more > size_limit(host) ||
	    (workers > 1 && host_state_domain_for(host, cores, count) > DOMAIN_NODE))
		return false;
	for (unsigned i = 0; i < workers * more; i++) {
		IdSet emptiest = topology_fullest(host->topology, &beside, DOMAIN_NODE);
		int core = id_set_first(&emptiest);

		id_set_add(cores, core);
		id_set_remove(&beside, core);
		id_set_remove(unused, core);
		--*left;
	}
	return true;
}

/* Gives each as many cores of each node and kind as it has now, but next to each other. */
static int gather(const HostState *host, Slots *slots)
{
	IdSet unused = host->free;

	id_set_subtract(&unused, &host->isolated);
	ARRAY_FOREACH(slot, slots->items, slots->count) {
		IdSet left = slot->cores;

		slot->cores = (IdSet){};
		while (!id_set_is_empty(&left)) {
			IdSet one = {}, alike, offered, cores, mems;
			int r;

			id_set_add(&one, id_set_first(&left));
			alike = cores_like(host->topology, &one, &left);
			offered = cores_like(host->topology, &one, &unused);
			r = host_state_pick(host, &offered,
					    &(Need){ id_set_count(&alike), .part = 1 }, &cores,
					    &mems);
			if (r < 0)
				return r;
			id_set_unite(&slot->cores, &cores);
			id_set_subtract(&unused, &cores);
			id_set_subtract(&left, &alike);
		}
	}
	return 0;
}

/* In rounds, so that the instances of a node differ by two cores at most. */
static int widen_all(const HostState *host, IdSet unused, unsigned left, Slots *slots)
{
	for (bool grew = true; grew; slots->widened |= grew) {
		grew = false;
		for (size_t i = slots->count; i-- > 0;)
			grew |= widen(host, &slots->items[i].cores, &unused, &left);
	}
	return slots->widened ? gather(host, slots) : 0;
}

int layout_find(const HostState *host, Slots *slots, Choice *ret_choice)
{
	const Request *request = &host->input->request;
	unsigned most = MIN(MIN(id_set_count(&host->free), host->quota_cores), host->user_cores);
	unsigned workers = request_workers(request), given = 0, cores, count;
	_cleanup_(host_state_clear) HostState trial = {};
	Choice choice;
	IdSet unused;
	int r;

	if (request->cores || request->threads || request->all_cores)
		given = size_given(host, &host->allowed, 1) / workers;
	choice = size_for_throughput(host, given, most / workers);
	cores = MAX(choice.cores * workers, request->min_cores);
	count = host->on_reserved ? 0 : most / (cores + request->spare);
	if (request->layout != LAYOUT_FILL)
		count = MIN(count, choice.instances);
	r = host_state_copy(host, &trial);
	if (r >= 0)
		r = find_slots(&trial, cores, count, slots);
	if (r < 0)
		return r;

	unused = trial.free;
	id_set_subtract(&unused, &host->isolated);
	slots->capped = slots->count < count &&
			topology_most_cores_in(host->topology, &unused, DOMAIN_NODE) >=
				cores + request->spare;
	/* A measured size stands, unless memory allows fewer than it was measured with. */
	if (!given && (!choice.dtype || slots->capped))
		r = widen_all(host, unused, most - slots->count * (cores + request->spare), slots);
	if (slots->widened || slots->count * workers != choice.instances)
		choice.gflops = 0;
	*ret_choice = choice;
	return r;
}
