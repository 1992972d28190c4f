/* What a job has done over some time. */
#pragma once

#include "lib/clock.h"
#include "lib/json.h"

#define USEC_PER_SAMPLE (60 * USEC_PER_SEC)

/* In microseconds. */
typedef struct Totals {
	uint64_t cpu;
	uint64_t waited;   /* for a CPU, by all its threads together */
	uint64_t narrowed; /* working on fewer cores than it would have alone */
	uint64_t paused;
} Totals;

static inline void totals_add(Totals *sum, const Totals *more)
{
	sum->cpu += more->cpu;
	sum->waited += more->waited;
	sum->narrowed += more->narrowed;
	sum->paused += more->paused;
}

static inline json_t *json_seconds(uint64_t usec)
{
	return json_real((double)usec / USEC_PER_SEC);
}

/* Adds them to `object`, and returns that. */
static inline json_t *totals_put(json_t *object, const Totals *totals)
{
	json_object_set_new(object, "cpu_seconds", json_seconds(totals->cpu));
	json_object_set_new(object, "wait_seconds", json_seconds(totals->waited));
	json_object_set_new(object, "narrowed_seconds", json_seconds(totals->narrowed));
	json_object_set_new(object, "paused_seconds", json_seconds(totals->paused));
	return object;
}
