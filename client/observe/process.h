/* What a process was started with, and whose it is. */
#pragma once

#include "client/observe/sample.h"
#include "lib/json.h"

/* Words that each end in a NUL, as in /proc/PID/environ and cmdline. Zeroed, there are none. */
typedef struct Words {
	char *text;
	size_t size;
} Words;

#define WORDS_FOREACH(word, words)                                                                 \
	for (const char *word = (words)->text; word && word < (words)->text + (words)->size;       \
	     word += strlen(word) + 1)

int words_read(pid_t pid, const char *file, Words *ret_words);
void words_clear(Words *words);

/* The value of a variable; NULL where it is unset or empty. */
const char *words_variable(const Words *environment, const char *name);

/* The innermost of GetStatus's "leases" that a process runs on, or NULL. */
const json_t *process_lease(const Sample *sample, const Process *process, const json_t *leases);
