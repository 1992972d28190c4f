/* Seeded requests and releases on many machines, checked against a simple count. */
#include "daemon/plan/bounds.h"
#include "daemon/plan/size.h"
#include "lib/text.h"
#include "tests/unit/scene.h"

/* The plain build runs all the seeds. A sanitizer is several times slower, and needs only some. */
#ifdef __SANITIZE_ADDRESS__
#define SEEDS 4
#else
#define SEEDS 20
#endif
#define STEPS 150

typedef struct Run {
	Scene *scene;
	const char *source;
	unsigned short random[3];
	unsigned seed, step;
	char options[256];
} Run;

#define CHECK(run, condition)                                                                      \
	do {                                                                                       \
		if (!(condition))                                                                  \
			fail_msg("%s\n  on %s, seed %u, step %u: %s\n  last error: %s\n  %s",      \
				 #condition, (run)->source, (run)->seed, (run)->step,              \
				 (run)->options, (run)->scene->error.message,                      \
				 (run)->scene->plan.reason);                                       \
	} while (0)

static unsigned below(Run *run, unsigned limit)
{
	return nrand48(run->random) % limit;
}

static void draw_budget(Run *run)
{
	const Topology *topology = run->scene->topology;
	Budget *budget = &run->scene->input.budget;

	*budget = (Budget){};
	if (below(run, 3) == 0)
		ID_SET_FOREACH(cpu, &topology->cpus)
			if (below(run, 3))
				id_set_add(&budget->cpus, cpu);
	if (below(run, 5) == 0)
		budget->quota = 0.5 + below(run, 2 * topology->core_count) / 2.0;
}

static void draw_request(Run *run)
{
	const Topology *topology = run->scene->topology;
	static const char *const extras[] = {
		"smt",
		"spare=1",
		"instances=2",
		"instances=3",
		"instances=fill",
		"instances=per-node",
		"workers=2",
		"elastic",
		"goal=throughput",
		"workload=batch",
		"workload=small",
		"workload=decode",
		"instances=per-socket",
		"workers=3",
		"distribute=spread",
		"distribute=pack",
	};
	PlanInput *input = &run->scene->input;
	unsigned most =
		below(run, 4) ? MAX(topology->core_count / 6, 2U) : topology->core_count + 1;

	run->options[0] = '\0';
	if (below(run, 4))
		text_append(run->options, sizeof(run->options), "cores=%u", 1 + below(run, most));
	for (unsigned i = below(run, 3); i > 0; i--)
		text_append(run->options, sizeof(run->options), " %s",
			    extras[below(run, ELEMENTSOF(extras))]);
	run->scene->follows = below(run, 2);
	input->uid = below(run, 3);
	input->share_if_full = below(run, 8) == 0;
	input->current_cpu = below(run, 2) ? -1 : (int)below(run, 64);
	input->busy_cpus = (IdSet){};
	id_set_add(&input->busy_cpus, (int)below(run, 64));
}

static IdSet budget_cpus(const Scene *scene)
{
	IdSet cpus = scene->topology->cpus;

	if (!id_set_is_empty(&scene->input.budget.cpus))
		id_set_intersect(&cpus, &scene->input.budget.cpus);
	return cpus;
}

static void check_shared(Run *run, const Placement *placement)
{
	const Scene *scene = run->scene;
	IdSet cpus = budget_cpus(scene), allowed = topology_cores_of(scene->topology, &cpus),
	      firm = {};

	LEASES_FOREACH(lease, &scene->leases)
		if (lease->placement.kind == LEASE_FIRM && lease->uid != scene->input.uid)
			id_set_unite(&firm, &lease->placement.cores);
	CHECK(run, !id_set_overlaps(&placement->cores, &firm) || id_set_contains(&firm, &allowed));
}

/* Where one does span sockets, the user is told why, and check_reason() sees that this is true. */
static void check_workers_are_in_sockets(Run *run, const Placement *placement)
{
	const Scene *scene = run->scene;
	IdSet cpus = budget_cpus(scene), allowed = topology_cores_of(scene->topology, &cpus);
	unsigned socket = topology_most_cores_in(scene->topology, &allowed, DOMAIN_SOCKET);
	bool told = placement->workers == 1 &&
		    placement->best_cores > socket; /* it is to grow into both */

	/* Sockets that have one memory are divided as one node. */
	told |= scene->topology->node_count == 1 && placement->kind == LEASE_ELASTIC;
	for (size_t i = 0; i < scene->plan.note_count; i++)
		told |= strstr(scene->plan.notes[i], " spans ") != NULL;
	for (unsigned worker = 0; worker < placement->workers; worker++) {
		IdSet part = placement_worker_cpus(scene->topology, placement, worker);
		IdSet cores = topology_cores_of(scene->topology, &part);

		if (topology_most_cores_in(scene->topology, &cores, DOMAIN_SOCKET) ==
			    id_set_count(&cores) ||
		    id_set_count(&cores) +
				    (placement->workers > 1 ? 0 : scene->input.request.spare) >
			    socket)
			continue;
		CHECK(run, placement->kind == LEASE_SHARED || told);
	}
}

static bool says(const Run *run, const char *words)
{
	return strstr(run->scene->plan.reason, words);
}

static void check_stated_size(Run *run)
{
	const Plan *plan = &run->scene->plan;
	unsigned fewest = NO_LIMIT, most = 0;
	char size[128] = "";
	bool shrinks = false;

	ARRAY_FOREACH(placement, plan->placements, plan->placement_count) {
		IdSet cores = placement_mask_cores(run->scene->topology, placement);

		fewest = MIN(fewest, id_set_count(&cores));
		most = MAX(most, id_set_count(&cores));
	}
	if (plan->placement_count > 1)
		text_append(size, sizeof(size), "%zu instances of ", plan->placement_count);
	if (fewest < most)
		text_append(size, sizeof(size), "%u to ", fewest);
	text_append(size, sizeof(size), "%u core", most);
	CHECK(run, startswith(plan->reason, size));
	CHECK(run, !says(run, "as asked") || plan->placements[0].kind == LEASE_FIRM);
	CHECK(run, says(run, "shared since") == (plan->placements[0].kind == LEASE_SHARED));
	ARRAY_FOREACH(shrink, plan->shrinks, plan->shrink_count)
		shrinks |= shrink->lease->placement.kind == LEASE_ELASTIC &&
			   id_set_count(&shrink->placement.cores) <
				   id_set_count(&shrink->lease->placement.cores);
	CHECK(run, says(run, "to make room") == shrinks);
	if (says(run, "rule of thumb") || says(run, "widened"))
		ARRAY_FOREACH(placement, plan->placements, plan->placement_count) {
			IdSet cpus = placement_worker_cpus(run->scene->topology, placement, 0);
			IdSet cores = topology_cores_of(run->scene->topology, &cpus);

			CHECK(run, placement->kind == LEASE_SHARED ||
					   size_even(id_set_count(&cores)) == id_set_count(&cores));
		}
}

/* Those on which neither the plan nor a firm lease has a core. */
static unsigned count_untouched_nodes(const Run *run)
{
	const Scene *scene = run->scene;
	IdSet taken = {}, nodes;

	ARRAY_FOREACH(placement, scene->plan.placements, scene->plan.placement_count)
		id_set_unite(&taken, &placement->cores);
	LEASES_FOREACH(lease, &scene->leases)
		if (lease->placement.kind == LEASE_FIRM)
			id_set_unite(&taken, &lease->placement.cores);
	nodes = topology_nodes_of(scene->topology, &taken);
	return scene->topology->node_count - id_set_count(&nodes);
}

/* Call it before the plan is committed. */
static void check_reason(Run *run)
{
	const Scene *scene = run->scene;
	const Topology *topology = scene->topology;
	const Placement used = placement_in_use(topology, scene->plan.placements), *first = &used;
	IdSet cpus = budget_cpus(scene), allowed = topology_cores_of(topology, &cpus);
	IdSet nodes = topology_nodes_of(topology, &first->cores);
	IdSet busy = topology_cores_of(topology, &scene->input.busy_cpus);
	FreeCores left = leases_free_cores(&scene->leases, topology, NULL, &(IdSet){}, NULL);
	IdSet unowned = first->kind == LEASE_FIRM ? left.unowned : left.unused;
	unsigned cores = id_set_count(&first->cores);
	char text[128];

	check_stated_size(run);
	snprintf(text, sizeof(text), "n node%s %s", plural(id_set_count(&nodes)),
		 SHORT_LIST(&nodes));
	CHECK(run, says(run, text));
	snprintf(text, sizeof(text), "memory policy %s", mem_policy_names[first->mem_policy]);
	CHECK(run, says(run, text));
	id_set_intersect(&unowned, &allowed);
	if (first->kind != LEASE_FIRM)
		id_set_subtract(&unowned, &busy);
	if (says(run, "one node is not enough"))
		CHECK(run, cores > topology_most_cores_in(topology, &allowed, DOMAIN_NODE));
	if (says(run, "no node has that many"))
		CHECK(run, cores > topology_most_cores_in(topology, &unowned, DOMAIN_NODE));
	if (says(run, "no socket has that many"))
		CHECK(run, cores > topology_most_cores_in(topology, &unowned, DOMAIN_SOCKET));
	CHECK(run, !says(run, "packed") || topology->node_count == 1 ||
			   !request_spreads(&scene->input.request));
	CHECK(run, !says(run, "a whole node stays") || count_untouched_nodes(run) >= 1);
	CHECK(run, !says(run, "whole nodes stay") || count_untouched_nodes(run) >= 2);
	CHECK(run, !says(run, "away from cores") || !id_set_overlaps(&busy, &first->cores));
	CHECK(run, !says(run, "for its workers") || first->workers > 1);
	if (says(run, "one a node at most"))
		CHECK(run, scene->plan.placement_count <= topology->node_count);
	CHECK(run, !says(run, "by the probe") && !says(run, "SMT") && !says(run, "Going by"));
}

static void check_granted(Run *run)
{
	const Scene *scene = run->scene;
	const Request *request = &scene->input.request;
	unsigned limit = budget_cpu_limit(&scene->input.budget), held = 0;
	IdSet allowed = budget_cpus(scene);

	CHECK(run, scene->plan.placement_count > 0 && scene->plan.reason[0]);
	CHECK(run, !request->instances || scene->plan.placement_count == request->instances);
	ARRAY_FOREACH(placement, scene->plan.placements, scene->plan.placement_count) {
		IdSet cores = topology_cores_of(scene->topology, &placement->cpus);
		IdSet mask = placement_mask(placement);
		unsigned count = id_set_count(&cores), cpus = id_set_count(&placement->cpus);

		CHECK(run, count > 0 && id_set_equal(&cores, &placement->cores));
		CHECK(run, id_set_contains(&allowed, &mask) && id_set_count(&mask) <= limit);
		CHECK(run, request->smt || cpus == count);
		CHECK(run, placement->threads >= 1 && placement->threads <= id_set_count(&mask));
		CHECK(run, !id_set_is_empty(&placement->mems));
		ID_SET_FOREACH(node, &placement->mems)
			CHECK(run, topology_node_index(scene->topology, node) >= 0);
		if (placement->kind == LEASE_FIRM)
			CHECK(run, count == request->cores + request->spare);
		if (request->cores && !request->elastic && !scene->input.share_if_full)
			CHECK(run, placement->kind == LEASE_FIRM);
		if (placement->kind == LEASE_SHARED)
			check_shared(run, placement);
		check_workers_are_in_sockets(run, placement);
		held += placement->kind == LEASE_SHARED ? 0 : cpus;
	}
	CHECK(run, held <= limit);
	ARRAY_FOREACH(shrink, scene->plan.shrinks, scene->plan.shrink_count)
		CHECK(run, shrink->lease->placement.kind != LEASE_FIRM &&
				   !id_set_is_empty(&shrink->placement.cores));
}

/* Surely: the budget's free cores, and each elastic lease's beyond its floor and half its threads.
 */
static unsigned obtainable(const Scene *scene, const IdSet *allowed)
{
	unsigned count = id_set_count(allowed);

	LEASES_FOREACH(lease, &scene->leases) {
		IdSet inside = placement_mask_cores(scene->topology, &lease->placement);
		unsigned outside = id_set_count(&inside), kept = outside;

		id_set_intersect(&inside, allowed);
		outside -= id_set_count(&inside);
		if (lease_own_kind(lease) == LEASE_ELASTIC)
			kept = MAX(howmany(lease_cores_for_threads(scene->topology, lease), 2),
				   id_set_is_empty(&lease->placement.borrowed_cpus) ? 1
										    : outside + 1);
		else if (lease->placement.kind == LEASE_SHARED)
			continue;
		count -= MIN(kept - MIN(kept, outside), count);
	}
	return count;
}

static void check_refused(Run *run, int code)
{
	const Scene *scene = run->scene;
	const Request *request = &scene->input.request;
	IdSet cpus = budget_cpus(scene), allowed = topology_cores_of(scene->topology, &cpus);
	unsigned wanted = (request->cores + request->spare) * MAX(request->instances, 1U);
	unsigned most = MIN(id_set_count(&allowed), budget_cpu_limit(&scene->input.budget));
	bool per_domain =
		request->layout == LAYOUT_PER_NODE || request->layout == LAYOUT_PER_SOCKET;

	CHECK(run, (code == -EBUSY || code == -ERANGE) && scene->error.message[0]);
	CHECK(run, request_is_sized(request) && !request->elastic);
	CHECK(run, code == -ERANGE || !scene->input.share_if_full || per_domain);
	/* These must also fit node by node, or count CPUs against the quota. */
	if (request->workers || per_domain || (request->smt && scene->input.budget.quota > 0))
		return;
	CHECK(run, (code == -ERANGE) == (wanted > most));
	CHECK(run, code == -ERANGE || wanted > obtainable(scene, &allowed));
}

static void check_disjoint(Run *run)
{
	IdSet held = {};

	LEASES_FOREACH(lease, &run->scene->leases) {
		IdSet cores = topology_cores_of(run->scene->topology, &lease->placement.cpus);

		if (lease->placement.kind == LEASE_SHARED)
			continue;
		CHECK(run, !id_set_overlaps(&held, &cores));
		id_set_unite(&held, &cores);
	}
}

/* Workers of every size, on the idle machine: none spans sockets if all could lie in one each. */
static void check_workers_on_idle(const char *source)
{
	SCENE(source);
	Run run = { scene, source };
	const Topology *topology = scene->topology;
	IdSet all = topology_cores_of(topology, &topology->cpus);

	for (unsigned workers = 1; workers <= 5; workers++)
		for (unsigned part = 1; part <= topology->core_count / workers;
		     part += 1 + part / 8) {
			snprintf(run.options, sizeof(run.options), "workers=%u cores=%u", workers,
				 workers * part);
			if (topology_parts_in(topology, &all, DOMAIN_SOCKET, part) < workers ||
			    scene_plan(scene, run.options) < 0)
				continue;
			CHECK(&run, scene->plan.note_count == 0);
			check_workers_are_in_sockets(&run, scene->plan.placements);
		}
}

static void exercise(const char *source)
{
	unsigned granted = 0, refused = 0;

	for (unsigned seed = 1; seed <= SEEDS; seed++) {
		_cleanup_(scene_freep) Scene *scene = scene_new(source);
		Run run = { scene, source, { seed, 0x5eed, seed * 7919 }, seed };

		for (; run.step < STEPS; run.step++) {
			int r;

			while (scene->leases.count &&
			       (below(&run, 3) == 0 || scene->leases.count > 200))
				scene_release(scene, below(&run, scene->leases.count));
			draw_budget(&run);
			draw_request(&run);
			r = scene_plan(scene, run.options);
			if (r >= 0) {
				check_granted(&run);
				check_reason(&run);
				scene_commit(scene);
				check_disjoint(&run);
				granted++;
			} else if (r != -EINVAL) {
				check_refused(&run, r);
				refused++;
			}
		}
	}
	check_workers_on_idle(source);
	assert_true(granted > STEPS && refused > 0);
}

static void test_synthetic_machines(void **state)
{
	static const char *const sources[] = {
		"core:2 pu:1",
		"pack:2 numa:2 core:2 pu:2",
		"pack:2 numa:1 l3:1 core:56 pu:2",
		"numa:1 pack:16 core:1 pu:1",
		"pack:2 l3:1 group:3 [numa] core:43 pu:2",
		"pack:2 numa:1 l3:8 core:3 pu:2",
		"pack:2 l3:1 group:4 [numa(memory=126GB)] [numa(memory=16GB)] l2:8 core:1 pu:2",
		"pack:8 l3:1 group:3 [numa] core:32 pu:2",
	};

	ARRAY_FOREACH(source, sources, ELEMENTSOF(sources))
		exercise(*source);
}

static void test_recorded_machines(void **state)
{
	_cleanup_(globfree) glob_t files = {};

	if (!find_recorded_hosts(&files))
		skip();
	for (size_t i = 0; i < files.gl_pathc; i++)
		exercise(files.gl_pathv[i]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_synthetic_machines),
		cmocka_unit_test(test_recorded_machines),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
