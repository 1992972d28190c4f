/*
 * The placement step that numapin-runtime and numapin-nri share. Both run as root. Only a
 * Container's id and budget are trusted: the rest comes from the image or the pod.
 */
#pragma once

#include "client/job/variables.h"
#include "lib/budget.h"
#include "lib/guess.h"

#define REQUEST_VARIABLE "NUMAPIN_REQUEST"
#define REQUEST_ANNOTATION "numapin.io/request"
#define NO_REQUEST "off"
#define REQUEST_TEXT_MAX 1024

/* Where the library, the page and the board are mounted: a folder that no image or volume has. */
#define MOUNT_FOLDER "/.numapin"
#define MOUNTS_MAX 3
#define MOUNT_OPTIONS "bind", "ro", "nosuid", "nodev"

typedef enum Wish {
	WISH_UNSAID,
	WISH_NO,
	WISH_YES,
} Wish;

typedef struct Container {
	const char *id;
	char name[LEASE_NAME_MAX];
	Guess guess;
	Variables *variables; /* placing it changes them */
	Budget budget;
	unsigned cpu_limit;   /* by a quota, or by CPUs that are its own; 0 for none */
	int64_t memory_limit; /* bytes; 0 or less for none */

	bool asks; /* for a lease */
	Request request;
	Wish threads, follow;
	const char *follow_mode;

	bool keeps_counts;  /* keep its own thread counts, even if they do not fit */
	bool starts_pinned; /* it has its lease's mask before its first exec */
	bool sees_host;     /* it sees the host's files, and so needs no mount */
	uint64_t ttl;       /* of its reservation; 0 for the default */
	/* The lease ends with the caller, unless the container has started. */
	bool ends_with_caller;
} Container;

void container_clear(Container *container);

/* From a cgroup's figures, of which each may be missing: 0, or for the quota -1. */
void container_set_quota(Container *container, double quota, double period);

/* A failure on one line, for the engine to show. NULL when out of memory. */
char *container_refusal_text(const Error *error, int code);

/* From REQUEST as it is typed. Refuses every option that a container may not use. */
int container_request_parse(const char *text, Request *ret_request, Error *error);

/*
 * Reads the request and the wishes from its variables, and from `annotations`, which may be NULL.
 * With a `suffix`, an annotation that ends in it comes first.
 */
int container_read_wishes(Container *container, const json_t *annotations, const char *suffix,
			  Error *error);

/* Sets those thread counts that it has not set, for its size or limit. It needs no service. */
int container_set_counts(Container *container);

typedef struct BindMount {
	const char *source, *destination;
} BindMount;

/* What the engine is to change, beside the variables. */
typedef struct Adjustment {
	const json_t *placement; /* NULL where it runs without a lease, or during a pause */
	const char *lease;
	const char *cpus, *mems; /* of its cpuset; NULL leaves them */
	BindMount mounts[MOUNTS_MAX];
	size_t mount_count;

	json_t *reply;
	char *board;
	char *library;
} Adjustment;

void adjustment_clear(Adjustment *adjustment);

/*
 * Reserves a lease, and sets the variables. Fails for a refusal. Where the service gives no answer
 * it warns, and sets only thread counts.
 */
int container_place(Container *container, Adjustment *adjustment, Error *error);
