/* A job that is left no core waits between its operations, as the kernel would make it wait. */
#pragma once

#include "lib/base.h"

/* However light it is, a thread has one part in so many of a CPU. So it answers, and can stop. */
#define TURN_RATIO_MAX 100U

/* For a thread that is outweighed by `ratio`: whether it has used up its part of a CPU. */
bool turn_is_over(unsigned ratio);

/* Returns when its next turn has come, or once the job has a core. */
void turn_wait(unsigned ratio, bool (*has_core)(void));
