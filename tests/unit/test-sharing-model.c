/* Seeded jobs come, work, rest and go. After each step, the allocator's rules hold. */
#include "lib/text.h"
#include "tests/unit/sharing.h"

#define SEEDS 8
#define STEPS 250
#define JOBS_MAX 12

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
	static const char *const ways[] = {
		"",           "",          "background",  "background cores=",
		"min-cores=", "cores=",    "lend cores=", "smt",
		"weight=",    "workers=2", "on-nodes=0",  "elastic cores="
	};
	Scene *scene = model->scene;
	char options[64] = "";

	text_append(options, sizeof(options), "%s", ways[below(model, ELEMENTSOF(ways))]);
	if (options[0] && options[strlen(options) - 1] == '=')
		text_append(options, sizeof(options), "%u",
			    1 + below(model, scene->topology->core_count / 2));
	scene->input.uid = below(model, 3);
	scene->input.budget.quota =
		below(model, 6) ? 0 : 1 + below(model, scene->topology->core_count);
	scene->input.budget.cpus = (IdSet){};
	if (below(model, 6) == 0)
		ID_SET_FOREACH(cpu, &scene->topology->cpus)
			if (below(model, 2))
				id_set_add(&scene->input.budget.cpus, cpu);
	scene->follows = below(model, 2);
	if (scene_plan(scene, options) < 0)
		return;
	ARRAY_FOREACH(shrink, scene->plan.shrinks, scene->plan.shrink_count)
		CHECK(model, !scene->input.request.background || shrink->lease->request.background);
	model->shrinks += scene->plan.shrink_count;
	scene_commit(scene);
	change_work(model, scene->leases.items[scene->leases.count - 1]);
}

static void settle(Model *model)
{
	LEASES_FOREACH(lease, &model->scene->leases)
		set_busy((Lease *)lease, *threads_of(model, lease));
	scene_reconcile(model->scene);
	CHECK(model, !scene_reconcile(model->scene));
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

static void check_mask(Model *model, const Lease *lease)
{
	const Scene *scene = model->scene;
	IdSet loan = borrowed_by(scene, lease), mask = placement_mask(&lease->placement);

	CHECK(model, !id_set_is_empty(&mask));
	CHECK(model, id_set_count(&mask) <= budget_cpu_limit(&lease->budget));
	CHECK(model,
	      id_set_contains(topology_cpus_or_all(scene->topology, &lease->budget.cpus), &mask));
	CHECK(model, lease->placement.kind != LEASE_FIRM || id_set_is_empty(&loan));
	ID_SET_FOREACH(core, &loan) {
		const Lease *owner = owner_of(scene, core);

		model->loans++;
		CHECK(model, !owner || (owner != lease && may_borrow_from(lease, owner)));
	}
}

/* Background jobs leave each owner a core for each of its busy threads. */
static void check_owner(Model *model, const Lease *lease, const IdSet *in_background)
{
	IdSet left = placement_mask_cores(model->scene->topology, &lease->placement);

	id_set_subtract(&left, in_background);
	CHECK(model, id_set_count(&left) >= MIN(lease->use.peak, width(model->scene, lease)));
}

/* The cores in reach that no working job runs on are too few for its next count. */
static void check_nothing_is_wasted(Model *model, const Lease *lease, const IdSet *in_use)
{
	const Scene *scene = model->scene;
	IdSet reach = lease_cores_in_reach(scene->topology, lease),
	      held = cores_of_user(scene, lease->uid);
	Bid bid = { .most = lease_most_cores(scene->topology, lease),
		    .step = lease->placement.workers };
	unsigned size = lease->placement.starved ? 0 : width(scene, lease), idle = 0;

	LEASES_FOREACH(other, &scene->leases)
		if (other->uid == lease->uid)
			id_set_unite(&held, &other->placement.cores);
	if (lease_own_kind(lease) == LEASE_FIRM || size >= *threads_of(model, lease) ||
	    (scene->input.user_limit && id_set_count(&held) >= scene->input.user_limit))
		return;
	id_set_subtract(&reach, in_use);
	ID_SET_FOREACH(core, &reach) {
		const Lease *owner = owner_of(scene, core);

		idle += !owner || may_borrow_from(lease, owner);
	}
	if (lease->request.background)
		CHECK(model, size > 0 || idle == 0);
	else
		CHECK(model, bid_round(&bid, size + idle) <= size);
}

static void check_fallback(Model *model, const Lease *lease)
{
	const Scene *scene = model->scene;
	IdSet cores = topology_cores_of(scene->topology, &lease->placement.borrowed_cpus);
	const Lease *owner = owner_of(scene, id_set_first(&cores));

	model->starvations++;
	CHECK(model, lease->request.background);
	CHECK(model, id_set_count(&cores) == 1 || !lease_claims(lease));
	ID_SET_FOREACH(core, &cores)
		if (id_set_count(&cores) > 1 && owner_of(scene, core))
			CHECK(model, may_borrow_from(lease, owner_of(scene, core)));
	if (!owner || may_borrow_from(lease, owner))
		return;
	cores = lease_cores_allowed(scene->topology, &(Lease){ .budget = lease->budget });
	ID_SET_FOREACH(core, &cores)
		CHECK(model,
		      owner_of(scene, core) && !may_borrow_from(lease, owner_of(scene, core)));
}

static void check(Model *model)
{
	const Scene *scene = model->scene;
	IdSet all_owned = {}, in_background = {}, in_use = {};

	LEASES_FOREACH(lease, &scene->leases) {
		const Placement *placement = &lease->placement;
		IdSet loan = borrowed_by(scene, lease), held = cores_of_user(scene, lease->uid);

		if (placement->kind != LEASE_SHARED) {
			CHECK(model, !id_set_overlaps(&all_owned, &placement->cores));
			id_set_unite(&all_owned, &placement->cores);
		}
		if (lease->request.background) {
			CHECK(model, !id_set_overlaps(&in_background, &loan));
			id_set_unite(&in_background, &loan);
		}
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
		check_mask(model, lease);
		if (placement->starved)
			check_fallback(model, lease);
	}
	LEASES_FOREACH(lease, &scene->leases) {
		if (!lease->request.background)
			check_owner(model, lease, &in_background);
		check_nothing_is_wasted(model, lease, &in_use);
	}
}

static void exercise(const char *source, unsigned seeds)
{
	for (unsigned seed = 1; seed <= seeds; seed++) {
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
	exercise("core:2 pu:1", SEEDS);
	exercise("pack:2 numa:2 core:2 pu:2", SEEDS);
}

static void test_large_hosts(void **state)
{
	exercise(XEON, SEEDS);
	exercise("pack:2 l3:1 group:3 [numa] core:20 pu:2", SEEDS);
}

static void test_recorded_hosts(void **state)
{
	_cleanup_(globfree) glob_t files = {};

	if (!find_recorded_hosts(&files))
		skip();
	for (size_t i = 0; i < files.gl_pathc; i++)
		exercise(files.gl_pathv[i], 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_small_hosts),
		cmocka_unit_test(test_large_hosts),
		cmocka_unit_test(test_recorded_hosts),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
