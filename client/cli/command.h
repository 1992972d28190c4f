/* The commands of numapin. One table drives the parsing, the help and the completions. */
#pragma once

#include <sysexits.h>

#include "lib/request.h"

#define EXIT_USAGE 2
#define EXIT_FINDINGS 3
#define EXIT_NO_ROOM EX_TEMPFAIL
/* The statuses of env(1), for commands that otherwise exit with their job's status. */
#define EXIT_OWN_FAILURE 125
#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

/* An argument of "a|b|c" completes to those words; FILE, PATH and DIR to file names. */
typedef RequestOption Option;

#define OPTION_JSON "json", NULL, "print one JSON object"

typedef struct Command Command;

typedef struct GivenOption {
	const char *name;
	const char *value; /* "" for a flag */
} GivenOption;

typedef struct Arguments {
	const Command *command;
	Request request;
	GivenOption *given; /* the command's own options, in the order typed */
	size_t given_count;
	char **words; /* what is not an option; ends in NULL */
	size_t word_count;
} Arguments;

struct Command {
	const char *name;
	const char *operands; /* for the usage line; may be NULL */
	const char *summary;
	const Option *options; /* ends in an empty entry */
	const char *verbs;     /* "a|b": what the first word completes to; may be NULL */
	const char *refused; /* "a|b": the options of a request that it never takes; may be NULL */
	size_t words_min, words_max;
	bool takes_request;
	bool takes_command; /* options end at the first word */
	bool ends_as_job;   /* its own failures exit with EXIT_OWN_FAILURE */

	/*
	 * Returns an exit status, or a negative errno that main() reports with `error`:
	 * -EINVAL is EXIT_USAGE, -EBUSY and -EUSERS are EXIT_NO_ROOM, and any other is a failure.
	 */
	int (*run)(const Arguments *arguments, Error *error);

	/* In place of run(), for a command with a grammar of its own. Returns the exit status. */
	int (*run_raw)(int argc, char **argv);
};

/* By index, in the order of the help. NULL past the last. */
const Command *command_at(size_t index);

/* Returns 1 when it printed the help, and there is nothing left to do. */
int arguments_parse(const Command *command, int argc, char **argv, Arguments *arguments,
		    Error *error);
void arguments_clear(Arguments *arguments);

/* The last value given for one of the command's own options, or NULL. */
const char *arguments_get(const Arguments *arguments, const char *name);

/* Leaves `*value` alone when the option was not given. */
int arguments_duration(const Arguments *arguments, const char *name, uint64_t *value, Error *error);

/* The index of the value among the "a|b|c" of the option's argument; 0 when it was not given. */
int arguments_choice(const Arguments *arguments, const char *name, Error *error);

/* Reads --workload, --shape and --dtype, for a command that takes no other part of a request. */
int arguments_matmul(const Arguments *arguments, Request *request, Error *error);

int arguments_pid(const char *word, pid_t *ret_pid, Error *error);

/* By index, the request's options that help and completions offer. NULL past the last. */
const Option *help_request_option(const Command *command, size_t index);

extern const Command command_run, command_plan, command_status, command_topology, command_probe,
	command_records, command_repin, command_unpin, command_tune, command_profiles,
	command_doctor, command_reserve, command_release, command_watch, command_metrics,
	command_features, command_numactl, command_slurm_prolog, command_completions,
	command_manage, command_unmanage, command_pause, command_resume, command_history;
