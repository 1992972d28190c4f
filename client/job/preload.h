/* Allocators and OpenMP runtimes to load into a job, found on this host by name. */
#pragma once

#include "client/cli/command.h"
#include "client/job/variables.h"

#define OPTION_ALLOCATOR "allocator", "jemalloc|tcmalloc|none", "preload this malloc"
#define OPTION_OPENMP "openmp", "intel|llvm|none", "preload this OpenMP runtime"

/* The options, which are also the fields of a profile. */
#define PRELOAD_KIND_COUNT 2
extern const char *const preload_kinds[PRELOAD_KIND_COUNT];

/* Whether the library of that name is installed, beside `program` or elsewhere. */
bool preload_exists(const char *name, const char *program);

/* Fails for an option that names a library which is unknown or not installed. */
int preload_check_options(const Arguments *arguments, const char *program, Error *error);

/*
 * Puts what the options name, or else what `profile` does, at the start of LD_PRELOAD. `profile`
 * may be NULL. A library that has gone missing draws a warning.
 */
int preload_apply(const Arguments *arguments, const json_t *profile, const char *program);

/* The loader skips a file that fails this test, with only a complaint. */
bool preload_is_loadable(const char *path);

/* These change LD_PRELOAD. `file` is a name without its folder. */
int preload_add(Variables *variables, const char *path, bool first);
int preload_remove(Variables *variables, const char *file);
