/* The programs that numapin knows, and what their command lines say. It opens no file. */
#pragma once

#include "client/job/variables.h"
#include "lib/guess.h"

/* `words` is the command, which may be empty. */
Guess recognise_program(char *const *words, const Variables *variables);

/* Whether it is one of llama.cpp's programs, and is given its thread count as an argument. */
bool recognise_count_argument(char *const *words);

/* The first word that is no wrapper such as env, nor Python, nor an option of theirs. */
char *const *skip_wrappers(char *const *words);

/* Whether the word fits one of the shell patterns, of which the last is NULL. */
bool word_matches(const char *word, const char *const *patterns);
