/* What one probe knows so far: a record for each case, merged from the attempts at it. Pure. */
#pragma once

#include "daemon/probe/case.h"

#define ATTEMPTS_MAX 3

typedef struct Trial {
	ProbeCase probe_case;
	Record record;
	unsigned attempts;
	double speeds[ATTEMPTS_MAX]; /* of the clean attempts, the slowest first */
	unsigned speed_count;
	bool unsaved, inherited;
} Trial;

/* Zeroed, it is empty. */
typedef struct Trials {
	Trial *items;
	size_t count;
} Trials;

const Trial *trials_find(const Trials *trials, const ProbeCase *probe_case);

/* A case gets the median of its clean attempts, with a spread that covers their disagreement. */
int trials_add(Trials *trials, const ProbeCase *probe_case, const Record *record);

/* A record from an earlier probe, which is measured again only to confirm a dip. */
int trials_inherit(Trials *trials, const Record *record);

/* A case that does not fit the free cores or memory: it is not tried again, and gets no record. */
int trials_skip(Trials *trials, const ProbeCase *probe_case);

/*
 * A dip is a size that is clearly slower than a smaller one. It is confirmed once two attempts at
 * each say so. For a dip that is not, this returns the fastest such smaller size; else NULL.
 */
const Trial *trials_unconfirmed_rival(const Trials *trials, const Trial *trial, double tolerance);

void trials_clear(Trials *trials);
