#include "daemon/plan/regrow.h"
#include "tests/unit/unit.h"

#define LEASES_MAX 8

typedef struct Host {
	Topology *topology;
	Lease leases[LEASES_MAX];
	const Lease *items[LEASES_MAX];
	Grower growers[LEASES_MAX];
	size_t count;
	RegrowInput input;
} Host;

static int host_new(void **state)
{
	Host *host = *state = calloc(1, sizeof(*host));

	return host ? topology_load("pack:2 numa:1 l3:2 core:4 pu:1", &host->topology, NULL) : -1;
}

static int host_free(void **state)
{
	Host *host = *state;

	topology_free(host->topology);
	free(host);
	return 0;
}

static Lease *add(Host *host, LeaseKind kind, const char *cpus, unsigned max_cores)
{
	Lease *lease = &host->leases[host->count];

	host->items[host->count] = lease;
	*lease = (Lease){ .uid = 1000, .max_cores = max_cores, .placement = { kind } };
	snprintf(lease->id, sizeof(lease->id), "%c", (int)('a' + host->count++));
	lease->placement.cores = lease->placement.cpus = set_of(cpus);
	lease->placement.mems = topology_nodes_of(host->topology, &lease->placement.cores);
	return lease;
}

/* The cores, as "a|b", of the leases that want any. */
static const char *regrow(Host *host)
{
	static char result[256];
	size_t count = 0, used = 0;

	ARRAY_FOREACH(lease, host->leases, host->count)
		if (lease_wants_cores(lease))
			host->growers[count++] = (Grower){ lease, lease->budget };
	host->input.topology = host->topology;
	host->input.leases = &(Leases){ host->items, host->count };
	plan_regrow(&host->input, host->growers, count);
	host->input.leases = NULL;
	result[0] = '\0';
	for (size_t i = 0; i < count; i++)
		used += snprintf(result + used, sizeof(result) - used, "%s%.100s", i ? "|" : "",
				 ID_SET_TEXT(&host->growers[i].cores));
	return result;
}

static void test_leases_grow_evenly_and_near_their_caches(void **state)
{
	add(*state, LEASE_ELASTIC, "0", 8);
	add(*state, LEASE_ELASTIC, "5-7", 8);
	assert_string_equal(regrow(*state), "0-3|4-7");
}

static void test_a_lease_keeps_to_its_size_and_its_nodes(void **state)
{
	add(*state, LEASE_ELASTIC, "0", 2);
	add(*state, LEASE_ELASTIC, "4", 16);
	add(*state, LEASE_FIRM, "7", 1);
	assert_string_equal(regrow(*state), "0-1|2-6");
}

static void test_limits_hold(void **state)
{
	Host *host = *state;
	Lease *lease = add(host, LEASE_ELASTIC, "0", 8);

	host->input.withheld_cpus = set_of("1");
	lease->budget.cpus = set_of("0-6");
	assert_string_equal(regrow(host), "0,2-6");
	lease->budget.quota = 4.5;
	assert_string_equal(regrow(host), "0,2-4");
	host->input.busy_cpus = set_of("2");
	assert_string_equal(regrow(host), "0,3-5");
	add(host, LEASE_FIRM, "8", 1);
	host->input.user_limit = 3;
	assert_string_equal(regrow(host), "0,3");
	lease->exempt = true;
	assert_string_equal(regrow(host), "0,3-5");
}

static void test_a_nested_lease_grows_inside_its_parent(void **state)
{
	add(*state, LEASE_FIRM, "2-5", 4);
	strcpy(add(*state, LEASE_ELASTIC, "2", 8)->parent, "a");
	strcpy(add(*state, LEASE_FIRM, "4", 1)->parent, "a");
	strcpy(add(*state, LEASE_SHARED, "4", 1)->parent, "a");
	assert_string_equal(regrow(*state), "2-3,5");
}

static void test_a_shared_lease_comes_first_if_it_gains(void **state)
{
	Lease *shared;

	add(*state, LEASE_ELASTIC, "0-5", 8);
	shared = add(*state, LEASE_SHARED, "0-3", 4);
	assert_string_equal(regrow(*state), "0-5|6-7");
	assert_int_equal(lease_own_kind(shared), LEASE_ELASTIC);

	shared->request.cores = 4;
	assert_string_equal(regrow(*state), "0-7|");
	assert_int_equal(lease_own_kind(shared), LEASE_FIRM);
}

static void test_two_that_share_a_free_core_part(void **state)
{
	add(*state, LEASE_SHARED, "3", 1);
	add(*state, LEASE_SHARED, "3", 1);
	assert_string_equal(regrow(*state), "0|3");
}

#define host_test(function) cmocka_unit_test_setup_teardown(function, host_new, host_free)

static void test_an_elastic_job_grows_to_its_best_size_once_others_load_has_gone(void **state)
{
	Host *host = *state;
	Lease *lease = add(host, LEASE_ELASTIC, "0-1", 2);

	lease->placement.best_cores = 6;
	host->input.busy_cpus = set_of("3-7");
	assert_string_equal(regrow(host), "0-2");
	host->input.busy_cpus = (IdSet){};
	assert_string_equal(regrow(host), "0-5");
	lease->placement.kind = LEASE_FIRM;
	assert_string_equal(regrow(host), "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		host_test(test_leases_grow_evenly_and_near_their_caches),
		host_test(test_a_lease_keeps_to_its_size_and_its_nodes),
		host_test(test_an_elastic_job_grows_to_its_best_size_once_others_load_has_gone),
		host_test(test_limits_hold),
		host_test(test_a_nested_lease_grows_inside_its_parent),
		host_test(test_a_shared_lease_comes_first_if_it_gains),
		host_test(test_two_that_share_a_free_core_part),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
