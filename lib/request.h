/* What a job asks for: REQUEST on the command line, type Request on the socket. */
#pragma once

#include "lib/json.h"

/* In each of these, 0 means "not given". */
typedef enum Workload {
	WORKLOAD_UNSET,
	WORKLOAD_SMALL,
	WORKLOAD_DECODE,
	WORKLOAD_ENCODER,
	WORKLOAD_BATCH,
	WORKLOAD_CUSTOM, /* a shape of the user's */
	WORKLOAD_COUNT,
} Workload;

typedef enum Dtype {
	DTYPE_UNSET,
	DTYPE_FP32,
	DTYPE_BF16,
	DTYPE_AUTO,
	DTYPE_COUNT
} Dtype;
typedef enum Goal {
	GOAL_UNSET,
	GOAL_LATENCY,
	GOAL_THROUGHPUT,
	GOAL_COUNT
} Goal;

typedef enum MemPolicy {
	MEM_POLICY_UNSET,
	MEM_POLICY_AUTO,
	MEM_POLICY_LOCAL,
	MEM_POLICY_PREFERRED,
	MEM_POLICY_BIND,
	MEM_POLICY_INTERLEAVE,
	MEM_POLICY_COUNT,
} MemPolicy;

/* Ways to count instances other than by number. */
typedef enum Layout {
	LAYOUT_UNSET,
	LAYOUT_PER_NODE,
	LAYOUT_PER_SOCKET,
	LAYOUT_FILL,
	LAYOUT_COUNT,
} Layout;

/* Entry 0 of each is NULL. */
extern const char *const workload_names[WORKLOAD_COUNT];
extern const char *const dtype_names[DTYPE_COUNT];
extern const char *const goal_names[GOAL_COUNT];
extern const char *const mem_policy_names[MEM_POLICY_COUNT];
extern const char *const layout_names[LAYOUT_COUNT];

/* An M x K matrix times a K x N one. All 0 when not given. */
typedef struct Shape {
	unsigned m, n, k;
} Shape;

#define SHAPE_TEXT_MAX 36
#define SHAPE_TEXT(shape) shape_format((shape), (char[SHAPE_TEXT_MAX]){ 0 })

/* Returns -ERANGE for a shape whose three matrices take more than 4 GiB. */
int shape_parse(const char *text, Shape *ret_shape);
char *shape_format(Shape shape, char buffer[static SHAPE_TEXT_MAX]);

static inline bool shape_equal(Shape a, Shape b)
{
	return a.m == b.m && a.n == b.n && a.k == b.k;
}

#define PROFILE_NAME_MAX 128

/* Zeroed, it asks for nothing in particular. */
typedef struct Request {
	unsigned cores; /* of each instance */
	bool all_cores;
	unsigned threads; /* of each worker */
	bool smt;
	bool elastic;
	unsigned instances;
	Layout layout;
	unsigned workers;
	unsigned spare;
	IdSet on_nodes;
	IdSet on_cpus;
	uint64_t memory;   /* of each instance */
	const char *model; /* points into the command line, and never goes to the service */
	MemPolicy mem_policy;
	Workload workload;
	Shape shape;
	Dtype dtype;
	Goal goal;
	char profile[PROFILE_NAME_MAX];
} Request;

static inline unsigned request_workers(const Request *request)
{
	return request->workers ?: 1;
}

typedef struct RequestOption {
	const char *name;     /* without its dashes */
	const char *argument; /* as --help shows it; NULL for a flag */
	const char *help;
} RequestOption;

/* The options by index, for help and completions. NULL past the last. */
const RequestOption *request_option(size_t index);

/* Sets a field from its option; `value` is NULL for a flag. Returns -ENOENT for an unknown name. */
int request_set(Request *request, const char *name, const char *value, Error *error);

/* Returns -EINVAL for fields that contradict each other. */
int request_check(const Request *request, Error *error);

json_t *request_to_json(const Request *request);

/* Checks it too. NULL is the empty request. */
int request_from_json(const json_t *object, Request *ret_request, Error *error);
