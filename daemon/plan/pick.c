/* Which cores: packed, so that whole L3 groups and nodes stay free. */
#include "daemon/plan/board.h"

#define ANY_PACKAGE (-1)

/* The cores that share both a package and a node. */
typedef struct Cell {
	unsigned first, end;
	unsigned package;
	unsigned memory_node; /* the nearest that the job may use */
	unsigned offered;
	unsigned taken;
	bool chosen;
} Cell;

typedef struct Picker {
	const Board *board;
	const IdSet *offered;
	const Need *need;
	int current_core;
	Cell *cells;
	size_t cell_count;
} Picker;

typedef struct Pick {
	IdSet cores;
	IdSet nodes; /* by index */
	unsigned cell_count;
} Pick;

/* Compares two lists of criteria, each of them the lower the better. */
static bool ranks_before(const uint64_t *a, const uint64_t *b, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (a[i] != b[i])
			return a[i] < b[i];
	return false;
}

/* Keeps the best of the candidates that it is given: evaluates to true for a new best. */
#define IMPROVES(best, ...)                                                                        \
	({                                                                                         \
		const uint64_t rank_[ELEMENTSOF(best)] = { __VA_ARGS__ };                          \
		bool better_ = ranks_before(rank_, (best), ELEMENTSOF(best));                      \
		if (better_)                                                                       \
			memcpy((best), rank_, sizeof(best));                                       \
		better_;                                                                           \
	})

/* Ordinary memory before HBM, PMEM and CXL. Returns -1 when there is no node. */
static int nearest_node(const Board *board, const IdSet *nodes, unsigned from)
{
	uint64_t best[2] = { UINT64_MAX };
	int nearest = -1;

	if (id_set_has(nodes, (int)from))
		return (int)from;
	ID_SET_FOREACH(node, nodes)
		if (IMPROVES(best, board->topology->nodes[node].core_count == 0,
			     topology_distance(board->topology, from, node)))
			nearest = node;
	return nearest;
}

static int find_cells(Picker *picker)
{
	const Board *board = picker->board;
	const Core *cores = board->topology->cores;

	for (unsigned i = 0; i < board->topology->core_count; i++) {
		Cell *cell;

		if (i == 0 || cores[i].node != cores[i - 1].node ||
		    cores[i].package != cores[i - 1].package) {
			if (!ARRAY_GROW(picker->cells, picker->cell_count))
				return -ENOMEM;
			picker->cells[picker->cell_count++] = (Cell){
				.first = i,
				.package = cores[i].package,
				.memory_node =
					nearest_node(board, &board->allowed_nodes, cores[i].node),
			};
		}
		cell = &picker->cells[picker->cell_count - 1];
		cell->end = i + 1;
		cell->offered += id_set_has(picker->offered, (int)i);
	}
	return 0;
}

static bool is_candidate(const Picker *picker, unsigned core, unsigned penalty, const IdSet *taken)
{
	return id_set_has(picker->offered, (int)core) && !id_set_has(taken, (int)core) &&
	       picker->board->cores[core].penalty == penalty;
}

/* From the fullest L3 group that has enough, or else from the one that has most. */
static unsigned take_from_best_l3(const Picker *picker, const Cell *cell, unsigned penalty,
				  unsigned count, IdSet *taken)
{
	const Core *cores = picker->board->topology->cores;
	unsigned best_first = 0, best_end = 0, done = 0, start;
	unsigned current = (unsigned)picker->current_core;
	uint64_t best[3] = { UINT64_MAX };

	for (unsigned first = cell->first, end; first < cell->end; first = end) {
		unsigned found = 0;

		for (end = first; end < cell->end && cores[end].l3 == cores[first].l3; end++)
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

static void count_penalties(const Picker *picker, const Cell *cell, unsigned counts[PENALTY_END])
{
	for (unsigned core = cell->first; core < cell->end; core++)
		counts[picker->board->cores[core].penalty] +=
			id_set_has(picker->offered, (int)core);
}

static void take_from_cell(const Picker *picker, const Cell *cell, unsigned count, IdSet *taken)
{
	unsigned counts[PENALTY_END] = {};

	count_penalties(picker, cell, counts);
	for (unsigned penalty = 0; penalty < PENALTY_END; penalty++)
		while (count && counts[penalty]) {
			unsigned done = take_from_best_l3(picker, cell, penalty, count, taken);

			count -= done;
			counts[penalty] -= done;
		}
}

static uint64_t least_penalty(const Picker *picker, const Cell *cell, unsigned count)
{
	unsigned counts[PENALTY_END] = {};
	uint64_t sum = 0;

	count_penalties(picker, cell, counts);
	for (unsigned penalty = 0; penalty < PENALTY_END; penalty++) {
		sum += (uint64_t)penalty * MIN(count, counts[penalty]);
		count -= MIN(count, counts[penalty]);
	}
	return sum;
}

static bool is_preferred(const Picker *picker, const Cell *cell)
{
	const Board *board = picker->board;

	return id_set_has(&board->input->preferred_nodes,
			  board->topology->nodes[cell->memory_node].id);
}

static bool has_own_memory(const Picker *picker, const Cell *cell)
{
	return cell->memory_node == picker->board->topology->cores[cell->first].node;
}

static bool pick_one_cell(const Picker *picker, Pick *pick)
{
	unsigned count = picker->need->cores + picker->need->spare;
	unsigned current = (unsigned)picker->current_core;
	uint64_t best[5] = { UINT64_MAX };
	const Cell *winner = NULL;

	ARRAY_FOREACH(cell, picker->cells, picker->cell_count)
		if (cell->offered >= count &&
		    picker->board->node_room[cell->memory_node] >= picker->need->memory &&
		    IMPROVES(best, least_penalty(picker, cell, count),
			     !has_own_memory(picker, cell), !is_preferred(picker, cell),
			     cell->offered, current < cell->first || current >= cell->end))
			winner = cell;
	if (!winner)
		return false;
	take_from_cell(picker, winner, count, &pick->cores);
	id_set_add(&pick->nodes, (int)winner->memory_node);
	return true;
}

uint64_t board_room(const Board *board, const IdSet *nodes)
{
	uint64_t room = 0;

	ID_SET_FOREACH(node, nodes)
		room += board->node_room[node];
	return room;
}

/* Beside the first if there is one, and with as many cores as can be had. */
static Cell *next_cell(const Picker *picker, int package, const Cell *first)
{
	const Board *board = picker->board;
	uint64_t best[5] = { UINT64_MAX };
	Cell *winner = NULL;

	ARRAY_FOREACH(cell, picker->cells, picker->cell_count)
		if (!cell->chosen && cell->offered &&
		    (package == ANY_PACKAGE || cell->package == (unsigned)package) &&
		    IMPROVES(best, first && cell->package != first->package,
			     ID_SET_SIZE - cell->offered,
			     first ? topology_distance(board->topology, first->memory_node,
						       cell->memory_node)
				   : 0,
			     !is_preferred(picker, cell),
			     UINT64_MAX - board->node_room[cell->memory_node]))
			winner = cell;
	return winner;
}

/* In turns, so that the nodes get even shares. */
static void deal(Picker *picker, unsigned count, unsigned step)
{
	while (count)
		ARRAY_FOREACH(cell, picker->cells, picker->cell_count)
			if (count && cell->chosen && cell->taken + step <= cell->offered) {
				cell->taken += step;
				count -= step;
			}
}

static bool add_memory_nodes(const Picker *picker, int package, Pick *pick)
{
	const Board *board = picker->board;
	unsigned from = id_set_first(&pick->nodes);
	IdSet more = board->allowed_nodes;

	id_set_subtract(&more, &pick->nodes);
	if (package != ANY_PACKAGE)
		ID_SET_FOREACH(node, &more)
			if (board->topology->nodes[node].package != (unsigned)package ||
			    board->topology->nodes[node].core_count == 0)
				id_set_remove(&more, node);
	while (board_room(board, &pick->nodes) < picker->need->memory) {
		int node = nearest_node(board, &more, from);

		if (node < 0)
			return false;
		id_set_remove(&more, node);
		id_set_add(&pick->nodes, node);
	}
	return true;
}

static int pick_cells(Picker *picker, int package, Pick *pick)
{
	const Need *need = picker->need;
	unsigned offered = 0, in_parts = 0;
	const Cell *first = NULL;
	bool enough = false;

	ARRAY_FOREACH(cell, picker->cells, picker->cell_count) {
		cell->chosen = false;
		cell->taken = 0;
	}
	for (Cell *cell; (cell = next_cell(picker, package, first));) {
		first = first ?: cell;
		cell->chosen = true;
		pick->cell_count++;
		id_set_add(&pick->nodes, (int)cell->memory_node);
		offered += cell->offered;
		in_parts += cell->offered - cell->offered % need->part;
		enough = in_parts >= need->cores && offered >= need->cores + need->spare;
		if (enough && pick->cell_count >= need->spread &&
		    board_room(picker->board, &pick->nodes) >= need->memory)
			break;
	}
	if (!enough || (package != ANY_PACKAGE && pick->cell_count < need->spread))
		return -EBUSY;
	if (!add_memory_nodes(picker, package, pick))
		return -ENOSPC;
	deal(picker, need->cores, need->part);
	deal(picker, need->spare, 1);
	ARRAY_FOREACH(cell, picker->cells, picker->cell_count)
		if (cell->taken)
			take_from_cell(picker, cell, cell->taken, &pick->cores);
	return 0;
}

static bool pick_one_package(Picker *picker, Pick *ret_pick)
{
	uint64_t best[3] = { UINT64_MAX };

	for (unsigned package = 0; package < picker->board->topology->package_count; package++) {
		uint64_t penalty = 0, offered = 0;
		Pick pick = {};

		if (pick_cells(picker, (int)package, &pick) < 0)
			continue;
		ID_SET_FOREACH(core, &pick.cores)
			penalty += picker->board->cores[core].penalty;
		ARRAY_FOREACH(cell, picker->cells, picker->cell_count)
			offered += cell->package == package ? cell->offered : 0;
		if (IMPROVES(best, pick.cell_count, penalty, offered))
			*ret_pick = pick;
	}
	return best[0] != UINT64_MAX;
}

int board_pick(const Board *board, const IdSet *offered, const Need *need, IdSet *ret_cores,
	       IdSet *ret_mems)
{
	int cpu = board->input->current_cpu, r;
	Picker picker = {
		.board = board,
		.offered = offered,
		.need = need,
		.current_core =
			cpu >= 0 && cpu < ID_SET_SIZE ? board->topology->core_of_cpu[cpu] : -1,
	};
	Pick pick = {};

	r = find_cells(&picker);
	if (r >= 0 && !(need->spread <= 1 && pick_one_cell(&picker, &pick)) &&
	    !pick_one_package(&picker, &pick))
		r = pick_cells(&picker, ANY_PACKAGE, &pick);
	free(picker.cells);
	if (r < 0)
		return r;
	*ret_cores = pick.cores;
	*ret_mems = (IdSet){};
	ID_SET_FOREACH(node, &pick.nodes)
		id_set_add(ret_mems, board->topology->nodes[node].id);
	return 0;
}
