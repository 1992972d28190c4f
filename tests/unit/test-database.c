#include "tests/unit/scratch-store.h"

static const char *const steps[] = {
	"CREATE TABLE t (a)",
	"ALTER TABLE t ADD COLUMN b; UPDATE t SET b = 2 * a",
	"UPDATE t SET b = b + 1",
	"UPDATE t SET b = 0; DROP TABLE absent",
};

static int execute(sqlite3 *db, void *sql)
{
	return sqlite3_exec(db, sql, NULL, NULL, NULL);
}

static int take_value(void *value, int count, char **cells, char **names)
{
	*(long *)value = strtol(cells[count - 1], NULL, 10);
	return 0;
}

static int read_last_column(sqlite3 *db, void *value)
{
	return sqlite3_exec(db, "SELECT * FROM t", take_value, value, NULL);
}

#define AT_VERSION(scratch, version)                                                               \
	(&(Database){ .directory = (scratch)->directory, .schema = &(Schema){ steps, version } })

static void create(const Scratch *scratch, int version)
{
	assert_int_equal(database_write(AT_VERSION(scratch, version), 1, execute,
					"INSERT INTO t (a) VALUES (20)", NULL),
			 0);
}

static void test_each_migration_runs_once(void **state)
{
	const Scratch *scratch = *state;
	long value = 0;

	create(scratch, 1);
	for (int i = 0; i < 2; i++) {
		assert_int_equal(
			database_read(AT_VERSION(scratch, 3), read_last_column, &value, NULL), 1);
		assert_int_equal(value, 41);
	}
}

static void test_a_failed_migration_changes_nothing(void **state)
{
	const Scratch *scratch = *state;
	Error error = {};
	Bytes before;

	create(scratch, 1);
	before = bytes_of(scratch->path);
	assert_int_equal(database_read(AT_VERSION(scratch, 4), execute, "", &error), -EIO);
	assert_contains(error.message, "cannot be upgraded");
	assert_file_holds(scratch->path, before);
}

static void test_a_newer_schema_is_untouched(void **state)
{
	const Scratch *scratch = *state;

	create(scratch, 2);
	for (int wal = 0; wal < 2; wal++) {
		Bytes before = bytes_of(scratch->path);
		Error error = {};

		assert_int_equal(database_read(AT_VERSION(scratch, 1), execute, "", &error),
				 -EPROTO);
		assert_contains(error.message, "newer numapin (schema 2, not 1)");
		assert_int_equal(
			database_write(AT_VERSION(scratch, 1), 1, execute, "DELETE FROM t", NULL),
			-EPROTO);
		assert_file_holds(scratch->path, before);
		sqlite3_close(scratch_execute(scratch, "PRAGMA journal_mode = WAL"));
	}
}

static void assert_set_aside(const Scratch *scratch)
{
	Database *database = AT_VERSION(scratch, 1);
	Bytes before = bytes_of(scratch->path);
	long value = 0;

	assert_int_equal(database_read(database, read_last_column, &value, NULL), 0);
	assert_contains(database->notice.message, "kept as ");
	assert_file_holds(strstr(database->notice.message, "kept as ") + strlen("kept as "),
			  before);
	create(scratch, 1);
	assert_int_equal(database_read(database, read_last_column, &value, NULL), 1);
	assert_int_equal(value, 20);
}

static void scribble(const Scratch *scratch, off_t offset)
{
	_cleanup_(closep) int fd = open(scratch->path, O_WRONLY);

	assert_int_equal(pwrite(fd, "not a database", 14, offset), 14);
}

static void test_damage_is_set_aside(void **state)
{
	const Scratch *scratch = *state;

	sqlite3_close(scratch_execute(scratch, "CREATE TABLE another_programs (x)"));
	assert_set_aside(scratch);
	scribble(scratch, 0);
	assert_set_aside(scratch);
	scribble(scratch, 4096);
	assert_set_aside(scratch);
	assert_int_equal(truncate(scratch->path, 1000), 0);
	assert_set_aside(scratch);
	sqlite3_close(scratch_execute(scratch, "DROP TABLE t"));
	assert_set_aside(scratch);

	scribble(scratch, 0);
	create(scratch, 1);
}

static void test_a_lock_stops_writes_but_not_reads(void **state)
{
	const Scratch *scratch = *state;
	Error error = {};
	long value = 0;
	sqlite3 *other;

	create(scratch, 1);
	other = scratch_execute(scratch, "BEGIN EXCLUSIVE; UPDATE t SET a = 5");
	assert_int_equal(database_read(AT_VERSION(scratch, 1), read_last_column, &value, NULL), 1);
	assert_int_equal(value, 20);
	assert_int_equal(database_write(AT_VERSION(scratch, 1), 1, execute, "", &error), -EIO);
	assert_contains(error.message, "keeps it locked");
	sqlite3_close(other);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(test_each_migration_runs_once),
		scratch_test(test_a_failed_migration_changes_nothing),
		scratch_test(test_a_newer_schema_is_untouched),
		scratch_test(test_damage_is_set_aside),
		scratch_test(test_a_lock_stops_writes_but_not_reads),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
