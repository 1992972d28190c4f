/* What a command and its model suggest about the work. It steers a plan, and binds nobody. */
#pragma once

#include "lib/request.h"

typedef enum GpuUse {
	GPU_USE_UNKNOWN,
	GPU_USE_NO,
	GPU_USE_LIKELY, /* the program takes GPUs where it finds any */
	GPU_USE_YES,
	GPU_USE_COUNT,
} GpuUse;

/* The value of a visibility variable: empty where it is unset, and GPUS_NONE where it is empty. */
typedef char GpuList[128];
#define GPUS_NONE "-1"

/* Zeroed, nothing is known. */
typedef struct Guess {
	Workload workload;
	Dtype dtype;
	uint64_t bytes;   /* of the weights */
	char source[96];  /* the program or the file that tells */
	unsigned ranks;   /* of a server that binds its ranks itself; else 0 */
	unsigned workers; /* the processes that the command says it starts */
	unsigned threads; /* that the command gives its one team */
	bool wants_count; /* its workers have one thread each, unless OMP_NUM_THREADS is set */

	GpuUse gpu;
	GpuList nvidia, amd, intel;
} Guess;

static inline bool guess_knows_work(const Guess *guess)
{
	return guess->workload || guess->dtype || guess->bytes;
}

/* Takes any bytes, and cuts off what does not fit. */
void guess_set_source(Guess *guess, const char *name);

/* NULL for an empty one. */
json_t *guess_to_json(const Guess *guess);
int guess_from_json(const json_t *object, Guess *ret_guess, Error *error);

/* Drops what the request says itself. */
void guess_yield_to(Guess *guess, const Request *request);

/*
 * The request to look up measurements for. It has the guessed precision, which is not passed on to
 * the job.
 */
Request guess_request_to_measure(const Guess *guess, const Request *request);
