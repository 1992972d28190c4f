/* What a command line suggests about the work. */
#pragma once

#include "lib/guess.h"

/* `model` is --model's path, or NULL. `words` is the command, which may be empty. */
Guess recognise_work(const char *model, char *const *words);

/* From the program's name alone: it opens no file. */
Guess recognise_program(char *const *words);

/* Whether it is one of llama.cpp's programs, and is given its thread count as an argument. */
bool recognise_count_argument(char *const *words);
