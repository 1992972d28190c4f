/* What a profile may do to a job, which the client and the service both check. */
#pragma once

#include "lib/error.h"

#define PROFILES_PER_USER 256

/* A command is named by two hashes in hex: of its program and arguments, then of its folder. */
#define HASH_TEXT_LENGTH 16
#define COMMAND_KEY_MAX (2 * HASH_TEXT_LENGTH + 1)

/* Libraries to preload. Entry 0 of each is NULL: whatever the program comes with. */
#define ALLOCATOR_COUNT 3
#define OPENMP_COUNT 3
extern const char *const allocator_names[ALLOCATOR_COUNT];
extern const char *const openmp_names[OPENMP_COUNT];

int profile_name_check(const char *name, Error *error);

/* No profile steers the loader, and an `imported` one names no file and no code either. */
int profile_variable_check(const char *name, const char *value, bool imported, Error *error);
