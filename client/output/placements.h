/* The answer to a request, for people. */
#pragma once

#include "lib/json.h"

/* A table of the placements, then the reason and the expected speed. */
void placements_print(const json_t *reply);

/* Only the reason and the expected speed. */
void placements_print_reason(const json_t *reply);

/* The same in notes, where standard output is the job's. */
void placements_note(const json_t *reply);
