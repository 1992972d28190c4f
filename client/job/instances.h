/* Several copies of one command, as children of this process. */
#pragma once

#include "client/cli/command.h"

typedef struct Launch {
	const Arguments *arguments;
	const json_t *reply; /* to Launch */
	const char *program; /* resolved; empty where it is not found */
} Launch;

/* Creates the folder of --log-dir, if that was given. */
int instances_prepare(const Arguments *arguments, Error *error);

/*
 * Starts the command on each placement of the reply: in place of this process where there is one,
 * and otherwise all or none of them, as children. Returns an exit status or a negative errno.
 */
int instances_run(const Launch *launch, Error *error);
