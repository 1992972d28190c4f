/* The command line of runc and crun, as far as numapin-runtime has to understand it. */
#pragma once

#include "lib/error.h"

/* Zeroed, nothing is given. */
typedef struct RuntimeCall {
	char **argv;       /* for the low-level runtime: without our own option */
	size_t verb_index; /* in `argv`; the global options stand before it */
	const char *verb, *id;
	const char *runtime, *log, *log_format, *bundle, *config, *process;
	size_t process_index; /* of the word that holds `process` */
	bool asks_for_help;
} RuntimeCall;

/* Changes `argv`, and keeps pointers into it. */
RuntimeCall runtime_call_parse(char **argv);

/* Becomes the low-level runtime, and returns only on a failure. */
int runtime_call_exec(const RuntimeCall *call, char **argv, Error *error);

/* Where the engine looks for the cause of a failure: in the log that it has named, or on stderr. */
void runtime_call_report(const RuntimeCall *call, const Error *error, int code);
