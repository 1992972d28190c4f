/*
 * The one choice of a count, as a runtime starts: the most that the job can come to use. Hooks
 * only ever lower it. The runtime is told when it reads its variable, so the program and its
 * children see no change, and a count that the user has written stands.
 */
#pragma once

#include "follow/object.h"

/* For a runtime that sizes itself by the mask. 0 where the mask is to decide. */
unsigned start_most_threads(void);

/* Each is a hook for the object that reads the variable. */
void start_gnu_openmp(const Object *object);
void start_pytorch(const Object *object);
void start_pool(const Object *object);
void start_llama(const Object *object);
/* For a runtime that does not follow, and would size itself by the host: the lease's count. */
void start_fixed_pool(const Object *object);

/* Whether the process was started with such an argument. */
bool arguments_have(bool (*is_wanted)(const char *word));
