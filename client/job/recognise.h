/* What a command line suggests about the work. */
#pragma once

#include "lib/guess.h"

/* `model` is --model's path, or NULL. `words` is the command, which may be empty. */
Guess recognise_work(const char *model, char *const *words);
