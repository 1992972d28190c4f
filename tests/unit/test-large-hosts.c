/* What an expert would do on servers with two sockets, sub-NUMA nodes, SMT and HBM. */
#include "daemon/plan/size.h"
#include "lib/text.h"
#include "tests/unit/scene.h"

#define XEON "pack:2 numa:1(memory=256GiB) l3:1 core:56 pu:2"
#define SNC3 "pack:2 l3:1 group:3 [numa(memory=128GiB)] core:32 pu:1"
#define SEVENS "pack:2 numa:2(memory=32GiB) core:7 pu:1"
/* Even nodes are DRAM, and odd ones the HBM beside them. */
#define XEON_MAX "pack:2 l3:1 group:4 [numa(memory=126GB)] [numa(memory=16GB)] l2:8 core:1 pu:2"
#define GIB (UINT64_C(1) << 30)

static Record *measured(Scene *scene, Workload workload, unsigned cores, double gflops)
{
	const Record record = { .workload = workload,
				.dtype = DTYPE_FP32,
				.cores = cores,
				.threads = cores,
				.instances = 1,
				.checked_node = -1,
				.gflops = gflops };

	assert_true(records_append(&scene->records, &record) >= 0);
	return &scene->records.items[scene->records.count - 1];
}

/* Each instance as CORES@MEMS. */
#define assert_plan(scene, options, expected)                                                      \
	assert_string_equal(describe((scene), (options)), (expected))

static const char *describe(Scene *scene, const char *options)
{
	static char text[1024];

	if (scene_plan(scene, options) < 0)
		return scene->error.message;
	text[0] = '\0';
	ARRAY_FOREACH(placement, scene->plan.placements, scene->plan.placement_count)
		text_append(text, sizeof(text), "%s%u@%s", text[0] ? " " : "",
			    id_set_count(&placement->cores), ID_SET_TEXT(&placement->mems));
	return text;
}

static void assert_worker(const Scene *scene, unsigned worker, const char *expected)
{
	IdSet cpus = placement_worker_cpus(scene->topology, scene->plan.placements, worker);

	assert_set(&cpus, expected);
}

static void test_only_batch_records_or_memory_give_a_second_socket(void **state)
{
	SCENE(XEON);

	for (Workload workload = WORKLOAD_DECODE; workload <= WORKLOAD_BATCH; workload++) {
		measured(scene, workload, 56, 100);
		measured(scene, workload, 112, 190);
	}
	assert_plan(scene, "", "56@0");
	assert_float_equal(scene->plan.gflops, 100, 0.1);
	assert_contains(scene->plan.reason, "on as few sockets as its memory allows");
	assert_plan(scene, "workload=decode", "56@0");
	assert_plan(scene, "workload=batch", "112@0-1");
	assert_plan(scene, "memory=400G", "112@0-1");
	assert_plan(scene, "min-cores=80", "80@0-1");
	assert_contains(scene->plan.reason, "--min-cores");
	scene->input.profile = &(ProfileShape){ .cores = 112 };
	assert_plan(scene, "", "112@0-1");
}

static void test_a_busy_core_in_each_socket_costs_under_a_tenth_of_one(void **state)
{
	SCENE(XEON);

	scene->input.busy_cpus = set_of("0,112");
	assert_plan(scene, "", "52@0");
}

static void test_decoding_takes_the_socket(void **state)
{
	SCENE(SNC3);

	assert_plan(scene, "", "32@0");
	assert_plan(scene, "workload=decode", "96@0-2");
	assert_int_equal(scene->plan.placements[0].mem_policy, MEM_POLICY_INTERLEAVE);
	scene_commit(scene);
	assert_plan(scene, "workload=decode", "96@3-5");
}

static void test_decoding_is_spread_and_the_rest_is_packed(void **state)
{
	SCENE(XEON);

	assert_plan(scene, "instances=2 cores=16 workload=decode", "16@0 16@1");
	assert_plan(scene, "instances=2 cores=16 workload=decode distribute=pack", "16@0 16@0");
	assert_plan(scene, "instances=2 cores=16", "16@0 16@0");
	assert_plan(scene, "instances=2 cores=16 distribute=spread", "16@0 16@1");
	assert_plan(scene, "workers=2 cores=32 workload=decode", "32@0-1");
	assert_int_equal(scene->plan.placements[0].mem_policy, MEM_POLICY_LOCAL);
	/* Other work on a node is no reason to break into an empty one. */
	scene_take(scene, "cores=4");
	for (int i = 0; i < 4; i++)
		assert_int_equal(id_set_first(&scene_take(scene, "cores=12 workload=decode")->mems),
				 i % 2);
}

static void test_spreading_takes_sockets_in_turn_and_then_nodes(void **state)
{
	SCENE(SNC3);

	assert_plan(scene, "instances=4 cores=12 workload=decode", "12@0 12@3 12@1 12@4");
	assert_plan(scene, "instances=2 cores=40 workload=decode", "40@0-1 40@3-4");
	assert_plan(scene, "instances=2 cores=40 distribute=spread", "40@0-1 40@3-4");
}

static void test_neighbours_share_the_bandwidth(void **state)
{
	SCENE(XEON);

	measured(scene, WORKLOAD_DECODE, 12, 60);
	measured(scene, WORKLOAD_DECODE, 24, 80);
	measured(scene, WORKLOAD_DECODE, 56, 80);
	measured(scene, WORKLOAD_ENCODER, 12, 900);
	scene_take(scene, "cores=12");
	scene_take(scene, "cores=12 workload=decode on-nodes=0");
	assert_float_equal(scene->plan.gflops, 60, 0.1);
	assert_plan(scene, "cores=12 workload=decode", "12@1");
	assert_float_equal(scene->plan.gflops, 60, 0.1);
	assert_plan(scene, "cores=12 workload=decode on-nodes=0", "12@0");
	assert_float_equal(scene->plan.gflops, 80.0 / 2, 0.1);
	assert_plan(scene, "cores=12 on-nodes=0", "12@0");
	assert_float_equal(scene->plan.gflops, 900, 0.1);
	/* A plan's own instances and workers are neighbours too. */
	assert_plan(scene, "cores=12 workload=decode instances=3 on-nodes=1", "12@1 12@1 12@1");
	assert_float_equal(scene->plan.gflops, 80, 0.1);
	assert_plan(scene, "cores=24 workload=decode workers=2 on-nodes=1", "24@1");
	assert_float_equal(scene->plan.gflops, 80, 0.1);

	measured(scene, WORKLOAD_DECODE, 12, 8 * 55)->instances = 8;
	scene->input.count_jobs = scene->input.always_firm = true;
	assert_plan(scene, "cores=12 workload=decode on-nodes=0", "12@0");
	assert_int_equal(scene->plan.jobs, 2);
	assert_float_equal(scene->plan.jobs_gflops, 80, 0.1);
}

static void test_spare_cores_stay_in_the_domain(void **state)
{
	SCENE(SNC3);

	assert_plan(scene, "workload=decode spare=1", "95@0-2");
	assert_int_equal(scene->plan.placements[0].threads, 94);
	assert_plan(scene, "spare=2", "32@0");
	measured(scene, WORKLOAD_DECODE, 32, 50);
	measured(scene, WORKLOAD_DECODE, 96, 140);
	assert_plan(scene, "workload=decode spare=1", "95@0-2");
}

static void test_an_instance_for_each_socket_has_all_its_memory(void **state)
{
	SCENE(SNC3);

	assert_plan(scene, "instances=per-socket", "96@0-2 96@3-5");
	assert_plan(scene, "instances=per-socket cores=8", "8@0 8@3");
	measured(scene, WORKLOAD_ENCODER, 24, 100);
	measured(scene, WORKLOAD_ENCODER, 96, 90);
	assert_plan(scene, "instances=per-socket", "24@0-2 24@3-5");
}

static void test_workers_too_large_for_a_node_get_a_socket_each(void **state)
{
	SCENE(SNC3);
	Placement shrunk;
	IdSet kept = set_of("0-79,96-191");

	assert_plan(scene, "workers=2 cores=128", "128@0-1,3-4");
	assert_worker(scene, 0, "0-63");
	assert_worker(scene, 1, "96-159");
	assert_int_equal(scene->plan.placements[0].mem_policy, MEM_POLICY_LOCAL);
	assert_plan(scene, "workers=2 cores=128 spare=2", "130@0-4");
	assert_worker(scene, 1, "96-159");
	assert_plan(scene, "workers=2 cores=16 memory=400G", "16@0-1,3-4");
	assert_worker(scene, 1, "96-99,128-131");
	assert_plan(scene, "workers=3 cores=all", "144@0-4");
	assert_int_equal(scene->plan.note_count, 0);
	assert_plan(scene, "workers=3 cores=192", "192@0-5");
	assert_contains(scene->plan.notes[0], "a worker spans two sockets");
	assert_plan(scene, "workers=2 memory=400G", "192@0-5");
	assert_worker(scene, 0, "0-95");

	shrunk = placement_on_cores(scene->topology, scene->plan.placements, &kept, &kept,
				    &scene->topology->cpus);
	scene->plan.placements[0] = shrunk;
	assert_worker(scene, 0, "0-79");
	assert_worker(scene, 1, "96-175");
}

static void test_memory_on_several_nodes_gets_their_cores(void **state)
{
	SCENE(SNC3);

	assert_plan(scene, "memory=100G", "32@0");
	assert_plan(scene, "memory=200G", "64@0-1");
	assert_plan(scene, "memory=400G", "192@0-5");
	assert_plan(scene, "memory=200G cores=8", "8@0-1");
}

static void test_instances_widen_to_fill_their_nodes(void **state)
{
	SCENE(XEON);
	_cleanup_(scene_freep) Scene *sevens = scene_new(SEVENS), *tens = scene_new("core:10 pu:1");

	assert_plan(sevens, "goal=throughput", "6@0 6@1 6@2 6@3");
	assert_plan(sevens, "goal=throughput cores=4", "4@0 4@1 4@2 4@3");
	assert_plan(tens, "goal=throughput", "4@0 6@0");
	assert_contains(tens->plan.reason, "2 instances of 4 to 6 cores");
	assert_plan(scene, "goal=throughput workload=decode memory=70G",
		    "18@0 18@1 18@0 18@1 20@0 20@1");
	/* What two nodes have left would hold a third. */
	assert_plan(scene, "goal=throughput memory=160G", "56@0 56@1");
	scene->input.budget.quota = 11;
	assert_plan(scene, "goal=throughput", "4@0 6@0");
}

static void test_decoding_of_unknown_size_is_one_a_node(void **state)
{
	SCENE(XEON);

	assert_plan(scene, "goal=throughput workload=decode", "56@0 56@1");
	assert_contains(scene->plan.reason, "one a node at most");
	assert_plan(scene, "goal=throughput workload=decode cores=8", "8@0 8@1");
	assert_plan(scene, "instances=fill workload=decode cores=28", "28@0 28@1 28@0 28@1");
	measured(scene, WORKLOAD_DECODE, 4, 300)->instances = 28;
	assert_plan(scene, "goal=throughput workload=decode", "56@0 56@1");
	assert_int_equal(scene_plan(scene, "goal=throughput workload=decode memory=1G"), 0);
	assert_int_equal(scene->plan.placement_count, 28);
}

static void test_sizes_that_nobody_measured_or_gave_are_even(void **state)
{
	SCENE(SEVENS);
	_cleanup_(scene_freep) Scene *xeon = scene_new(XEON), *three = scene_new("core:3 pu:1");

	assert_plan(three, "", "3@0");
	assert_plan(scene, "", "6@0");
	assert_plan(scene, "instances=per-node", "6@0 6@1 6@2 6@3");
	assert_plan(scene, "on-cpus=0-13 instances=2", "6@0 6@1");
	assert_plan(scene, "on-cpus=0-13 workers=2", "12@0-1");
	assert_plan(scene, "on-cpus=0-6", "7@0");
	assert_plan(scene, "cores=7 elastic", "7@0");
	assert_plan(xeon, "instances=3", "28@0 28@0 28@1");
	assert_plan(xeon, "cores=all instances=5", "18@0 18@0 18@0 18@1 18@1");
	xeon->input.ranks = 2;
	xeon->input.budget.cpus = set_of("0-59");
	assert_plan(xeon, "", "14@0");

	measured(scene, WORKLOAD_ENCODER, 7, 100);
	measured(scene, WORKLOAD_ENCODER, 14, 90);
	assert_plan(scene, "", "7@0");
	scene->input.budget.quota = 5;
	assert_plan(scene, "", "4@0");
}

static void test_a_package_for_each_virtual_cpu_is_one_socket(void **state)
{
	static const char *const requests[] = { "",
						"workload=decode",
						"workload=batch",
						"goal=throughput",
						"instances=per-socket",
						"cores=8 workers=2",
						"cores=12" };
	SCENE("numa:1 pack:16 core:1 pu:1");
	_cleanup_(scene_freep) Scene *plain = scene_new("numa:1 pack:1 core:16 pu:1");

	assert_plan(scene, "", "16@0");
	ARRAY_FOREACH(request, requests, ELEMENTSOF(requests)) {
		_cleanup_(freep) char *expected = strdup(describe(plain, *request));

		assert_plan(scene, *request, expected);
		assert_string_equal(scene->plan.reason, plain->plan.reason);
	}
}

static void test_real_sockets_on_one_node_need_a_measurement(void **state)
{
	SCENE("numa:1 pack:2 core:8 pu:1");

	assert_plan(scene, "", "8@0");
	measured(scene, WORKLOAD_ENCODER, 8, 100);
	measured(scene, WORKLOAD_ENCODER, 16, 190);
	assert_plan(scene, "", "16@0");
}

static unsigned threads_of(Scene *scene, const char *options)
{
	assert_int_equal(scene_plan(scene, options), 0);
	return scene->plan.placements[0].threads;
}

static void test_smt_follows_the_records_both_ways(void **state)
{
	SCENE(XEON);
	Record *smt;

	measured(scene, WORKLOAD_ENCODER, 56, 100);
	smt = measured(scene, WORKLOAD_ENCODER, 56, 130);
	smt->threads = 112;
	assert_int_equal(threads_of(scene, ""), 112);
	assert_set(&scene->plan.placements[0].cpus, "0-111");
	assert_float_equal(scene->plan.gflops, 130, 0.1);
	assert_contains(scene->plan.reason, "with SMT");
	assert_int_equal(threads_of(scene, "cores=8"), 8);
	/* Under a quota, a sibling costs as much as a core. */
	scene->input.budget.quota = 56;
	assert_int_equal(threads_of(scene, ""), 56);
	assert_false(scene->plan.placements[0].smt);
	scene->input.budget.quota = 0;
	smt->gflops = 103;
	assert_int_equal(threads_of(scene, ""), 56);
	smt->gflops = 70;
	assert_int_equal(threads_of(scene, ""), 56);
	assert_int_equal(threads_of(scene, "smt"), 112);
}

static void test_named_memory_is_used(void **state)
{
	SCENE(XEON_MAX);
	const Placement *placement;

	assert_plan(scene, "on-nodes=0,1 mem-policy=bind", "8@0-1");
	assert_plan(scene, "on-nodes=0,1,8,9 instances=2", "8@0-1 8@8-9");
	assert_plan(scene, "mem-nodes=1,3,9,11 instances=per-socket cores=16", "16@1,3 16@9,11");
	assert_int_equal(scene_plan(scene, "mem-nodes=5 memory=20G cores=1"), -ERANGE);
	assert_int_equal(scene_plan(scene, "mem-nodes=99"), -ERANGE);
	assert_int_equal(scene_plan(scene, "mem-nodes=5 mem-policy=local"), -EINVAL);
	placement = scene_take(scene, "mem-nodes=13 cores=2");
	assert_set(&placement->cpus, "96,98");
	assert_set(&placement->mems, "13");
	assert_int_equal(placement->mem_policy, MEM_POLICY_PREFERRED);
	scene->input.budget.mems = set_of("0");
	assert_int_equal(scene_plan(scene, "mem-nodes=1"), -ERANGE);
}

static void test_disturbed_layouts_still_beat_one_wide_instance(void **state)
{
	SCENE(XEON);
	Record *layout;

	measured(scene, WORKLOAD_ENCODER, 4, 380);
	measured(scene, WORKLOAD_ENCODER, 56, 4000);
	measured(scene, WORKLOAD_ENCODER, 98, 5500);
	layout = measured(scene, WORKLOAD_ENCODER, 4, 10000);
	layout->instances = 28;
	layout->status = RECORD_DISTURBED;
	assert_int_equal(scene_plan(scene, "goal=throughput"), 0);
	assert_int_equal(scene->plan.placement_count, 28);
	assert_contains(scene->plan.reason, "disturbed");
	layout->gflops = 3000;
	assert_plan(scene, "goal=throughput", "56@0 56@1");
	assert_contains(scene->plan.reason, "disturbed");
}

static void test_a_list_of_precisions_is_chosen_from(void **state)
{
	SCENE(XEON);

	assert_int_equal(scene_take(scene, "cores=8 dtype=bf16,int8")->dtype, DTYPE_BF16);
	measured(scene, WORKLOAD_ENCODER, 8, 100);
	measured(scene, WORKLOAD_ENCODER, 8, 400)->dtype = DTYPE_BF16;
	measured(scene, WORKLOAD_ENCODER, 8, 410)->dtype = DTYPE_INT8;
	assert_int_equal(scene_take(scene, "cores=8 dtype=fp32,int8")->dtype, DTYPE_INT8);
	assert_int_equal(scene_take(scene, "cores=8 dtype=fp32,bf16,int8")->dtype, DTYPE_BF16);
	scene->records.items[2].gflops = 800;
	assert_int_equal(scene_take(scene, "cores=8 dtype=int8,auto")->dtype, DTYPE_INT8);
	assert_int_equal(scene_take(scene, "cores=8 dtype=auto")->dtype, DTYPE_BF16);
	scene->input.profile = &(ProfileShape){ .cores = 8, .dtype = DTYPE_INT8 };
	assert_int_equal(scene_take(scene, "dtype=auto")->dtype, DTYPE_BF16);
}

static void test_a_guess_steers_and_does_nothing_else(void **state)
{
	SCENE(XEON);

	scene->input.guess = (Guess){ WORKLOAD_DECODE, DTYPE_INT8, 400 * GIB, "a.gguf" };
	assert_plan(scene, "workload=decode", "112@0-1");
	assert_contains(scene->plan.reason, "a.gguf, the work is decode, with 400 GiB of int8");
	assert_int_equal(scene->plan.placements[0].memory, 0);
	scene->input.guess.bytes = 100 * GIB;
	assert_plan(scene, "workload=decode goal=throughput", "28@0 28@1 28@0 28@1");
	scene->input.guess.bytes = 900 * GIB;
	assert_plan(scene, "workload=decode mem-policy=bind cores=8", "8@0");

	measured(scene, WORKLOAD_DECODE, 16, 100);
	measured(scene, WORKLOAD_DECODE, 56, 75);
	assert_plan(scene, "workload=decode", "16@0");
	measured(scene, WORKLOAD_DECODE, 32, 400)->dtype = DTYPE_INT8;
	measured(scene, WORKLOAD_DECODE, 56, 300)->dtype = DTYPE_INT8;
	assert_plan(scene, "workload=decode", "32@0");
	assert_int_equal(scene->plan.placements[0].dtype, DTYPE_FP32);

	scene->input.guess.bytes = 300 * GIB;
	assert_int_equal(scene_plan(scene, "cores=1 instances=4"), 0);
	assert_int_equal(scene->plan.note_count, 0);
}

/* For the request that was planned last. */
static unsigned knee_of(const Scene *scene, unsigned most)
{
	_cleanup_(host_state_clear) HostState host = {};

	assert_int_equal(host_state_build(&scene->input, true, &host, NULL), 0);
	return size_knee(&host, most);
}

static void test_a_noisy_flat_curve_leaves_no_core_of_the_node_unused(void **state)
{
	SCENE(XEON);

	for (Workload workload = WORKLOAD_SMALL; workload <= WORKLOAD_BATCH; workload++) {
		measured(scene, workload, 1, 100);
		measured(scene, workload, 2, 110)->spread = 0.2;
		measured(scene, workload, 16, 97);
		measured(scene, workload, 56, 98);
	}
	assert_plan(scene, "", "56@0");
	assert_plan(scene, "workload=small", "56@0");
	assert_plan(scene, "workload=batch", "56@0");
	assert_plan(scene, "spare=2", "56@0");
	scene->input.class_is_assumed = true;
	assert_plan(scene, "", "56@0");
}

static void test_a_knee_past_one_node_gets_whole_nodes(void **state)
{
	SCENE(SNC3);

	measured(scene, WORKLOAD_ENCODER, 32, 100);
	measured(scene, WORKLOAD_ENCODER, 40, 120);
	measured(scene, WORKLOAD_ENCODER, 96, 120);
	assert_plan(scene, "", "64@0-1");
	assert_int_equal(knee_of(scene, 192), 40);
}

static void test_a_confirmed_dip_cuts_to_the_largest_size_without_harm(void **state)
{
	SCENE(XEON);

	measured(scene, WORKLOAD_ENCODER, 1, 100);
	measured(scene, WORKLOAD_ENCODER, 56, 60);
	scene->input.class_is_assumed = true;
	assert_plan(scene, "", "1@0");
	measured(scene, WORKLOAD_ENCODER, 8, 70);
	measured(scene, WORKLOAD_ENCODER, 16, 99);
	measured(scene, WORKLOAD_ENCODER, 32, 80);
	assert_plan(scene, "", "16@0");
	/* A size that was not measured goes by its neighbours. */
	scene->input.busy_cpus = set_of("0,112");
	assert_plan(scene, "", "16@0");
}

static void test_an_unconfirmed_dip_cuts_nothing(void **state)
{
	SCENE(XEON);
	Record *node;

	measured(scene, WORKLOAD_ENCODER, 4, 100);
	measured(scene, WORKLOAD_ENCODER, 8, 100);
	node = measured(scene, WORKLOAD_ENCODER, 56, 60);
	strcpy(node->onednn, "2.6");
	node->method = 1;
	assert_plan(scene, "", "56@0");
	node->method = 2;
	assert_plan(scene, "", "8@0");
	node->status = RECORD_DISTURBED;
	assert_plan(scene, "", "56@0");
	scene->records.items[0].status = scene->records.items[1].status = RECORD_DISTURBED;
	assert_plan(scene, "", "56@0");
	assert_int_equal(knee_of(scene, 112), 56);
}

static void test_the_knee_needs_a_class_and_records_that_level_off(void **state)
{
	SCENE(XEON);

	assert_plan(scene, "", "56@0");
	assert_int_equal(knee_of(scene, 112), 56);
	measured(scene, WORKLOAD_ENCODER, 8, 50);
	measured(scene, WORKLOAD_ENCODER, 16, 100);
	assert_int_equal(knee_of(scene, 112), 56);
	measured(scene, WORKLOAD_ENCODER, 56, 102);
	assert_int_equal(knee_of(scene, 112), 16);
	assert_int_equal(knee_of(scene, 12), 12);
	scene->input.class_is_assumed = true;
	assert_int_equal(knee_of(scene, 112), 56);
	scene->input.guess = (Guess){ WORKLOAD_ENCODER };
	assert_int_equal(knee_of(scene, 112), 16);
}

static void test_a_firm_request_that_names_its_class_holds_only_its_knee(void **state)
{
	SCENE(XEON);

	measured(scene, WORKLOAD_ENCODER, 16, 100);
	measured(scene, WORKLOAD_ENCODER, 56, 100);
	scene->input.always_firm = true;
	assert_plan(scene, "", "16@0");
	scene->input.class_is_assumed = true;
	assert_plan(scene, "", "56@0");
}

static void test_a_recognised_server_gives_up_only_cores_that_do_harm(void **state)
{
	SCENE(XEON);
	Record *socket;

	scene->input.class_is_assumed = true;
	measured(scene, WORKLOAD_ENCODER, 16, 100);
	measured(scene, WORKLOAD_ENCODER, 56, 100);
	assert_plan(scene, "", "56@0");
	assert_contains(scene->plan.reason, "the best for encoder");

	scene->input.guess = (Guess){ WORKLOAD_DECODE };
	measured(scene, WORKLOAD_DECODE, 16, 100);
	socket = measured(scene, WORKLOAD_DECODE, 56, 97);
	assert_plan(scene, "workload=decode", "56@0");
	socket->gflops = 85;
	assert_plan(scene, "workload=decode", "16@0");
	socket->spread = 0.2;
	assert_plan(scene, "workload=decode", "56@0");
}

static void test_a_guess_leaves_the_users_instances_alone(void **state)
{
	SCENE(SNC3);

	scene->input.guess = (Guess){ WORKLOAD_DECODE, .bytes = 200 * GIB };
	assert_plan(scene, "workload=decode instances=per-node", "32@0 32@1 32@2 32@3 32@4 32@5");
	assert_plan(scene, "workload=decode instances=fill cores=32",
		    "32@0 32@3 32@1 32@4 32@2 32@5");
	assert_plan(scene, "workload=decode instances=2 cores=8", "8@0 8@3");
	scene->input.guess.bytes = 100 * GIB;
	assert_plan(scene, "instances=2 cores=8", "8@0 8@1");
}

static void test_spreading_costs_no_instance(void **state)
{
	SCENE(SNC3);
	_cleanup_(scene_freep) Scene *sevens = scene_new(SEVENS);

	assert_plan(scene, "workload=decode instances=6 workers=3 cores=30 spare=2",
		    "32@0 32@3 32@1 32@4 32@2 32@5");
	assert_int_equal(scene_plan(scene, "workload=decode instances=fill workers=2 cores=16"), 0);
	assert_int_equal(scene->plan.placement_count, 12);
	assert_int_equal(
		scene_plan(sevens, "workload=decode instances=2 workers=4 cores=12 spare=2"), 0);
}

static void test_instances_that_need_two_nodes_stay_in_their_sockets(void **state)
{
	SCENE(SNC3);
	unsigned total = 0;

	assert_int_equal(scene_plan(scene, "goal=throughput workload=decode memory=150G"), 0);
	assert_int_equal(scene->plan.placement_count, 4);
	assert_contains(scene->plan.reason, "the memory holds no more of 150 GiB each");
	ARRAY_FOREACH(placement, scene->plan.placements, 4) {
		total += id_set_count(&placement->cores);
		assert_int_equal(
			topology_most_cores_in(scene->topology, &placement->cores, DOMAIN_SOCKET),
			id_set_count(&placement->cores));
	}
	assert_in_range(total, 186, 192);
}

static void test_a_team_is_not_widened_with_slower_cores(void **state)
{
	SCENE("core:14 pu:1");

	scene->topology->kind_count = 2;
	for (int core = 6; core < 14; core++)
		scene->topology->cores[core].kind = 1;
	assert_plan(scene, "goal=throughput workload=decode", "6@0");
	assert_set(&scene->plan.placements[0].cpus, "0-5");
}

static void test_fewer_instances_than_were_measured_are_each_faster(void **state)
{
	SCENE(XEON);

	measured(scene, WORKLOAD_DECODE, 8, 40);
	measured(scene, WORKLOAD_DECODE, 8, 160)->instances = 14;
	assert_plan(scene, "goal=throughput workload=decode cores=8", "8@0 8@1");
	assert_float_equal(scene->plan.gflops, 80, 0.1);
}

static void test_named_isolated_cpus_draw_the_warning(void **state)
{
	SCENE("core:8 pu:1");

	scene->topology->isolated_cpus = set_of("6-7");
	assert_plan(scene, "on-cpus=6-7", "2@0");
	assert_contains(scene->plan.notes[0], "will not spread threads");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_only_batch_records_or_memory_give_a_second_socket),
		cmocka_unit_test(test_a_busy_core_in_each_socket_costs_under_a_tenth_of_one),
		cmocka_unit_test(test_decoding_takes_the_socket),
		cmocka_unit_test(test_decoding_is_spread_and_the_rest_is_packed),
		cmocka_unit_test(test_spreading_takes_sockets_in_turn_and_then_nodes),
		cmocka_unit_test(test_neighbours_share_the_bandwidth),
		cmocka_unit_test(test_spare_cores_stay_in_the_domain),
		cmocka_unit_test(test_an_instance_for_each_socket_has_all_its_memory),
		cmocka_unit_test(test_workers_too_large_for_a_node_get_a_socket_each),
		cmocka_unit_test(test_memory_on_several_nodes_gets_their_cores),
		cmocka_unit_test(test_instances_widen_to_fill_their_nodes),
		cmocka_unit_test(test_decoding_of_unknown_size_is_one_a_node),
		cmocka_unit_test(test_sizes_that_nobody_measured_or_gave_are_even),
		cmocka_unit_test(test_a_package_for_each_virtual_cpu_is_one_socket),
		cmocka_unit_test(test_real_sockets_on_one_node_need_a_measurement),
		cmocka_unit_test(test_smt_follows_the_records_both_ways),
		cmocka_unit_test(test_named_memory_is_used),
		cmocka_unit_test(test_disturbed_layouts_still_beat_one_wide_instance),
		cmocka_unit_test(test_a_list_of_precisions_is_chosen_from),
		cmocka_unit_test(test_a_guess_steers_and_does_nothing_else),
		cmocka_unit_test(test_a_noisy_flat_curve_leaves_no_core_of_the_node_unused),
		cmocka_unit_test(test_a_knee_past_one_node_gets_whole_nodes),
		cmocka_unit_test(test_a_confirmed_dip_cuts_to_the_largest_size_without_harm),
		cmocka_unit_test(test_an_unconfirmed_dip_cuts_nothing),
		cmocka_unit_test(test_the_knee_needs_a_class_and_records_that_level_off),
		cmocka_unit_test(test_a_firm_request_that_names_its_class_holds_only_its_knee),
		cmocka_unit_test(test_a_recognised_server_gives_up_only_cores_that_do_harm),
		cmocka_unit_test(test_a_guess_leaves_the_users_instances_alone),
		cmocka_unit_test(test_spreading_costs_no_instance),
		cmocka_unit_test(test_instances_that_need_two_nodes_stay_in_their_sockets),
		cmocka_unit_test(test_a_team_is_not_widened_with_slower_cores),
		cmocka_unit_test(test_fewer_instances_than_were_measured_are_each_faster),
		cmocka_unit_test(test_named_isolated_cpus_draw_the_warning),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
