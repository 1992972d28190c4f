/* Which cores: packed, so that whole L3 groups and nodes stay free, unless the job is spread. */
#include "daemon/plan/host-state.h"
#include "daemon/plan/rank.h"

#define ANY_SOCKET (-1)

/* The cores that share both a socket and a node. */
typedef struct CoreGroup {
	unsigned first, end;
	unsigned socket;
	unsigned memory_node; /* the nearest that the job may use */
	unsigned remoteness;  /* of that node; 0 for its own */
	Pressure pressure;
	uint64_t load; /* of its node, in hundredths of a core, if other jobs are on its cores */
	unsigned offered, offered_in_socket;
	unsigned taken;
	bool chosen;
} CoreGroup;

typedef struct Picker {
	const HostState *host;
	const IdSet *offered;
	const Need *need;
	int current_core;
	CoreGroup *groups;
	size_t group_count;
} Picker;

typedef struct Pick {
	IdSet cores;
	IdSet nodes; /* by index */
	unsigned group_count;
} Pick;

/* Ordinary memory before HBM, PMEM and CXL. Returns -1 when there is no node. */
static int nearest_node(const HostState *host, const IdSet *nodes, unsigned from)
{
	uint64_t best[2] = { UINT64_MAX };
	int nearest = -1;

	if (id_set_has(nodes, (int)from))
		return (int)from;
	ID_SET_FOREACH(node, nodes)
		if (IMPROVES(best, host->topology->nodes[node].core_count == 0,
			     topology_distance(host->topology, from, node)))
			nearest = node;
	return nearest;
}

static CoreGroup group_at(const HostState *host, unsigned first)
{
	const Core *core = &host->topology->cores[first];
	unsigned node = nearest_node(host, &host->allowed_nodes, core->node);

	return (CoreGroup){
		.first = first,
		.socket = core->socket,
		.memory_node = node,
		.remoteness = node == core->node
				      ? 0
				      : 2 * topology_distance(host->topology, core->node, node) +
						(host->topology->nodes[node].beside != core->node),
		.pressure = host_state_pressure(host, node),
	};
}

static int find_groups(Picker *picker)
{
	const HostState *host = picker->host;
	const Core *cores = host->topology->cores;

	for (unsigned i = 0; i < host->topology->core_count; i++) {
		CoreGroup *group;

		if (i == 0 || cores[i].node != cores[i - 1].node ||
		    cores[i].socket != cores[i - 1].socket) {
			if (ARRAY_APPEND(picker->groups, picker->group_count, group_at(host, i)) <
			    0)
				return -ENOMEM;
		}
		group = &picker->groups[picker->group_count - 1];
		group->end = i + 1;
		if (!id_set_has(picker->offered, (int)i))
			continue;
		group->offered++;
		if (host->cores[i].penalty & PENALTY_USED)
			group->load = (uint64_t)(100 * host->nodes[cores[i].node].load);
	}
	ARRAY_FOREACH(group, picker->groups, picker->group_count)
		ARRAY_FOREACH(other, picker->groups, picker->group_count)
			group->offered_in_socket +=
				other->socket == group->socket ? other->offered : 0;
	return 0;
}

static bool is_candidate(const Picker *picker, unsigned core, unsigned penalty, const IdSet *taken)
{
	return id_set_has(picker->offered, (int)core) && !id_set_has(taken, (int)core) &&
	       picker->host->cores[core].penalty == penalty;
}

/* From the fullest L3 group that has enough, or else from the one that has most. */
static unsigned take_from_best_l3(const Picker *picker, const CoreGroup *group, unsigned penalty,
				  unsigned count, IdSet *taken)
{
	const Core *cores = picker->host->topology->cores;
	unsigned best_first = 0, best_end = 0, done = 0, start;
	unsigned current = (unsigned)picker->current_core;
	uint64_t best[3] = { UINT64_MAX };

	for (unsigned first = group->first, end; first < group->end; first = end) {
		unsigned found = 0;

		for (end = first; end < group->end && cores[end].l3 == cores[first].l3; end++)
			found += is_candidate(picker, end, penalty, taken);
		if (found && IMPROVES(best, found < count ? count - found : 0, found,
				      current < first || current >= end)) {
			best_first = first;
			best_end = end;
		}
	}
	start = current >= best_first && current < best_end
			? MIN(current - best_first, MAX(best_end - best_first, count) - count)
			: 0;
	for (unsigned i = 0; i < best_end - best_first && done < count; i++) {
		unsigned core = best_first + (start + i) % (best_end - best_first);

		if (is_candidate(picker, core, penalty, taken)) {
			id_set_add(taken, (int)core);
			done++;
		}
	}
	return done;
}

static void take_from_group(const Picker *picker, const CoreGroup *group, unsigned count,
			    IdSet *taken)
{
	for (unsigned penalty = 0, done; penalty < PENALTY_END; penalty++)
		while (count && (done = take_from_best_l3(picker, group, penalty, count, taken)))
			count -= done;
}

static uint64_t least_penalty(const Picker *picker, const CoreGroup *group, unsigned count)
{
	unsigned counts[PENALTY_END] = {};
	uint64_t sum = 0;

	for (unsigned core = group->first; core < group->end; core++)
		counts[picker->host->cores[core].penalty] += id_set_has(picker->offered, (int)core);
	for (unsigned penalty = 0; penalty < PENALTY_END; penalty++) {
		sum += (uint64_t)(penalty & ~PENALTY_USED) * MIN(count, counts[penalty]);
		count -= MIN(count, counts[penalty]);
	}
	return sum;
}

static bool is_preferred(const Picker *picker, const CoreGroup *group)
{
	const HostState *host = picker->host;

	return id_set_has(&host->input->preferred_nodes,
			  host->topology->nodes[group->memory_node].id);
}

/* A sort key that puts the emptiest group first if the job asks to be spread; else 0. */
static unsigned use_if_spread(const Picker *picker, unsigned offered)
{
	return picker->host->input->request.distribute == DISTRIBUTION_SPREAD
		       ? ID_SET_SIZE - offered
		       : 0;
}

static bool pick_one_group(const Picker *picker, Pick *pick)
{
	unsigned count = picker->need->cores + picker->need->spare;
	unsigned current = (unsigned)picker->current_core;
	uint64_t best[10] = { UINT64_MAX };
	const CoreGroup *winner = NULL;

	ARRAY_FOREACH(group, picker->groups, picker->group_count)
		if (group->offered >= count &&
		    picker->host->nodes[group->memory_node].room >= picker->need->memory &&
		    IMPROVES(best, least_penalty(picker, group, count), group->remoteness,
			     group->load, group->pressure.on_node, group->pressure.on_socket,
			     use_if_spread(picker, group->offered),
			     use_if_spread(picker, group->offered_in_socket),
			     !is_preferred(picker, group), group->offered,
			     current < group->first || current >= group->end))
			winner = group;
	if (!winner)
		return false;
	take_from_group(picker, winner, count, &pick->cores);
	id_set_add(&pick->nodes, (int)winner->memory_node);
	return true;
}

/* The group to add next: in the socket of `first`, if any, and with the most cores. */
static CoreGroup *next_group(const Picker *picker, int socket, const CoreGroup *first)
{
	const HostState *host = picker->host;
	uint64_t best[8] = { UINT64_MAX };
	CoreGroup *winner = NULL;

	ARRAY_FOREACH(group, picker->groups, picker->group_count)
		if (!group->chosen && group->offered &&
		    (socket == ANY_SOCKET || group->socket == (unsigned)socket) &&
		    IMPROVES(best, first && group->socket != first->socket,
			     ID_SET_SIZE - group->offered, group->remoteness, group->load,
			     group->pressure.on_node,
			     first ? topology_distance(host->topology, first->memory_node,
						       group->memory_node)
				   : 0,
			     !is_preferred(picker, group),
			     UINT64_MAX - host->nodes[group->memory_node].room))
			winner = group;
	return winner;
}

/* Round robin, so that the nodes get even shares. */
static void deal(Picker *picker, unsigned count, unsigned step)
{
	while (count)
		ARRAY_FOREACH(group, picker->groups, picker->group_count)
			if (count && group->chosen && group->taken + step <= group->offered) {
				group->taken += step;
				count -= step;
			}
}

static bool add_memory_nodes(const Picker *picker, int socket, Pick *pick)
{
	const HostState *host = picker->host;
	unsigned from = id_set_first(&pick->nodes);
	IdSet more = host->allowed_nodes;

	id_set_subtract(&more, &pick->nodes);
	if (socket != ANY_SOCKET)
		ID_SET_FOREACH(node, &more)
			if (host->topology->nodes[node].socket != (unsigned)socket ||
			    host->topology->nodes[node].core_count == 0)
				id_set_remove(&more, node);
	while (host_state_room(host, &pick->nodes) < picker->need->memory) {
		int node = nearest_node(host, &more, from);

		if (node < 0)
			return false;
		id_set_remove(&more, node);
		id_set_add(&pick->nodes, node);
	}
	return true;
}

static int pick_groups(Picker *picker, int socket, Pick *pick)
{
	const Need *need = picker->need;
	unsigned offered = 0, in_parts = 0;
	const CoreGroup *first = NULL;
	bool enough = false;

	ARRAY_FOREACH(group, picker->groups, picker->group_count) {
		group->chosen = false;
		group->taken = 0;
	}
	for (CoreGroup *group; (group = next_group(picker, socket, first));) {
		first = first ?: group;
		group->chosen = true;
		pick->group_count++;
		id_set_add(&pick->nodes, (int)group->memory_node);
		offered += group->offered;
		in_parts += group->offered - group->offered % need->part;
		enough = in_parts >= need->cores && offered >= need->cores + need->spare;
		if (enough && pick->group_count >= need->spread &&
		    host_state_room(picker->host, &pick->nodes) >= need->memory)
			break;
	}
	if (!enough || (socket != ANY_SOCKET && pick->group_count < need->spread))
		return -EBUSY;
	if (!add_memory_nodes(picker, socket, pick))
		return -ENOSPC;
	deal(picker, need->cores, need->part);
	deal(picker, need->spare, 1);
	ARRAY_FOREACH(group, picker->groups, picker->group_count)
		if (group->taken)
			take_from_group(picker, group, group->taken, &pick->cores);
	return 0;
}

static bool pick_one_socket(Picker *picker, Pick *ret_pick)
{
	uint64_t best[7] = { UINT64_MAX };

	for (unsigned socket = 0; socket < picker->host->topology->socket_count; socket++) {
		uint64_t penalty = 0, remoteness = 0, load = 0, pressure = 0, offered = 0;
		Pick pick = {};

		if (pick_groups(picker, (int)socket, &pick) < 0)
			continue;
		ID_SET_FOREACH(core, &pick.cores)
			penalty += picker->host->cores[core].penalty & ~PENALTY_USED;
		ARRAY_FOREACH(group, picker->groups, picker->group_count)
			if (group->chosen) {
				remoteness += group->remoteness;
				load += group->load;
				pressure += group->pressure.on_node;
				offered = group->offered_in_socket;
			}
		if (IMPROVES(best, pick.group_count, penalty, remoteness, load, pressure,
			     use_if_spread(picker, offered), offered))
			*ret_pick = pick;
	}
	return best[0] != UINT64_MAX;
}

int host_state_pick(const HostState *host, const IdSet *offered, const Need *need, IdSet *ret_cores,
		    IdSet *ret_mems)
{
	int cpu = host->input->current_cpu, r;
	Picker picker = {
		.host = host,
		.offered = offered,
		.need = need,
		.current_core =
			cpu >= 0 && cpu < ID_SET_SIZE ? host->topology->core_of_cpu[cpu] : -1,
	};
	Pick pick = {};

	r = find_groups(&picker);
	if (r >= 0 && !(need->spread <= 1 && pick_one_group(&picker, &pick)) &&
	    !pick_one_socket(&picker, &pick))
		r = pick_groups(&picker, ANY_SOCKET, &pick);
	free(picker.groups);
	if (r < 0)
		return r;
	*ret_cores = pick.cores;
	*ret_mems = (IdSet){};
	ID_SET_FOREACH(node, &pick.nodes)
		id_set_add(ret_mems, host->topology->nodes[node].id);
	return 0;
}
