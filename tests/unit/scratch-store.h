/* A folder of its own for each test of the store. */
#pragma once

#include <fcntl.h>
#include <ftw.h>
#include <limits.h>

#include "daemon/store/database.h"
#include "lib/file.h"
#include "tests/unit/unit.h"

typedef struct Scratch {
	char directory[PATH_MAX];
	char path[PATH_MAX + sizeof(DATABASE_NAME)];
} Scratch;

#define scratch_test(function) cmocka_unit_test_setup_teardown(function, scratch_new, scratch_free)

static inline int scratch_new(void **state)
{
	Scratch *scratch = *state = calloc(1, sizeof(*scratch));

	/* The name has to survive being put in a URI. */
	snprintf(scratch->directory, sizeof(scratch->directory), "%s/numapin ?#%%41-XXXXXX",
		 getenv("TMPDIR") ?: "/tmp");
	assert_non_null(mkdtemp(scratch->directory));
	snprintf(scratch->path, sizeof(scratch->path), "%s/" DATABASE_NAME, scratch->directory);
	return 0;
}

static inline int remove_entry(const char *path, const struct stat *status, int kind,
			       struct FTW *walk)
{
	return remove(path);
}

static inline int scratch_free(void **state)
{
	_cleanup_(freep) Scratch *scratch = *state;

	return nftw(scratch->directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

/* Another user of the file. It keeps any lock that `sql` takes until it is closed. */
static inline sqlite3 *scratch_execute(const Scratch *scratch, const char *sql)
{
	sqlite3 *db = NULL;

	assert_int_equal(sqlite3_open(scratch->path, &db), SQLITE_OK);
	assert_int_equal(sqlite3_exec(db, sql, NULL, NULL, NULL), SQLITE_OK);
	return db;
}

typedef struct Bytes {
	char *data;
	size_t size;
} Bytes;

static inline Bytes bytes_of(const char *path)
{
	Bytes bytes = {};

	assert_true(file_read(AT_FDCWD, path, 1 << 24, &bytes.data, &bytes.size) >= 0);
	return bytes;
}

/* Frees `expected`. */
static inline void assert_file_holds(const char *path, Bytes expected)
{
	Bytes found = bytes_of(path);

	assert_int_equal(found.size, expected.size);
	assert_memory_equal(found.data, expected.data, found.size);
	free(found.data);
	free(expected.data);
}
