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

/* What is left over on each node, of cores or of memory, makes no instance worth having. */
static bool is_made_of_leftovers(const HostState *host, const Placement *placement)
{
	Domain fits = host_state_domain_for(host, &host->allowed, id_set_count(&placement->cores));

	if (host->memory > host->largest_node)
		return false;
	if (fits == DOMAIN_NODE && host->memory && id_set_count(&placement->mems) > 1)
		return true;
	return host_state_domain_for(host, &placement->cores, id_set_count(&placement->cores)) >
	       fits;
}

/* Takes them from `trial`. */
static int find_slots(HostState *trial, unsigned cores, unsigned count, Slots *slots)
{
	IdSet open = trial->allowed;

	while (slots->count < count) {
		Placement placement = { .memory = trial->input->request.memory };
		Slot slot = { .cores = cores };

		if (instance_place_free(trial, &open, cores, &placement) < 0 ||
		    is_made_of_leftovers(trial, &placement))
			break;
		host_state_take(trial, &placement);
		for (IdSet left = trial->allowed; !id_set_is_empty(&left);) {
			IdSet node = topology_take_domain(trial->topology, &left, DOMAIN_NODE);

			if (id_set_overlaps(&node, &placement.cores))
				id_set_unite(&slot.within, &node);
		}
		if (ARRAY_APPEND(slots->items, slots->count, slot) < 0)
			return -ENOMEM;
		if (layout_is_one_a_node(trial)) {
			IdSet nodes = topology_nodes_of(trial->topology, &placement.cores);
			IdSet beside = topology_cores_on(trial->topology, &open, &nodes);

			id_set_subtract(&open, &beside);
		}
	}
	return 0;
}

/* Gives a slot its next even size, if `unused` has the cores beside it and `left` allows them. */
static bool widen(const HostState *host, Slot *slot, IdSet *unused, unsigned *left)
{
	unsigned workers = request_workers(&host->input->request), each = slot->cores / workers;
	unsigned step = workers * (size_even(each + 1) > each ? 1 : 2);
	IdSet beside = slot->within;

	id_set_intersect(&beside, unused);
	if (step > MIN(id_set_count(&beside), *left) || each + step / workers > size_limit(host))
		return false;
	slot->cores += step;
	*left -= step;
	for (int core = -1; step > 0; step--)
		id_set_remove(unused, core = id_set_next(&beside, core));
	return true;
}

/* In rounds, so that the instances of a node differ by two cores at most. */
static void widen_all(const HostState *host, IdSet unused, unsigned left, Slots *slots)
{
	for (bool grew = true; grew; slots->widened |= grew) {
		grew = false;
		for (size_t i = slots->count; i-- > 0;)
			grew |= widen(host, &slots->items[i], &unused, &left);
	}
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
	/* A measured size stands, unless memory allows fewer instances than it was measured with.
	 */
	if (!given &&
	    (!choice.dtype || (slots->count < count &&
			       topology_most_cores_in(host->topology, &unused, DOMAIN_NODE) >=
				       cores + request->spare)))
		widen_all(host, unused, most - slots->count * (cores + request->spare), slots);
	if (slots->widened || slots->count == 0)
		choice.gflops = 0;
	*ret_choice = choice;
	return 0;
}
