/* Files for EnvironmentFile=, whose syntax systemd.exec(5) gives. libsystemd has no reader. */
#pragma once

#include "client/job/variables.h"

/* Sets what the text assigns, and overwrites the text. */
int variables_file_parse(char *text, Variables *variables);

/* The assignments of those in `after` that differ from `before`. NULL when out of memory. */
char *variables_file_format(const Variables *before, const Variables *after);
