#include "client/observe/memory.h"
#include "tests/unit/unit.h"

#define KIB UINT64_C(1024)

static void parse(const char *numa_text, const char *maps_text, const char *nodes, Regions *regions)
{
	_cleanup_(fclosep) FILE *numa_maps = fmemopen((char *)numa_text, strlen(numa_text), "r");
	_cleanup_(fclosep) FILE *maps = fmemopen((char *)maps_text, strlen(maps_text), "r");
	IdSet set = set_of(nodes);

	assert_int_equal(regions_parse(numa_maps, maps, &set, regions), 0);
}

static void test_mappings_with_pages_elsewhere_are_found(void **state)
{
	_cleanup_(regions_clear) Regions regions = {};

	parse("1000 default file=/a\\040N0\\0759 mapped=3 mapmax=2 N0=3 kernelpagesize_kB=4\n"
	      "8000 local anon=2 dirty=2 N1=2 kernelpagesize_kB=4\n"
	      "a000 default\n"
	      "200000 default huge anon=3 N0=1 N1=1 N2=1 N99999=1 kernelpagesize_kB=2048\n"
	      "900000 default anon=1 N0=1 kernelpagesize_kB=4\n",
	      "1000-4000 r--s 0 00:00 0 /a N0=9\n8000-a000 rw-p\n200000-800000 rw-p\n", "1",
	      &regions);
	assert_int_equal(regions.count, 3);
	assert_int_equal(regions.items[0].end, 0x4000);
	assert_int_equal(regions.items[0].away, 12 * KIB);
	assert_int_equal(regions.items[1].end, 0x800000);
	assert_int_equal(regions.items[1].page_size, 2048 * KIB);
	/* It was unmapped between the two reads. */
	assert_int_equal(regions.items[2].end, 0);
	assert_int_equal(regions.away, (12 + 4096 + 4) * KIB);
	assert_int_equal(regions.private_bytes[0], (2048 + 4) * KIB);
	assert_int_equal(regions.private_bytes[1], (2048 + 8) * KIB);
	assert_string_equal(regions.policy ?: "", "");
}

static void test_a_policy_counts_only_if_it_names_other_nodes(void **state)
{
	static const char *const cases[][3] = {
		{ "1000 bind=static:0,2 anon=1\n", "bind", "0,2" },
		{ "1000 prefer:0\n", "preferred", "0" },
		{ "1000 prefer (many):0-1 stack\n", "preferred", "0-1" },
		{ "1000 bind:1\n2000 interleave:0-3\n", "interleave", "0-3" },
		{ "1000 weighted interleave:2\n", "weighted interleave", "2" },
		{ "1000 bind:1\n2000 default file=/memfd:0\n", "", "" },
	};

	ARRAY_FOREACH(row, cases, ELEMENTSOF(cases)) {
		_cleanup_(regions_clear) Regions regions = {};

		parse((*row)[0], "\n", "1", &regions);
		assert_string_equal(regions.policy ?: "", (*row)[1]);
		assert_set(&regions.policy_nodes, (*row)[2]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_mappings_with_pages_elsewhere_are_found),
		cmocka_unit_test(test_a_policy_counts_only_if_it_names_other_nodes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
