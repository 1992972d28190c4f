/* The table, and the allocator as its writer. */
#include <glob.h>
#include <sys/stat.h>

#include "daemon/lease/stored.h"
#include "tests/unit/stage.h"

static const Leases *leases_now(LeaseTable *table)
{
	_cleanup_(lease_table_endp) LeaseTable *transaction = NULL;

	assert_int_equal(lease_table_begin(table, &transaction, NULL), 0);
	return lease_table_leases(table);
}

static LeaseTable *another_table(Stage *stage)
{
	LeaseTable *table = NULL;

	assert_int_equal(lease_table_new(stage->allocator.event, stage->topology, &table), 0);
	lease_table_share_folder(table, stage->scratch->directory);
	return table;
}

static void test_daemons_that_share_a_folder_see_each_others_leases(void **state)
{
	Stage *stage = *state;
	_cleanup_(lease_table_freep) LeaseTable *other = another_table(stage);
	const Leases *seen;

	lease_table_share_folder(stage->table, stage->scratch->directory);
	stage_reserve(stage, "a", 1);
	stage_reserve(stage, "b", 2);
	seen = leases_now(other);
	assert_int_equal(seen->count, 2);
	assert_string_equal(seen->items[1]->name, "b");
	assert_set(&seen->items[1]->placement.cpus, "1-2");

	allocator_release(&stage->allocator, leases_now(stage->table)->items[0], "released");
	assert_int_equal(leases_now(other)->count, 1);
	assert_events(stage, "a granted;b granted;a released;");
}

static void test_a_lease_ends_when_it_expires(void **state)
{
	Stage *stage = *state;
	const Lease *lease = stage_reserve(stage, "a", 1);
	Lease next = *lease;

	assert_int_equal(leases_now(stage->table)->count, 1);
	next.expires = 1;
	allocator_amend(&stage->allocator, lease, &next, NULL);
	assert_int_equal(leases_now(stage->table)->count, 0);
	assert_events(stage, "a granted;a expired;");
}

static void test_a_child_outlasts_its_parent_and_keeps_its_cores(void **state)
{
	Stage *stage = *state;
	const Lease *parent = stage_reserve(stage, "parent", 3), *child;
	PlacementRequest wanted = stage_request(stage, "child", 1);
	IdSet cores;

	strcpy(wanted.parent, parent->id);
	assert_int_equal(stage_grant(stage, &wanted, (ProcessId){}, &child), 0);
	cores = leases_free_cores(leases_now(stage->table), stage->topology, parent, &(IdSet){},
				  NULL)
			.unused;
	assert_set(&cores, "1-2");
	allocator_release(&stage->allocator, parent, "released");
	assert_events(stage, "parent granted;child granted;child left its parent;parent released;");
	stage->config.reserved_cpus = set_of("3");
	cores = lease_table_free_cores(stage->table, &stage->config);
	assert_set(&cores, "1-2");
}

static int on_host(void **state)
{
	return stage_new_on(NULL, state);
}

/* A folder in the way of the file that every write begins with. */
static void break_folder(const Stage *stage)
{
	char boot[64], path[2 * PATH_MAX];

	assert_int_equal(file_read_small(boot, sizeof(boot), "/proc/sys/kernel/random/boot_id"), 0);
	snprintf(path, sizeof(path), "%s/%s/new", stage->scratch->directory, boot);
	assert_int_equal(mkdir(path, 0700), 0);
}

static void test_a_grant_that_cannot_be_stored_undoes_its_shrinks(void **state)
{
	Stage *stage = *state;
	PlacementRequest elastic = stage_request(stage, "job", 2),
			 firm = stage_request(stage, "firm", 1);
	ProcessId process = stage_spawn(stage);
	const Lease *job, *lease;
	IdSet before, mask;

	assert_int_equal(lease_table_own_folder(stage->table, stage->scratch->directory, NULL), 0);
	assert_int_equal(budget_of_self(&elastic.budget), 0);
	elastic.request.elastic = true;
	assert_int_equal(stage_grant(stage, &elastic, process, &job), 1);
	before = firm.budget.cpus = job->placement.cpus;
	if (id_set_count(&before) < 2)
		skip();

	break_folder(stage);
	assert_int_equal(stage_grant(stage, &firm, (ProcessId){}, &lease), -EIO);
	assert_int_equal(leases_now(stage->table)->count, 1);
	assert_int_equal(affinity_get(process.pid, &mask), 0);
	assert_true(id_set_equal(&mask, &before) && id_set_equal(&job->placement.cpus, &before));
	assert_events(stage, "job granted;");

	/* A job does not fail for the folder. */
	assert_int_equal(stage_grant(stage, &firm, stage_spawn(stage), &lease), 1);
	assert_int_equal(affinity_get(process.pid, &mask), 0);
	assert_int_equal(id_set_count(&mask), 1);
	assert_false(id_set_overlaps(&mask, &lease->placement.cpus));
	assert_events(stage, "job shrunk;firm granted;");
	assert_contains(lease_table_problem(stage->table), "jobs may collide");
}

static void test_released_lease_files_keep_every_field(void **state)
{
	Stage *stage = *state;
	char pattern[PATH_MAX];
	glob_t files;

	snprintf(pattern, sizeof(pattern), "%s/tests/data/*/leases/*.json",
		 getenv("NUMAPIN_SOURCE_DIR") ?: ".");
	assert_int_equal(glob(pattern, 0, NULL, &files), 0);
	ARRAY_FOREACH(path, files.gl_pathv, files.gl_pathc) {
		_cleanup_(json_decrefp) json_t *old = json_load_file(*path, 0, NULL), *again = NULL;
		_cleanup_(lease_clear) Lease lease = {};

		assert_int_equal(lease_from_stored(old, stage->topology, &lease), 0);
		assert_true(lease.exempt);
		again = lease_to_stored(&lease);
		assert_int_equal(json_object_update_missing(old, again), 0);
		assert_true(json_equal(old, again));
	}
	globfree(&files);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		stage_test(test_daemons_that_share_a_folder_see_each_others_leases),
		stage_test(test_a_lease_ends_when_it_expires),
		stage_test(test_a_child_outlasts_its_parent_and_keeps_its_cores),
		cmocka_unit_test_setup_teardown(
			test_a_grant_that_cannot_be_stored_undoes_its_shrinks, on_host, stage_free),
		stage_test(test_released_lease_files_keep_every_field),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
