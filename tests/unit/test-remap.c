#include "daemon/process/remap.h"
#include "tests/unit/unit.h"

/* CPUs n and n + 16 share a core. */
#define MACHINE "pack:2 numa:1 core:8 pu:2(indexes=2*16:1*2)"

static Topology *topology;

static int load(void **state)
{
	return topology_load(MACHINE, &topology, NULL);
}

static int unload(void **state)
{
	topology_free(topology);
	return 0;
}

/* The masks, as "a|b", of a job that goes from one list to another. */
static const char *moved(const char *from, const char *to, const char *masks, bool keep_pinned)
{
	static char result[256];
	Remap remap = { set_of(from), set_of(to) };
	char copy[256], *cursor = copy;
	IdSet sets[16];
	size_t count = 0, used = 0;

	snprintf(copy, sizeof(copy), "%s", masks);
	for (const char *list; (list = strsep(&cursor, "|")); count++) {
		sets[count] = set_of(list);
		if (keep_pinned)
			remap_add_pinned(&remap, topology, &sets[count]);
	}
	ARRAY_FOREACH(mask, sets, count) {
		IdSet image = remap_mask(&remap, topology, mask);

		used += snprintf(result + used, sizeof(result) - used, "%s%.100s", used ? "|" : "",
				 ID_SET_TEXT(&image));
	}
	return result;
}

static void test_whole_and_stray_masks_get_the_whole_lease(void **state)
{
	assert_string_equal(moved("0-3", "8-9", "0-3|0-31|7|3-4", true), "8-9|8-9|8-9|8-9");
	assert_string_equal(moved("0", "0-3", "0", true), "0-3");
}

static void test_pinned_threads_keep_a_core_each(void **state)
{
	assert_string_equal(moved("0-15", "8-11", "0-15|0|2|4|6", true), "8-11|8|9|10|11");
	assert_string_equal(moved("0-1", "8-15", "1|0|0", true), "9|8|8");
	assert_string_equal(moved("0-3", "2-5", "0|1|2|3", true), "4|5|2|3");
}

static void test_hardware_threads_stay_apart(void **state)
{
	assert_string_equal(moved("0-1,16-17", "8-9,24-25", "0|16|1,17", true), "8|24|9,25");
	assert_string_equal(moved("0-1,16-17", "8-9", "0|16|17", true), "8|8|9");
	assert_string_equal(moved("0-1", "0-1", "17|1,17", false), "1|1");
}

static void test_workers_keep_their_parts(void **state)
{
	assert_string_equal(moved("0-7", "8-15", "0-3|4-7", true), "8-11|12-15");
	assert_string_equal(moved("0-7", "0-1", "0-3|4-7", false), "0|1");
	assert_string_equal(moved("0-1", "0-7", "0|1", false), "0-3|4-7");
}

static void test_shrinking_and_growing_strands_no_thread(void **state)
{
	for (int size = 1; size < 8; size++) {
		char small[16], masks[256];
		char *cursor = masks;

		snprintf(small, sizeof(small), "0-%d", size - 1);
		snprintf(masks, sizeof(masks), "%s", moved("0-7", small, "0|1|2|3|4|5|6|7", false));
		snprintf(masks, sizeof(masks), "%s", moved(small, "0-7", masks, false));
		for (int cpu = 0; cpu < 8; cpu++) {
			IdSet mask = set_of(strsep(&cursor, "|"));

			assert_true(id_set_has(&mask, cpu));
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_whole_and_stray_masks_get_the_whole_lease),
		cmocka_unit_test(test_pinned_threads_keep_a_core_each),
		cmocka_unit_test(test_hardware_threads_stay_apart),
		cmocka_unit_test(test_workers_keep_their_parts),
		cmocka_unit_test(test_shrinking_and_growing_strands_no_thread),
	};

	return cmocka_run_group_tests(tests, load, unload);
}
