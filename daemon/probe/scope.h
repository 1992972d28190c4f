/* What a probe is to find out. Pure. */
#pragma once

#include "daemon/store/record.h"

typedef struct Scope {
	Workload workload; /* WORKLOAD_UNSET: every built-in class */
	Shape shape;       /* only of WORKLOAD_CUSTOM */
	Dtype dtype;       /* DTYPE_AUTO: both */
	bool throughput, smt;
	bool survey; /* also each node against its twins, and the slower kinds of core */
} Scope;

/* All there is to know of the request's class and precision, or of all where it names none. */
Scope scope_in_full(const Request *request);

/* Only what planning the request needs. */
Scope scope_for_launch(const Request *request, const Request *defaults);

bool scope_has(const Scope *scope, Workload workload, Dtype dtype);
bool scope_has_record(const Scope *scope, const Record *record);

/* A record that was taken otherwise is stale. An empty text is unknown, and equals any. */
typedef struct Software {
	char kernel[sizeof(((Record *)NULL)->kernel)];
	char onednn[sizeof(((Record *)NULL)->onednn)];
} Software;

bool record_is_stale(const Record *record, const Software *software);

/*
 * Whether it need not be measured again: it is clean and not stale, or else recent. `software` is
 * NULL where stale records are somebody else's concern; `now` is since the epoch.
 */
bool record_stands(const Record *record, const Software *software, uint64_t now);

/*
 * Whether a launch that could use `cores` would be better off with a probe of a launch's scope.
 */
bool scope_is_lacking(const Scope *scope, const Records *records, unsigned cores,
		      const Software *software, uint64_t now);
