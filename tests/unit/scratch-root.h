/* A folder that stands for /, in which a test lays out the files that a kernel would show. */
#pragma once

#include <ftw.h>

#include "lib/file.h"
#include "tests/unit/unit.h"

static inline int make_root(void **state)
{
	char *root;

	if (asprintf(&root, "%s/test-cgroup.XXXXXX", getenv("TMPDIR") ?: "/tmp") < 0)
		return -1;
	*state = root;
	return mkdtemp(root) ? 0 : -1;
}

static inline int remove_entry(const char *path, const struct stat *status, int type,
			       struct FTW *walk)
{
	return remove(path);
}

static inline int remove_root(void **state)
{
	_cleanup_(freep) char *root = *state;

	return nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static inline void put(const char *root, const char *name, const char *line)
{
	_cleanup_(fclosep) FILE *file = NULL;
	char path[PATH_MAX], *slash;

	snprintf(path, sizeof(path), "%s%s", root, name);
	slash = strrchr(path, '/');
	*slash = '\0';
	assert_int_equal(directory_create(path, 0700), 0);
	*slash = '/';
	file = fopen(path, "we");
	assert_non_null(file);
	fprintf(file, "%s\n", line);
}

#define in_new_root(test) cmocka_unit_test_setup_teardown(test, make_root, remove_root)
