/* What a job is called. */
#pragma once

#include "lib/request.h"

/*
 * The script, module, app or program that a command runs. Arguments may be secrets, so a word
 * counts only where it names a file, a program, or the module of "python -m". Returns `name`.
 */
char *command_name(char *const *words, char name[static LEASE_NAME_MAX]);

/* The systemd service that has started this very process. Returns false for none. */
bool own_unit_name(char name[static LEASE_NAME_MAX]);
