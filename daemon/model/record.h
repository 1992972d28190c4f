/* One measurement of the probe. */
#pragma once

#include "daemon/topology/topology.h"
#include "lib/request.h"

typedef enum RecordStatus {
	RECORD_OK,
	RECORD_UNSUPPORTED,
	RECORD_DISTURBED,
	RECORD_FAILED,
	RECORD_STATUS_COUNT,
} RecordStatus;

extern const char *const record_status_names[RECORD_STATUS_COUNT];

typedef struct Record {
	/* What was measured: a newer record replaces the one that agrees in all of these. */
	char fingerprint[FINGERPRINT_TEXT_MAX];
	Workload workload;
	Shape shape;
	Dtype dtype;
	unsigned cores, threads; /* of each instance: more threads than cores means SMT */
	unsigned instances;
	unsigned core_kind;
	unsigned nodes;   /* how many one instance spans */
	int checked_node; /* the kernel's number of a node compared with its twins, else -1 */

	/* These lie beside those, since the planner reads both of every record. */
	RecordStatus status;
	unsigned budget_cores; /* how many the probe was free to use */
	double gflops;         /* of all instances */
	double spread;
	uint64_t measured_at; /* microseconds since the epoch */

	IdSet cpus;       /* of all instances */
	char detail[160]; /* why it is not RECORD_OK */
	char implementation[64];
	double median_us, create_us;
	double parallel_us; /* the fixed cost of one parallel call */
	char kernel[65], onednn[32];
	unsigned method; /* from 0; see PROBE_METHOD */
} Record;

/* Neither disturbed nor failed. */
bool record_is_clean(const Record *record);

/*
 * Whether it proves harm if it is clearly slower than a smaller size that does too. The probe
 * repeats such pairs, though not with SMT. A record that was written by hand is taken at its word.
 */
bool record_confirms_harm(const Record *record);

/* Zeroed, it is empty. */
typedef struct Records {
	Record *items;
	size_t count;

	/* A hash table of the first `indexed` items, which records_put() brings up to date. */
	uint32_t *slots; /* an item's index plus one, or 0 */
	size_t slot_count, indexed;
} Records;

/*
 * Adds a copy, in place of a record of the same thing. Returns 0, and changes nothing, where that
 * would put a disturbed or failed one in place of a clean one; else 1.
 */
int records_put(Records *records, const Record *record);
/* Puts those of `fingerprint`, or all where that is NULL. Returns how many were taken. */
int records_put_all(Records *records, const Records *more, const char *fingerprint);
void records_clear(Records *records);

/* Adds a copy of a record that is known to be of a new thing. */
int records_append(Records *records, const Record *record);

/* Each field that is set narrows the match. Zeroed, it matches everything. */
typedef struct RecordFilter {
	char fingerprint[FINGERPRINT_TEXT_MAX];
	char other_than[FINGERPRINT_TEXT_MAX];
	Workload workload;
	Shape shape;
	Dtype dtype;
} RecordFilter;

bool record_matches(const Record *record, const RecordFilter *filter);

/* Returns how many it removed. */
size_t records_remove(Records *records, const RecordFilter *filter);
void records_keep_only(Records *records, const RecordFilter *filter);

/* Those of type Measurement, in the order of the database's columns. */
#define RECORD_FIELD_COUNT 24
extern const Field record_fields[RECORD_FIELD_COUNT];

json_t *record_to_json(const Record *record);

/*
 * An array of measurements, from untrusted input, put into `records`. What hand-written ones leave
 * out is taken from their CPUs' place in `topology`, which may be NULL. Messages number them after
 * the `earlier` ones of the same list.
 */
int records_from_json(const Topology *topology, const json_t *array, size_t earlier,
		      Records *records, Error *error);
json_t *records_to_json(const Records *records);
