/* Latency on large hosts, over an ideal that moves cores at no cost. It prints its figures. */
#include "tests/unit/traffic.h"

#define SECONDS 20
#define TARGET 1.15

/* On 56 cores, an encoder's request takes about 30 ms, a reranker's 80 and a decoder's 250. */
static const Kind kinds[] = {
	{ "", 60, 0.12, 0.03, 40, 22000 },
	{ "workload=decode", 12, 0.45, 0.25, 16, 150000 },
	{ "", 120, 0.12, 0.03, 40, 76000 },
};

static double latency(const char *host, size_t servers, double load, Policy policy)
{
	SHARED_SCENE(host, true);
	_cleanup_(freep) Traffic *traffic = calloc(1, sizeof(*traffic));

	assert_non_null(traffic);
	traffic->scene = scene;
	traffic->policy = policy;
	traffic->count = servers;
	launch_servers(traffic, kinds, ELEMENTSOF(kinds), load);
	return play(traffic, SECONDS);
}

static void compare(const char *host)
{
	double worst = 0;

	for (size_t servers = 3; servers <= SERVERS_MAX; servers++)
		for (int percent = 20; percent <= 60; percent += 40) {
			double load = percent / 100.0,
			       ideal = latency(host, servers, load, POLICY_IDEAL);
			double ours = latency(host, servers, load, POLICY_NUMAPIN) / ideal;

			print_message("%zu servers at %d%%: %.3f, and on fixed shares %.3f\n",
				      servers, percent, ours,
				      latency(host, servers, load, POLICY_SHARES) / ideal);
			worst = MAX(worst, ours);
		}
	assert_true(worst <= TARGET);
}

static void test_two_sockets_of_56_cores(void **state)
{
	compare(XEON);
}

static void test_sub_numa_nodes(void **state)
{
	compare("pack:2 l3:1 group:3 [numa] core:32 pu:2");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_two_sockets_of_56_cores),
		cmocka_unit_test(test_sub_numa_nodes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
