/*
 * The board: one file beside the pages, on which jobs that share cores learn who is working.
 *
 * Its bytes are the roster, which only numapind writes. A job that works says so with a claim: a
 * read lock whose offset holds its seat and the time until which the claim lasts. So a job needs no
 * right to write, a claim ends with its process or by itself, and no call waits for another job.
 * Jobs outlive upgrades, so the layout of a version never changes.
 */
#pragma once

#include <stddef.h>

#include "lib/clock.h"
#include "lib/fill.h"

#define BOARD_NAME "board"
#define ROSTER_VERSION 2
#define SEATS_MAX 1024
#define SEAT_BITS 20

/* The longest that a claim lasts, as for a job that is stopped inside an operation. */
#define CLAIM_TIME_MAX (2 * USEC_PER_SEC)

/* How a job's neighbours know whether it works. */
typedef enum Presence {
	PRESENCE_CLAIMS, /* by its claims */
	PRESENCE_STEADY, /* they miss some, and the service has found it to work all the time */
	PRESENCE_BURSTS, /* it makes none, and works now and then: the kernel shares the cores */
	PRESENCE_ABSENT, /* its claims are false */
} Presence;

/* One job whose mask overlaps another's. Sizes are in cores. */
typedef struct Seat {
	uint32_t number;
	uint32_t user;
	uint32_t parent;      /* 0 for the host; jobs of different parents never meet */
	uint16_t first, last; /* the ends of its reach, as indexes of cores */
	uint16_t reach;       /* the cores that it divides with its neighbours */
	uint16_t lost;        /* of those, to jobs without a seat that cannot wait */
	uint16_t share, knee, step, spare;
	uint16_t weight, weight_among_users; /* 0 for a background job */
	uint16_t takes;                      /* the most that it uses */
	uint16_t siblings;                   /* its CPUs on each core */
	uint16_t presence;
	uint16_t apart; /* its mask keeps it off the neighbours that work steadily */
	uint8_t firm;   /* it meets only background jobs */
	uint8_t lends;  /* to those, whose masks do not keep them off the cores that it uses */
} Seat;

typedef struct Roster {
	uint64_t checksum; /* of the rest, as far as the seats go */
	uint32_t version;
	uint32_t count;
	Seat seats[SEATS_MAX];
} Roster;

size_t roster_size(const Roster *roster);
uint64_t roster_checksum(const Roster *roster);

/* The seats that other processes have claimed. */
#define CLAIMS_MAX 128
typedef struct Claims {
	uint32_t seats[CLAIMS_MAX];
	pid_t pids[CLAIMS_MAX];
	size_t count;
	bool incomplete; /* there were too many, or reading them took too long */
} Claims;

bool claims_have(const Claims *claims, uint32_t seat);
void claims_read(int board, uint64_t now, Claims *ret_claims);

/* Replaces this process's claim. Not thread-safe. */
void claim_publish(int board, uint32_t seat, uint64_t until);
