/* Which processes are workers, and which part each gets. */
#include "daemon/plan/workers.h"
#include "tests/unit/scene.h"

#define CHILD(pid, parent, used, mask, former)                                                     \
	(Child)                                                                                    \
	{                                                                                          \
		{ (pid) }, (parent), (used), set_of(mask), (former)                                \
	}

/* The part of each, in the order of their pids from 1, for two workers on CPUs 0-3 and 4-7. */
static const char *parts_of(Child *children, size_t count)
{
	_cleanup_(scene_freep) Scene *scene = scene_new("pack:2 numa:1 core:4 pu:1");
	static char text[16];

	plan_workers(scene->topology, scene_take(scene, "cores=8 workers=2"), children, count);
	memset(text, 0, sizeof(text));
	ARRAY_FOREACH(child, children, count)
		text[child->process.pid - 1] =
			child->part == NO_PART ? '-' : (char)('0' + child->part);
	return text;
}

#define assert_parts(expected, ...)                                                                \
	do {                                                                                       \
		Child children[] = { __VA_ARGS__ };                                                \
		assert_string_equal(parts_of(children, ELEMENTSOF(children)), (expected));         \
	} while (0)

static void test_helpers_and_pipelines_are_no_workers(void **state)
{
	/* A master and tee under a shell; a resource tracker and two workers under the master. */
	assert_parts("---01", CHILD(1, 9, 300, "0-7", NO_PART), CHILD(2, 9, 1, "0-7", NO_PART),
		     CHILD(3, 1, 20, "0-7", NO_PART), CHILD(4, 1, 210, "0-7", NO_PART),
		     CHILD(5, 1, 200, "0-7", NO_PART));
	assert_parts("--", CHILD(1, 9, 300, "0-7", NO_PART),
		     (Child){ { 2 }, 9, 200, set_of("0-7"), NO_PART, "tee" });
	assert_parts("-", CHILD(1, 9, 300, "0-7", NO_PART));
}

static void test_a_restarted_worker_gets_the_vacant_part(void **state)
{
	assert_parts("1", CHILD(1, 9, 300, "4-7", 1));
	assert_parts("10", CHILD(1, 9, 300, "4-7", 1), CHILD(2, 9, 1, "0-7", NO_PART));
	assert_parts("1-0", CHILD(1, 9, 300, "4-7", 1), CHILD(2, 9, 20, "0-3", 0),
		     CHILD(3, 9, 90, "0-7", NO_PART));
}

static void test_workers_that_pin_themselves_keep_their_choice(void **state)
{
	assert_parts("10", CHILD(1, 9, 300, "4", 0), CHILD(2, 9, 200, "0", 1));
	assert_parts("01", CHILD(1, 9, 300, "0", NO_PART), CHILD(2, 9, 200, "0", NO_PART));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_helpers_and_pipelines_are_no_workers),
		cmocka_unit_test(test_a_restarted_worker_gets_the_vacant_part),
		cmocka_unit_test(test_workers_that_pin_themselves_keep_their_choice),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
