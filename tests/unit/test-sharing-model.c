/* Seeded jobs come, work, rest and go. Once things have settled, the rules of sharing hold. */
#include "lib/text.h"
#include "tests/unit/sharing.h"

#define SEEDS 8
#define STEPS 250
#define JOBS_MAX 12
#define ROUNDS_MAX 8

typedef struct Model {
	Scene *scene;
	const char *source;
	unsigned short random[3];
	unsigned seed, step;
	unsigned threads[STEPS + 1]; /* that each job would keep busy, by its id */
	unsigned loans, starvations, shrinks;
} Model;

#define CHECK(model, condition)                                                                    \
	do {                                                                                       \
		if (!(condition))                                                                  \
			fail_msg("%s\n  on %s, seed %u, step %u", #condition, (model)->source,     \
				 (model)->seed, (model)->step);                                    \
	} while (0)

static unsigned below(Model *model, unsigned limit)
{
	return nrand48(model->random) % limit;
}

static unsigned *threads_of(Model *model, const Lease *lease)
{
	return &model->threads[strtoul(lease->id, NULL, 10)];
}

static void change_work(Model *model, const Lease *lease)
{
	unsigned cores = model->scene->topology->core_count;

	*threads_of(model, lease) = below(model, 3) == 0 ? 0
				    : below(model, 2)    ? cores
							 : 1 + below(model, cores);
}

static void launch(Model *model)
{
	static const char *const ways[] = { "",
					    "",
					    "background",
					    "background cores=",
					    "min-cores=",
					    "cores=",
					    "lend cores=",
					    "smt",
					    "elastic cores=" };
	Scene *scene = model->scene;
	char options[64] = "";

	text_append(options, sizeof(options), "%s", ways[below(model, ELEMENTSOF(ways))]);
	if (strchr(options, '='))
		text_append(options, sizeof(options), "%u",
			    1 + below(model, scene->topology->core_count / 2));
	scene->input.uid = below(model, 3);
	scene->input.budget.quota =
		below(model, 6) ? 0 : 1 + below(model, scene->topology->core_count);
	scene->follows = below(model, 2);
	if (scene_plan(scene, options) < 0)
		return;
	CHECK(model, !scene->input.request.background || scene->plan.shrink_count == 0);
	model->shrinks += scene->plan.shrink_count;
	scene_commit(scene);
	change_work(model, scene->leases.items[scene->leases.count - 1]);
}

static void settle(Model *model)
{
	for (unsigned round = 0;; round++) {
		bool grew = scene_grow(model->scene);

		LEASES_FOREACH(lease, &model->scene->leases)
			set_busy((Lease *)lease, *threads_of(model, lease));
		if (!scene_lend(model->scene) && !grew)
			return;
		CHECK(model, round < ROUNDS_MAX);
	}
}

static const Lease *owner_of(const Scene *scene, int core)
{
	LEASES_FOREACH(lease, &scene->leases)
		if (lease->placement.kind != LEASE_SHARED &&
		    id_set_has(&lease->placement.cores, core))
			return lease;
	return NULL;
}

static bool may_borrow_from(const Lease *lease, const Lease *owner)
{
	return owner->placement.kind == LEASE_ELASTIC ||
	       (lease->request.background && (owner->uid == lease->uid || owner->request.lend));
}

static IdSet cores_of_user(const Scene *scene, uid_t uid)
{
	IdSet cores = {};

	LEASES_FOREACH(lease, &scene->leases) {
		IdSet loan = borrowed_by(scene, lease);

		if (lease->uid != uid)
			continue;
		id_set_unite(&cores, &loan);
		if (lease->placement.kind != LEASE_SHARED)
			id_set_unite(&cores, &lease->placement.cores);
	}
	return cores;
}

static void check_loan(Model *model, const Lease *lease)
{
	const Scene *scene = model->scene;
	IdSet loan = borrowed_by(scene, lease), nodes = topology_nodes_of(scene->topology, &loan);
	IdSet mask = placement_mask(&lease->placement),
	      home = topology_nodes_of(scene->topology, &lease->placement.cores);
	unsigned size = owned(lease) + id_set_count(&loan);

	if (id_set_is_empty(&loan))
		return;
	model->loans++;
	id_set_unite(&home, &lease->placement.mems);
	CHECK(model, lease->placement.kind != LEASE_FIRM);
	CHECK(model, id_set_count(&mask) <= budget_cpu_limit(&lease->budget));
	CHECK(model, lease->request.background || lease->following.hooks ||
			     size <= *threads_of(model, lease));
	ID_SET_FOREACH(core, &loan) {
		const Lease *owner = owner_of(scene, core);
		IdSet left;

		CHECK(model,
		      id_set_contains(&home, &nodes) || (lease->request.background && !owner));
		if (!owner)
			continue;
		left = leases_borrowed_cores(&scene->leases, scene->topology, NULL);
		id_set_intersect(&left, &owner->placement.cores);
		CHECK(model, owner != lease && may_borrow_from(lease, owner));
		CHECK(model, owned(owner) - id_set_count(&left) >= *threads_of(model, owner));
	}
}

/* A core that nobody runs on is none that a job with too few could have. */
static void check_nothing_is_wasted(Model *model, const Lease *lease, const IdSet *in_use)
{
	const Scene *scene = model->scene;
	IdSet reach = lease_cores_in_reach(scene->topology, lease, &lease->budget),
	      held = cores_of_user(scene, lease->uid);
	unsigned size = owned(lease) + borrowed(scene, lease);

	if (lease_own_kind(lease) == LEASE_FIRM || size >= *threads_of(model, lease) ||
	    size >= lease_most_cores(scene->topology, lease, &lease->budget) ||
	    (scene->input.user_limit && id_set_count(&held) >= scene->input.user_limit))
		return;
	id_set_subtract(&reach, in_use);
	ID_SET_FOREACH(core, &reach) {
		const Lease *owner = owner_of(scene, core);

		CHECK(model, owner && !may_borrow_from(lease, owner));
	}
}

static void check_fallback(Model *model, const Lease *lease)
{
	const Scene *scene = model->scene;
	IdSet cores = topology_cores_of(scene->topology, &lease->placement.borrowed_cpus);
	const Lease *owner = owner_of(scene, id_set_first(&cores));

	model->starvations++;
	CHECK(model, lease->request.background && id_set_count(&cores) == 1);
	for (unsigned core = 0;
	     owner && !may_borrow_from(lease, owner) && core < scene->topology->core_count; core++)
		CHECK(model, owner_of(scene, (int)core) &&
				     !may_borrow_from(lease, owner_of(scene, (int)core)));
}

static void check(Model *model)
{
	const Scene *scene = model->scene;
	IdSet all_owned = {}, all_borrowed = {}, in_use = {};

	LEASES_FOREACH(lease, &scene->leases) {
		const Placement *placement = &lease->placement;
		IdSet loan = borrowed_by(scene, lease), held = cores_of_user(scene, lease->uid);

		if (placement->kind != LEASE_SHARED) {
			CHECK(model, !id_set_overlaps(&all_owned, &placement->cores));
			id_set_unite(&all_owned, &placement->cores);
		}
		CHECK(model, !id_set_overlaps(&all_borrowed, &loan));
		id_set_unite(&all_borrowed, &loan);
		if (*threads_of(model, lease)) {
			id_set_unite(&in_use, &placement->cores);
			id_set_unite(&in_use, &loan);
		}
		CHECK(model, (owned(lease) == 0) == lease->request.background);
		CHECK(model,
		      placement->kind != LEASE_ELASTIC || owned(lease) >= lease_floor(lease));
		CHECK(model, placement->kind != LEASE_FIRM || owned(lease) == lease->request.cores);
		CHECK(model,
		      !scene->input.user_limit || id_set_count(&held) <= scene->input.user_limit);
		check_loan(model, lease);
		if (placement->starved)
			check_fallback(model, lease);
	}
	LEASES_FOREACH(lease, &scene->leases)
		check_nothing_is_wasted(model, lease, &in_use);
}

static void exercise(const char *source)
{
	for (unsigned seed = 1; seed <= SEEDS; seed++) {
		SHARED_SCENE(source, false);
		Model model = { scene, source, { seed, 0x10a2, seed * 7919 }, seed };
		const Leases *leases = &scene->leases;

		scene->input.user_limit = seed % 4 ? 0 : scene->topology->core_count / 2;
		for (; model.step < STEPS; model.step++) {
			unsigned choice = leases->count ? below(&model, 3) : 0;

			if (choice == 0 && leases->count < JOBS_MAX)
				launch(&model);
			else if (choice == 1)
				change_work(&model, leases->items[below(&model, leases->count)]);
			else if (below(&model, 4))
				scene_release(scene, below(&model, leases->count));
			settle(&model);
			check(&model);
		}
		CHECK(&model, model.loans > 0 && model.starvations + model.shrinks > 0);
	}
}

static void test_small_hosts(void **state)
{
	exercise("core:2 pu:1");
	exercise("pack:2 numa:2 core:2 pu:2");
}

static void test_large_hosts(void **state)
{
	exercise(XEON);
	exercise("pack:2 l3:1 group:3 [numa] core:20 pu:2");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_small_hosts),
		cmocka_unit_test(test_large_hosts),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
