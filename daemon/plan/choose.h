/* What the records say about a size and a precision. Pure: no system call, clock or database. */
#pragma once

#include "daemon/model/record.h"

/* What has been gathered from one list of records, which must not change. Zeroed, it is empty. */
typedef struct EvidenceCache {
	struct Evidence *items;
	size_t count;
} EvidenceCache;

void evidence_cache_clear(EvidenceCache *cache);

typedef struct Question {
	Workload workload; /* WORKLOAD_CUSTOM with a shape */
	Shape shape;
	Dtype dtype; /* a list lets the records choose */
	Goal goal;
	bool smt;
	unsigned cores;     /* of each instance, where that is settled; else 0 */
	unsigned max_cores; /* of all instances together */
	unsigned max_each;  /* of one instance; 0 for no limit of its own */
	bool doubts_bf16;   /* choose bf16 from a list only if it has beaten another precision */
	bool until_harm;    /* the most cores without confirmed harm, not the knee */
	double tolerance;   /* the least that counts as a difference: 0.05 */

	EvidenceCache *cache; /* may be NULL */
} Question;

typedef struct Choice {
	unsigned cores;     /* of each instance */
	unsigned instances; /* 1 for GOAL_LATENCY */
	double gflops;      /* expected, of all instances; 0 where the records cannot say */
	double spread;
	uint64_t measured_at; /* of the oldest record used */
	unsigned rated_cores; /* for a settled size: that size, or the largest that was measured */
	Dtype dtype;
	/* More cores may help: the records end at this size, or are disturbed. */
	bool open_ended;
	bool interpolated; /* no record has this size */
	bool smt;
	bool disturbed; /* there is no clean record, or for throughput no clean layout */
	bool unopposed; /* only one precision of the list has records */
} Choice;

/* Returns -ENODATA when no record answers the question. */
int choose(const Records *records, const Question *asked, Choice *ret_choice);

/* By more than the tolerance, and than the spread of either. */
bool choice_is_clearly_faster(const Choice *choice, const Choice *other, double tolerance);

/* Whether the second question, with SMT, has a clearly faster answer than the first. */
bool choose_smt_wins(const Records *records, const Question *plain, const Question *smt);

/* The kernel's numbers of the nodes that were measured as slower than their twins. */
IdSet choose_slow_nodes(const Records *records, double tolerance);
