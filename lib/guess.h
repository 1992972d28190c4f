/* What a command and its model suggest about the work. It steers a plan, and binds nobody. */
#pragma once

#include "lib/request.h"

/* Zeroed, nothing is known. */
typedef struct Guess {
	Workload workload;
	Dtype dtype;
	uint64_t bytes;  /* of the weights */
	char source[96]; /* the program or the file that tells */
	unsigned ranks;  /* of a server that binds its ranks itself; else 0 */
} Guess;

static inline bool guess_is_empty(const Guess *guess)
{
	return !guess->workload && !guess->dtype && !guess->bytes;
}

/* Takes any bytes, and cuts off what does not fit. */
void guess_set_source(Guess *guess, const char *name);

/* NULL for an empty one. */
json_t *guess_to_json(const Guess *guess);
int guess_from_json(const json_t *object, Guess *ret_guess, Error *error);

/* Drops what the request says itself. */
void guess_yield_to(Guess *guess, const Request *request);

/* The request whose measurements count: it has the guessed precision, which the job is not told. */
Request guess_request_to_measure(const Guess *guess, const Request *request);
