/* doctor's result for people, from the object that --json prints. */
#pragma once

#include "lib/json.h"

void report_print(const json_t *report);
