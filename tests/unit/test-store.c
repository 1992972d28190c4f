#include <sys/resource.h>
#include <sys/stat.h>

#include "daemon/store/store.h"
#include "tests/unit/scratch-store.h"

#define PENDING INT_MIN

typedef int (*Writer)(Store *store, const Records *records, StoreDone done, void *userdata);

static Record sample(const char *fingerprint, unsigned cores)
{
	Record record = {
		.workload = WORKLOAD_DECODE,
		.shape = { 1, 4096, 2048 },
		.dtype = DTYPE_BF16,
		.cores = cores,
		.threads = 2 * cores,
		.instances = 3,
		.core_kind = 4,
		.nodes = 5,
		.checked_node = 6,
		.cpus = set_of("0-3,8"),
		.budget_cores = 7,
		.detail = "it's \"fine\"",
		.implementation = "brg:avx512",
		.gflops = 8.5,
		.median_us = 9.5,
		.spread = 0.1,
		.create_us = 11.5,
		.parallel_us = 12.5,
		.measured_at = UINT64_C(1790000000000000),
		.kernel = "6.1",
		.onednn = "2.6.3",
	};

	snprintf(record.fingerprint, sizeof(record.fingerprint), "%s", fingerprint);
	return record;
}

static Store *open_store(const char *directory, const char *fingerprint)
{
	_cleanup_(sd_event_unrefp) sd_event *event = NULL;
	Store *store = NULL;

	assert_true(sd_event_default(&event) >= 0);
	assert_int_equal(store_open(event, directory, fingerprint, &store), 0);
	return store;
}

static void on_done(int result, const Error *error, void *userdata)
{
	*(int *)userdata = result;
}

static int wait_for(const int *result)
{
	_cleanup_(sd_event_unrefp) sd_event *event = NULL;

	assert_true(sd_event_default(&event) >= 0);
	while (*result == PENDING)
		assert_true(sd_event_run(event, UINT64_MAX) >= 0);
	return *result;
}

static int write_one(Store *store, Writer writer, Record record)
{
	int result = PENDING;

	assert_int_equal(writer(store, &(Records){ &record, 1 }, on_done, &result), 0);
	return wait_for(&result);
}

static int import_copy(Store *store, const Records *records, StoreDone done, void *userdata)
{
	Records copy = {};

	assert_true(records_put_all(&copy, records, NULL) >= 0);
	return store_import_records(store, &copy, done, userdata);
}

static size_t count_on_disk(const Scratch *scratch, const char *fingerprint)
{
	_cleanup_(store_freep) Store *store = open_store(scratch->directory, fingerprint);

	assert_null(store_problem(store));
	return store_records(store)->count;
}

static void test_every_field_comes_back(void **state)
{
	const Scratch *scratch = *state;
	_cleanup_(store_freep) Store *store = open_store(scratch->directory, "a");
	_cleanup_(json_decrefp) json_t *written = NULL, *read = NULL;
	_cleanup_(records_clear) Records parsed = {};
	Record record = sample("a", 1);
	struct stat status;

	assert_int_equal(access(scratch->path, F_OK), -1);
	assert_int_equal(store_add_records(store, &(Records){ &record, 1 }, NULL, NULL), 0);
	assert_int_equal(store_records(store)->count, 1);
	store_free(store);

	store = open_store(scratch->directory, "a");
	written = record_to_json(&record);
	assert_int_equal(json_object_size(written), 24);
	read = records_to_json(store_records(store));
	assert_true(json_equal(written, json_array_get(read, 0)));
	assert_int_equal(records_from_json(NULL, read, 0, &parsed, NULL), 0);
	assert_memory_equal(&parsed.items[0].cpus, &store_records(store)->items[0].cpus,
			    sizeof(IdSet));
	assert_int_equal(stat(scratch->path, &status), 0);
	assert_int_equal(status.st_mode & 0777, 0600);
}

static void test_hosts_share_the_file(void **state)
{
	const Scratch *scratch = *state;
	_cleanup_(store_freep) Store *a = open_store(scratch->directory, "a"),
				     *twin = open_store(scratch->directory, "a"),
				     *b = open_store(scratch->directory, "b");
	Record disturbed = sample("a", 1);
	int result = PENDING;

	assert_int_equal(write_one(a, store_add_records, sample("a", 1)), 1);
	assert_int_equal(write_one(b, store_add_records, sample("b", 1)), 1);
	assert_int_equal(write_one(b, import_copy, sample("a", 2)), 1);
	assert_int_equal(store_records(b)->count, 1);
	disturbed.status = RECORD_DISTURBED;
	assert_int_equal(write_one(twin, store_add_records, disturbed), 0);
	assert_int_equal(count_on_disk(scratch, "a"), 2);

	assert_int_equal(
		store_forget_records(b, &(RecordFilter){ .other_than = "b" }, on_done, &result), 0);
	assert_int_equal(wait_for(&result), 2);
	assert_int_equal(count_on_disk(scratch, "a"), 0);
	assert_int_equal(count_on_disk(scratch, "b"), 1);
}

static void test_what_a_lock_held_up_is_written_later(void **state)
{
	const Scratch *scratch = *state;
	_cleanup_(store_freep) Store *store = open_store(scratch->directory, "a");
	sqlite3 *other = scratch_execute(scratch, "PRAGMA user_version = 0; BEGIN EXCLUSIVE");

	assert_int_equal(write_one(store, store_add_records, sample("a", 1)), -EIO);
	assert_contains(store_problem(store), "locked");
	assert_int_equal(store_records(store)->count, 1);
	sqlite3_close(other);
	assert_int_equal(write_one(store, store_add_records, sample("a", 2)), 2);
	assert_null(store_problem(store));
	assert_int_equal(count_on_disk(scratch, "a"), 2);
}

static void test_an_import_without_room_changes_nothing(void **state)
{
	const Scratch *scratch = *state;
	_cleanup_(store_freep) Store *store = open_store(scratch->directory, "a");
	_cleanup_(records_clear) Records many = {};
	struct rlimit before, small;
	int result = PENDING;

	assert_int_equal(write_one(store, store_add_records, sample("a", 1)), 1);
	for (unsigned cores = 2; cores < 1000; cores++) {
		Record record = sample("a", cores);

		assert_int_equal(records_append(&many, &record), 1);
	}
	assert_int_equal(getrlimit(RLIMIT_FSIZE, &before), 0);
	small = (struct rlimit){ 32768, before.rlim_max };
	assert_int_equal(setrlimit(RLIMIT_FSIZE, &small), 0);
	assert_int_equal(store_import_records(store, &many, on_done, &result), 0);
	wait_for(&result);
	assert_int_equal(setrlimit(RLIMIT_FSIZE, &before), 0);

	assert_int_equal(result, -EIO);
	assert_contains(store_problem(store), "cannot write");
	assert_int_equal(store_records(store)->count, 1);
	assert_int_equal(count_on_disk(scratch, "a"), 1);
}

static void test_it_works_without_a_disk(void **state)
{
	_cleanup_(store_freep) Store *memory = open_store(NULL, "a"),
				     *nowhere = open_store("/dev/null/state", "a");

	assert_int_equal(write_one(memory, import_copy, sample("a", 1)), 1);
	assert_int_equal(store_records(memory)->count, 1);
	assert_null(store_problem(memory));

	assert_int_equal(write_one(nowhere, store_add_records, sample("a", 1)), -EIO);
	assert_int_equal(store_records(nowhere)->count, 1);
	assert_contains(store_problem(nowhere), "cannot create /dev/null/state");
}

static void test_a_cancelled_write_is_made_in_silence(void **state)
{
	const Scratch *scratch = *state;
	_cleanup_(store_freep) Store *store = open_store(scratch->directory, "a");
	Record record = sample("a", 1);
	int result = PENDING;

	assert_int_equal(import_copy(store, &(Records){ &record, 1 }, on_done, &result), 0);
	store_cancel(store, &result);
	assert_int_equal(write_one(store, store_add_records, sample("a", 2)), 1);
	assert_int_equal(result, PENDING);
	assert_int_equal(store_records(store)->count, 2);
}

static void test_queued_writes_keep_their_order_as_the_store_closes(void **state)
{
	const Scratch *scratch = *state;
	Store *store = open_store(scratch->directory, "a");
	Record kept = sample("a", 2), forgotten = sample("a", 3);

	assert_int_equal(write_one(store, store_add_records, sample("a", 1)), 1);
	assert_int_equal(truncate(scratch->path, 1000), 0);
	forgotten.dtype = DTYPE_INT8;
	assert_int_equal(import_copy(store, &(Records){ &forgotten, 1 }, NULL, NULL), 0);
	assert_int_equal(
		store_forget_records(store, &(RecordFilter){ .dtype = DTYPE_INT8 }, NULL, NULL), 0);
	assert_int_equal(import_copy(store, &(Records){ &kept, 1 }, NULL, NULL), 0);
	store_free(store);
	assert_int_equal(count_on_disk(scratch, "a"), 2);
}

static void test_a_watched_store_writes_what_was_held_up_as_it_closes(void **state)
{
	const Scratch *scratch = *state;
	Store *store = open_store(scratch->directory, "a");
	sqlite3 *other = scratch_execute(scratch, "BEGIN EXCLUSIVE");

	assert_true(store_watch(store) >= 0);
	assert_int_equal(write_one(store, store_add_records, sample("a", 1)), -EIO);
	sqlite3_close(other);
	store_free(store);
	assert_int_equal(count_on_disk(scratch, "a"), 1);
}

static void test_a_row_that_makes_no_sense_is_skipped(void **state)
{
	const Scratch *scratch = *state;
	_cleanup_(store_freep) Store *store = open_store(scratch->directory, "a");

	for (unsigned cores = 1; cores <= 3; cores++)
		assert_int_equal(write_one(store, store_add_records, sample("a", cores)), 1);
	sqlite3_close(scratch_execute(scratch, "UPDATE records SET dtype = 'x' WHERE cores = 1;"
					       "UPDATE records SET instances = 0 WHERE cores = 2"));
	assert_int_equal(count_on_disk(scratch, "a"), 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(test_every_field_comes_back),
		scratch_test(test_hosts_share_the_file),
		scratch_test(test_what_a_lock_held_up_is_written_later),
		scratch_test(test_an_import_without_room_changes_nothing),
		cmocka_unit_test(test_it_works_without_a_disk),
		scratch_test(test_a_cancelled_write_is_made_in_silence),
		scratch_test(test_queued_writes_keep_their_order_as_the_store_closes),
		scratch_test(test_a_watched_store_writes_what_was_held_up_as_it_closes),
		scratch_test(test_a_row_that_makes_no_sense_is_skipped),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
