/* A placement's memory policy, which only a process itself can take on. Its children inherit it. */
#pragma once

#include "lib/json.h"

/* Fails only for the policy "bind". Any other that cannot be set draws a warning. */
int memory_policy_enter(const json_t *placement, Error *error);
