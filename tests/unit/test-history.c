#include "daemon/history/archive.h"
#include "daemon/history/series.h"
#include "tests/unit/unit.h"

#define DAY (1440 * USEC_PER_SAMPLE)

typedef struct Fixture {
	char folder[32];
	Database archive;
	uint64_t now;
} Fixture;

static int set_up(void **state)
{
	static Fixture fixture;

	fixture = (Fixture){ "/tmp/numapin-history-XXXXXX", .now = clock_usec(CLOCK_REALTIME) };
	fixture.archive = archive_in(mkdtemp(fixture.folder));
	*state = &fixture;
	return 0;
}

static char *path_of(const Fixture *fixture, char path[static PATH_MAX])
{
	snprintf(path, PATH_MAX, "%s/history.db", fixture->folder);
	return path;
}

static int tear_down(void **state)
{
	const Fixture *fixture = *state;

	return unlink(path_of(fixture, (char[PATH_MAX]){})) + rmdir(fixture->folder);
}

/* A job that has used two cores for the day that began so many days ago. */
static void add_day(Fixture *fixture, unsigned days_ago, uint64_t oldest, uint64_t bytes_max)
{
	static Entry entries[1440];
	uint64_t start = fixture->now - days_ago * DAY;

	for (size_t i = 0; i < ELEMENTSOF(entries); i++) {
		entries[i] = (Entry){ .name = "server",
				      .started = start,
				      .seen = start + (i + 1) * USEC_PER_SAMPLE,
				      .gained.cpu = 2 * USEC_PER_SAMPLE };
		snprintf(entries[i].lease, LEASE_ID_MAX, "%u", days_ago);
	}
	assert_int_equal(archive_write(&fixture->archive,
				       &(Batch){ entries, ELEMENTSOF(entries), oldest, bytes_max },
				       NULL),
			 0);
}

static size_t count_jobs(Fixture *fixture, double *ret_days)
{
	Inquiry inquiry = { "server", .points = 60 };
	const json_t *period;
	size_t i, count;

	assert_int_equal(archive_read(&fixture->archive, &inquiry, NULL), 1);
	assert_in_range(json_array_size(inquiry.timeline), 50, 60);
	assert_true(json_get_number(json_array_get(inquiry.jobs, 0), "mean_cores") == 2);
	*ret_days = 0;
	json_array_foreach(inquiry.timeline, i, period)
		*ret_days += json_get_number(period, "cpu_seconds") / 2 / 86400;
	count = json_array_size(inquiry.jobs);
	json_decref(inquiry.jobs);
	json_decref(inquiry.timeline);
	return count;
}

static void test_what_is_too_old_goes(void **state)
{
	Fixture *fixture = *state;
	double days;

	for (unsigned ago = 4; ago > 0; ago--)
		add_day(fixture, ago, fixture->now - 5 * DAY / 2, UINT64_MAX);
	assert_int_equal(count_jobs(fixture, &days), 3);
	assert_true(days > 2.49 && days < 2.51);
}

static void test_the_oldest_goes_where_the_file_is_too_large(void **state)
{
	Fixture *fixture = *state;
	struct stat status;
	double days;

	for (unsigned ago = 20; ago > 0; ago--)
		add_day(fixture, ago, 0, 128 << 10);
	assert_in_range(count_jobs(fixture, &days), 2, 6);
	assert_int_equal(stat(path_of(fixture, (char[PATH_MAX]){}), &status), 0);
	assert_in_range(status.st_size, 64 << 10, 192 << 10);
}

static void test_series_are_bounded_and_those_of_running_jobs_stay(void **state)
{
	static SeriesTable table;
	Lease running = { .name = "running" }, brief = {};

	for (unsigned second = 0; second < 1000; second++) {
		series_add(&table, &running, &(Totals){ 1 }, second * USEC_PER_SEC);
		snprintf(brief.name, sizeof(brief.name), "%u", second);
		series_add(&table, &brief, &(Totals){ 1 }, second * USEC_PER_SEC);
	}
	assert_int_equal(table.count, SERIES_MAX);
	assert_int_equal(table.items[0].totals.cpu, 1000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(test_what_is_too_old_goes, set_up, tear_down),
		cmocka_unit_test_setup_teardown(test_the_oldest_goes_where_the_file_is_too_large,
						set_up, tear_down),
		cmocka_unit_test(test_series_are_bounded_and_those_of_running_jobs_stay),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
