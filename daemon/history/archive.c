#include "daemon/history/archive.h"

#define PATIENCE_MS 1000
/* While the file is too large, each round deletes the oldest 1/20 of the stored time. */
#define TRIM_PARTS 20

#define WANTED_JOBS "jobs.seen >= ?1 AND (?2 = '' OR name = ?2) AND (?3 < 0 OR uid = ?3)"
#define ADD_TOTALS                                                                                 \
	"cpu = cpu + excluded.cpu, waited = waited + excluded.waited,"                             \
	" narrowed = narrowed + excluded.narrowed, paused = paused + excluded.paused"

static const char *const steps[] = {
	"CREATE TABLE jobs (id INTEGER PRIMARY KEY, lease UNIQUE, name, uid, started, seen,"
	" cpu, waited, narrowed, paused);"
	"CREATE INDEX jobs_by_start ON jobs (started);"
	"CREATE TABLE samples (job, minute, cpu, waited, narrowed, paused,"
	" PRIMARY KEY (job, minute)) WITHOUT ROWID",
};

Database archive_in(const char *directory)
{
	static const Schema schema = { steps, ELEMENTSOF(steps) };

	return (Database){ directory, &schema, .name = "history.db" };
}

static void bind_number(sqlite3_stmt *statement, int index, uint64_t number)
{
	sqlite3_bind_int64(statement, index, (sqlite3_int64)number);
}

static void bind_totals(sqlite3_stmt *statement, int first, const Totals *totals)
{
	bind_number(statement, first, totals->cpu);
	bind_number(statement, first + 1, totals->waited);
	bind_number(statement, first + 2, totals->narrowed);
	bind_number(statement, first + 3, totals->paused);
}

static uint64_t column_number(sqlite3_stmt *statement, int column)
{
	return (uint64_t)MAX(sqlite3_column_int64(statement, column), 0);
}

static Totals column_totals(sqlite3_stmt *statement, int first)
{
	return (Totals){ column_number(statement, first), column_number(statement, first + 1),
			 column_number(statement, first + 2), column_number(statement, first + 3) };
}

static int add_entries(sqlite3 *db, const Batch *batch)
{
	_cleanup_(sqlite3_finalizep) sqlite3_stmt *job = NULL, *sample = NULL;
	int r = sqlite3_prepare_v2(
		db,
		"INSERT INTO jobs VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
		" ON CONFLICT (lease) DO UPDATE SET seen = excluded.seen, " ADD_TOTALS,
		-1, &job, NULL);

	if (r == SQLITE_OK)
		r = sqlite3_prepare_v2(
			db,
			"INSERT INTO samples SELECT id, ?2, ?3, ?4, ?5, ?6 FROM jobs"
			" WHERE lease = ?1 ON CONFLICT (job, minute) DO UPDATE SET " ADD_TOTALS,
			-1, &sample, NULL);
	ARRAY_FOREACH(entry, batch->entries, batch->count) {
		if (r != SQLITE_OK)
			break;
		sqlite3_bind_text(job, 1, entry->lease, -1, SQLITE_STATIC);
		sqlite3_bind_text(job, 2, entry->name, -1, SQLITE_STATIC);
		bind_number(job, 3, entry->uid);
		bind_number(job, 4, entry->started);
		bind_number(job, 5, entry->seen);
		bind_totals(job, 6, &entry->gained);
		r = statement_run(job);
		if (r != SQLITE_OK || !(entry->gained.cpu || entry->gained.paused))
			continue;
		sqlite3_bind_text(sample, 1, entry->lease, -1, SQLITE_STATIC);
		bind_number(sample, 2, entry->seen / USEC_PER_SAMPLE);
		bind_totals(sample, 3, &entry->gained);
		r = statement_run(sample);
	}
	return r;
}

static int delete_before(sqlite3 *db, uint64_t time)
{
	char sql[512];

	snprintf(sql, sizeof(sql),
		 "DELETE FROM samples WHERE job IN (SELECT id FROM jobs WHERE started < %ju)"
		 " AND minute <= %ju; DELETE FROM jobs WHERE started < %ju AND seen < %ju",
		 (uintmax_t)time, (uintmax_t)(time / USEC_PER_SAMPLE), (uintmax_t)time,
		 (uintmax_t)time);
	return sqlite3_exec(db, sql, NULL, NULL, NULL);
}

static uint64_t bytes_in_use(sqlite3 *db)
{
	_cleanup_(sqlite3_finalizep) sqlite3_stmt *statement = NULL;

	(void)sqlite3_prepare_v2(db,
				 "SELECT (page_count - freelist_count) * page_size FROM"
				 " pragma_page_count, pragma_freelist_count, pragma_page_size",
				 -1, &statement, NULL);
	return sqlite3_step(statement) == SQLITE_ROW ? column_number(statement, 0) : 0;
}

/* Deleting comes first, since SQLite reuses those pages, and so needs no room on a full disk. */
static int write_batch(sqlite3 *db, void *userdata)
{
	const Batch *batch = userdata;
	uint64_t now = clock_usec(CLOCK_REALTIME), oldest = MIN(batch->oldest, now);
	int r = delete_before(db, oldest);

	while (r == SQLITE_OK && oldest < now && bytes_in_use(db) > batch->bytes_max) {
		oldest += MAX((now - oldest) / TRIM_PARTS, USEC_PER_SAMPLE);
		r = delete_before(db, oldest);
	}
	return r == SQLITE_OK ? add_entries(db, batch) : r;
}

int archive_write(Database *archive, const Batch *batch, Error *error)
{
	return database_write(archive, PATIENCE_MS, write_batch, (void *)batch, error);
}

static int prepare(sqlite3 *db, const char *sql, const Inquiry *inquiry,
		   sqlite3_stmt **ret_statement)
{
	int r = sqlite3_prepare_v2(db, sql, -1, ret_statement, NULL);

	if (r != SQLITE_OK)
		return r;
	bind_number(*ret_statement, 1, inquiry->since);
	sqlite3_bind_text(*ret_statement, 2, inquiry->name, -1, SQLITE_STATIC);
	return sqlite3_bind_int64(*ret_statement, 3,
				  inquiry->all_users ? -1 : (sqlite3_int64)inquiry->uid);
}

/* If a job ended while the service was down, its end is the time when it was last seen. */
static json_t *describe_job(sqlite3_stmt *row, const Inquiry *inquiry)
{
	uint64_t started = column_number(row, 3), seen = MAX(column_number(row, 4), started);
	Totals totals = column_totals(row, 5);
	bool runs = json_object_get(inquiry->running, column_text(row, 0));

	return totals_put(
		json_pack("{s:o,s:o,s:I,s:I,s:o,s:f}", "lease", json_text(column_text(row, 0)),
			  "name", json_text(column_text(row, 1)), "uid",
			  (json_int_t)column_number(row, 2), "started", (json_int_t)started,
			  "ended", runs ? json_null() : json_integer((json_int_t)seen),
			  "mean_cores", counter_share(0, totals.cpu, seen - started)),
		&totals);
}

/* From the minute of `first` to that of `last`, in steps of whole minutes. */
static int read_timeline(sqlite3 *db, Inquiry *inquiry, uint64_t first, uint64_t last)
{
	_cleanup_(sqlite3_finalizep) sqlite3_stmt *rows = NULL;
	uint64_t from = first / USEC_PER_SAMPLE, minutes = last / USEC_PER_SAMPLE - from + 1;
	uint64_t step = (minutes + inquiry->points - 1) / inquiry->points;
	size_t count = (minutes + step - 1) / step;
	Totals points[ARCHIVE_POINTS_MAX] = {};
	int r = prepare(db,
			"SELECT minute, s.cpu, s.waited, s.narrowed, s.paused FROM jobs"
			" CROSS JOIN samples s ON job = id AND minute >= ?4 WHERE " WANTED_JOBS,
			inquiry, &rows);

	if (r != SQLITE_OK)
		return r;
	bind_number(rows, 4, from);
	while ((r = sqlite3_step(rows)) == SQLITE_ROW) {
		Totals totals = column_totals(rows, 1);

		totals_add(&points[MIN((column_number(rows, 0) - from) / step, count - 1)],
			   &totals);
	}
	for (size_t i = 0; i < count; i++) {
		uint64_t start = (from + i * step) * USEC_PER_SAMPLE;
		uint64_t end = MIN(start + step * USEC_PER_SAMPLE, last);

		start = MAX(start, first);
		json_array_append_new(inquiry->timeline,
				      totals_put(json_pack("{s:I,s:I}", "start", (json_int_t)start,
							   "end", (json_int_t)MAX(end, start)),
						 &points[i]));
	}
	return r == SQLITE_DONE ? SQLITE_OK : r;
}

static int read_jobs(sqlite3 *db, void *userdata)
{
	_cleanup_(sqlite3_finalizep) sqlite3_stmt *rows = NULL;
	uint64_t first = UINT64_MAX, last = 0;
	Inquiry *inquiry = userdata;
	int r = prepare(
		db,
		"SELECT lease, name, uid, started, seen, cpu, waited, narrowed, paused FROM jobs"
		" WHERE " WANTED_JOBS " ORDER BY seen DESC, started DESC"
		" LIMIT " STRINGIFY(ARCHIVE_JOBS_MAX) " + 1",
		inquiry, &rows);

	json_array_clear(inquiry->jobs);
	json_array_clear(inquiry->timeline);
	if (r != SQLITE_OK)
		return r;
	while ((r = sqlite3_step(rows)) == SQLITE_ROW) {
		inquiry->is_cut = json_array_size(inquiry->jobs) == ARCHIVE_JOBS_MAX;
		if (!inquiry->is_cut)
			json_array_append_new(inquiry->jobs, describe_job(rows, inquiry));
		first = MIN(first, column_number(rows, 3));
		last = MAX(last, column_number(rows, 4));
	}
	if (r != SQLITE_DONE)
		return r;
	first = MAX(first, inquiry->since) / USEC_PER_SEC * USEC_PER_SEC;
	return inquiry->name[0] && first <= last ? read_timeline(db, inquiry, first, last)
						 : SQLITE_OK;
}

int archive_read(Database *archive, Inquiry *inquiry, Error *error)
{
	inquiry->jobs = json_array();
	inquiry->timeline = json_array();
	return database_read(archive, read_jobs, inquiry, error);
}
