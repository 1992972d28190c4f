/* Turns this process into a job. */
#pragma once

#include "client/calls/client.h"
#include "client/cli/command.h"

#define OPTION_EXPAND "expand", NULL, "replace {threads}, {cpus}, {mems}, {dtype} and {instance}"

/* A ReplyHandler that says why a call waits. `userdata` is a bool: whether it has said so. */
int note_waiting(json_t *reply, void *userdata);

/* Calls Launch, which may wait for room, across restarts of the service. Keeps `parameters`. */
int job_launch(Client *client, json_t *parameters, json_t **ret_reply, Error *error);

/* Keeps the lease of the last reply alive in whatever this process execs or starts. */
void job_hold_lease(Client *client);

/*
 * Takes on the mask, the memory policy, the variables and the libraries of a reply with one
 * placement. With `threads_given`, no inherited count beats the plan's.
 */
int job_enter(const json_t *reply, const Arguments *arguments, const char *program,
	      bool threads_given, Error *error);

/*
 * Replaces {threads} and the like in the arguments when given a `placement`. Returns only when it
 * has failed and said so, with the exit status for that.
 */
int job_exec(char **argv, const json_t *placement);

const char *job_name(const Arguments *arguments);
