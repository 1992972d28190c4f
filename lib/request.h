/* What a job asks for: REQUEST on the command line, type Request on the socket. */
#pragma once

#include "lib/device.h"
#include "lib/dtype.h"
#include "lib/field.h"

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

typedef enum Distribution {
	DISTRIBUTION_UNSET,
	DISTRIBUTION_AUTO,
	DISTRIBUTION_PACK,
	DISTRIBUTION_SPREAD,
	DISTRIBUTION_COUNT,
} Distribution;

/* Entry 0 of each is NULL. */
extern const char *const workload_names[WORKLOAD_COUNT];
extern const char *const goal_names[GOAL_COUNT];
extern const char *const mem_policy_names[MEM_POLICY_COUNT];
extern const char *const layout_names[LAYOUT_COUNT];
extern const char *const distribution_names[DISTRIBUTION_COUNT];

#define PROFILE_NAME_MAX 128
#define LEASE_NAME_MAX 64
/* As systemd's CPUWeight= has them. */
#define WEIGHT_MAX 10000
#define WEIGHT_DEFAULT 100

typedef char ProfileName[PROFILE_NAME_MAX];

#define WORKLOAD_CHOICES "small|decode|encoder|batch"

/*
 * Each row makes a member of Request, a field of that name on the socket, and an option with its
 * help, its completion and its key in a pool. After the option come attributes of a RequestField.
 * A row without an option holds what the option above it comes to, or takes in place of a number.
 */
/* clang-format off */
#define REQUEST_FIELDS(X) \
	X(unsigned, cores, FIELD_COUNT, { "cores", "N|all", "physical cores for each instance" }, \
	  .or_words = " or all") \
	X(bool, all_cores, FIELD_FLAG, { NULL, "all" }) \
	X(unsigned, threads, FIELD_COUNT, { "threads", "N", "threads for each worker" }) \
	X(bool, smt, FIELD_FLAG, { "smt", NULL, "use every hardware thread of each core" }) \
	X(bool, elastic, FIELD_FLAG, { "elastic", NULL, "take the size as an upper bound" }) \
	X(unsigned, min_cores, FIELD_COUNT, \
	  { "min-cores", "N", "be elastic, and never shrink below this" }) \
	X(unsigned, weight, FIELD_COUNT, \
	  { "weight", "N", "its part of contested cores; else as nice or CPUWeight= say" }, \
	  .field.most = WEIGHT_MAX) \
	X(bool, background, FIELD_FLAG, \
	  { "background", NULL, "own no core, and use those that are idle" }) \
	X(bool, lend, FIELD_FLAG, \
	  { "lend", NULL, "let others' background jobs use idle cores" }) \
	X(unsigned, instances, FIELD_COUNT, \
	  { "instances", "N|per-node|per-socket|fill", "copies of the command" }, \
	  .or_words = ", per-node, per-socket or fill") \
	X(Layout, layout, FIELD_WORD, { NULL, "per-node|per-socket|fill" }, \
	  WORDS(layout_names, LAYOUT_COUNT)) \
	X(unsigned, workers, FIELD_COUNT, \
	  { "workers", "N", "workers that the command forks by itself" }) \
	X(unsigned, spare, FIELD_COUNT, \
	  { "spare", "N", "more cores in the mask than in the thread count" }, \
	  .field.takes_zero = true) \
	X(IdSet, on_nodes, FIELD_LIST, { "on-nodes", "LIST", "only cores of these nodes" }) \
	X(IdSet, on_cpus, FIELD_LIST, \
	  { "on-cpus", "LIST", "only these CPUs; alone, all their cores" }) \
	X(DeviceName, near, FIELD_TEXT, \
	  { "near", "DEVICE", "only its node: gpu:N, pci:ADDRESS, netdev:NAME, block:NAME" }) \
	X(IdSet, near_cpus, FIELD_LIST, { NULL }) \
	X(Distribution, distribute, FIELD_WORD, \
	  { "distribute", "auto|pack|spread", "fill nodes in turn, or take the least used" }, \
	  WORDS(distribution_names, DISTRIBUTION_COUNT)) \
	X(uint64_t, memory, FIELD_INTEGER, \
	  { "memory", "SIZE", "memory that each instance will use" }) \
	X(const char *, model, FIELD_PATH, \
	  { "model", "PATH", "its weights, to book and to bring to its nodes" }) \
	X(IdSet, mem_nodes, FIELD_LIST, \
	  { "mem-nodes", "LIST", "the nodes for its memory, such as HBM" }) \
	X(MemPolicy, mem_policy, FIELD_WORD, \
	  { "mem-policy", "auto|local|preferred|bind|interleave", "where its pages go" }, \
	  WORDS(mem_policy_names, MEM_POLICY_COUNT)) \
	X(Workload, workload, FIELD_WORD, { "workload", WORKLOAD_CHOICES, "the kind of model" }, \
	  WORDS(workload_names, WORKLOAD_CUSTOM)) \
	X(Shape, shape, FIELD_SHAPE, \
	  { "shape", "MxNxK", "the matmul that the model spends its time in" }) \
	X(Dtype, dtype, FIELD_DTYPES, \
	  { "dtype", DTYPE_CHOICES_OR_AUTO, "what the job computes in, or a list to choose from" }) \
	X(Goal, goal, FIELD_WORD, { "goal", "latency|throughput", "what to make best" }, \
	  WORDS(goal_names, GOAL_COUNT)) \
	X(ProfileName, profile, FIELD_TEXT, { "profile", "NAME", "a result of numapin tune" })
/* clang-format on */

/* Zeroed, it asks for nothing in particular. */
#define REQUEST_MEMBER(type, name, ...) type name;
typedef struct Request {
	REQUEST_FIELDS(REQUEST_MEMBER)
} Request;

/* Whether the request names a size, which is exact unless it is elastic. */
bool request_is_sized(const Request *request);

static inline bool request_is_elastic(const Request *request)
{
	return request->elastic || request->min_cores || request->background;
}

static inline bool request_is_exact(const Request *request)
{
	return request_is_sized(request) && !request_is_elastic(request);
}

static inline unsigned request_workers(const Request *request)
{
	return request->workers ?: 1;
}

static inline Workload request_workload(const Request *request)
{
	return request->shape.m ? WORKLOAD_CUSTOM : request->workload;
}

/* Its speed is that of the memory bus, which it shares with others of its kind. */
static inline bool request_is_bandwidth_bound(const Request *request)
{
	return request_workload(request) == WORKLOAD_DECODE;
}

static inline bool request_spreads(const Request *request)
{
	return request->distribute > DISTRIBUTION_AUTO ? request->distribute == DISTRIBUTION_SPREAD
						       : request_is_bandwidth_bound(request);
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

/* What request_set() would take for the option: a string or an integer. NULL if it is not given. */
json_t *request_get(const Request *request, const char *name);
/* The request with each word that it leaves open taken from `defaults`. */
Request request_with_defaults(const Request *request, const Request *defaults);
/* Returns -EINVAL for fields that contradict each other. */
int request_check(const Request *request, Error *error);

bool request_equal(const Request *a, const Request *b);

json_t *request_to_json(const Request *request);

/* Checks it too. NULL is the empty request. */
int request_from_json(const json_t *object, Request *ret_request, Error *error);

/*
 * Fills in "near_cpus" in the caller, since the service has its own network namespace. A bad name
 * is ignored here, and the service reports it.
 */
void request_find_device(Request *request);
