/* What a probe is to find out. Pure. */
#pragma once

#include "daemon/model/record.h"
#include "lib/clock.h"

typedef struct Scope {
	Workload workload; /* WORKLOAD_UNSET: every built-in class */
	Shape shape;       /* only of WORKLOAD_CUSTOM */
	Dtype dtype;       /* may be a list */
	bool throughput, smt;
	bool survey; /* also each node against its twins, and the slower kinds of core */
} Scope;

/* All there is to know of the request's class and precision, or of all where it names none. */
Scope scope_in_full(const Request *request);

/* Only what planning the request needs, which has the defaults filled in. */
Scope scope_for_launch(const Request *request);

bool scope_has(const Scope *scope, Workload workload, Dtype dtype);
bool scope_has_record(const Scope *scope, const Record *record);

/* A record that was taken with other software, or by an older method, is stale. An empty text
 * matches any. */
typedef struct Software {
	char kernel[sizeof(((Record *)NULL)->kernel)];
	char onednn[sizeof(((Record *)NULL)->onednn)];
} Software;

/* How long a disturbed or failed record stands in for a clean one. */
#define RETRY_AFTER (3600 * USEC_PER_SEC)

/* Whether it is stale, or else not clean and older than RETRY_AFTER. `now` is since the epoch. */
bool record_is_doubtful(const Record *record, const Software *software, uint64_t now);

/* Whether a probe of this scope would measure it again, given so many cores. */
bool scope_covers(const Scope *scope, const Record *record, unsigned cores);

bool scope_has_doubts(const Scope *scope, const Records *records, unsigned cores,
		      const Software *software, uint64_t now);

/* Whether records of the scope's one class are missing, or come from much fewer than `cores`. */
bool scope_is_lacking(const Scope *scope, const Records *records, unsigned cores);
