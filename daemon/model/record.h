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

	/* These fields are next to the key for cache locality: the planner reads both. */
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
 * Whether the record can prove that more cores are slower. That takes two such records, the larger
 * size clearly slower. The probe repeats such pairs, except with SMT. Hand-written records are
 * trusted.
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
 * Adds a copy, which replaces any record with the same key, and returns 1. A disturbed or failed
 * record never replaces a clean one: then nothing changes, and the result is 0.
 */
int records_put(Records *records, const Record *record);
/* Puts those of `fingerprint`, or all where that is NULL. Returns how many were taken. */
int records_put_all(Records *records, const Records *more, const char *fingerprint);
void records_clear(Records *records);

/* Adds a copy of a record whose key is known to be new. */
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

/* The fields of the interface's type Measurement, in the order of the database's columns. */
#define RECORD_FIELD_COUNT 24
extern const Field record_fields[RECORD_FIELD_COUNT];

json_t *record_to_json(const Record *record);

/*
 * Parses an untrusted array of measurements into `records`. Fields that a hand-written record omits
 * are derived from its CPUs and `topology`, which may be NULL. `earlier` is the number of records
 * before this array, for the numbering in error messages.
 */
int records_from_json(const Topology *topology, const json_t *array, size_t earlier,
		      Records *records, Error *error);
json_t *records_to_json(const Records *records);
