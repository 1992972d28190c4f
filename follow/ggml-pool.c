/*
 * ggml's lasting pools, in a build without OpenMP. Workers that a graph leaves out go on polling,
 * on the cores of those that work. So while the count is lowered, the program's pool is paused,
 * and a smaller one with the same settings stands in for it.
 */
#include <stdatomic.h>

#include "follow/ggml.h"
#include "follow/hooks.h"
#include "follow/lease.h"

#define POOLS_MAX 16
#define GGML_MAX_THREADS 512

/* struct ggml_threadpool_params. */
typedef struct Settings {
	bool cpus[GGML_MAX_THREADS];
	int threads;
	int priority;
	uint32_t poll;
	bool strict_cpu, paused;
} Settings;

/* As the program's pool is, it is used by one thread at a time. */
typedef struct Pool {
	_Atomic(void *) own;
	Settings settings;
	void *smaller;
	unsigned threads; /* of `smaller` */
} Pool;

static struct {
	void **slot;
	void *(*new_pool)(Settings *settings);
	void (*free_pool)(void *pool);
	void (*pause)(void *pool);
	int (*compute)(void *graph, GraphPlan *plan);
	Pool pools[POOLS_MAX];
} ggml;

static Pool *find(const void *own)
{
	ARRAY_FOREACH(pool, ggml.pools, own ? POOLS_MAX : 0)
		if (pool->own == own)
			return pool;
	return NULL;
}

static void *new_pool(Settings *settings)
{
	void *own = ggml.new_pool(settings);

	ARRAY_FOREACH(pool, ggml.pools, own ? POOLS_MAX : 0)
		if (atomic_compare_exchange_strong(&pool->own, &(void *){ NULL }, own)) {
			pool->settings = *settings;
			break;
		}
	return own;
}

static void drop_smaller(Pool *pool)
{
	if (pool->smaller)
		ggml.free_pool(TAKE_PTR(pool->smaller));
	pool->threads = 0;
}

static void free_pool(void *own)
{
	Pool *pool = find(own);

	if (pool) {
		drop_smaller(pool);
		pool->own = NULL;
	}
	ggml.free_pool(own);
}

static void pause_pool(void *own)
{
	const Pool *pool = find(own);

	if (pool && pool->smaller)
		ggml.pause(pool->smaller);
	ggml.pause(own);
}

/* A paused pool resumes with its next graph. */
static void resize(Pool *pool, unsigned threads)
{
	Settings settings = pool->settings;

	drop_smaller(pool);
	if ((int)threads >= settings.threads)
		return;
	ggml.pause(pool->own);
	settings.threads = (int)threads;
	pool->smaller = ggml.new_pool(&settings);
	pool->threads = threads;
}

static int compute(void *graph, GraphPlan *plan)
{
	Pool *pool = find(plan->pool);
	unsigned threads;
	int status;

	if (!pool)
		return ggml.compute(graph, plan);
	threads = MAX(lease_limit(pool->settings.threads), (unsigned)plan->threads);
	if (threads != pool->threads)
		resize(pool, threads);
	plan->pool = pool->smaller ?: pool->own;
	status = ggml.compute(graph, plan);
	plan->pool = pool->own;
	return status;
}

/* The struct has no version, so ggml's own defaults have to show that it is the known one. */
static bool knows_settings(void (*set_defaults)(void *settings, int threads))
{
	union {
		Settings settings;
		uint8_t bytes[8 * sizeof(Settings)];
	} room;

	memset(&room, UINT8_MAX, sizeof(room));
	set_defaults(&room, 3);
	for (size_t i = sizeof(Settings); i < sizeof(room); i++)
		if (room.bytes[i] != UINT8_MAX)
			return false;
	return room.settings.threads == 3;
}

void ggml_pool_hook(const Object *object)
{
	void *set_defaults = object_import(object, "ggml_threadpool_params_default");
	Object holder, base;

	/* For one copy of ggml. It loads each build for a CPU to rate it, and unloads it again. */
	if (!object_symbol(object, "ggml_threadpool_new") || ggml_openmp_of(object) ||
	    (ggml.slot && object_find(ggml.slot, &holder) && *ggml.slot == compute) ||
	    !object_find(set_defaults, &base))
		return;
	set_defaults = object_symbol(&base, "ggml_threadpool_params_init");
	ggml.new_pool = object_import(object, "ggml_threadpool_new");
	ggml.free_pool = object_import(object, "ggml_threadpool_free");
	ggml.pause = object_import(object, "ggml_threadpool_pause");
	ggml.compute = object_import(object, "ggml_graph_compute");
	if (!ggml.new_pool || !ggml.free_pool || !ggml.pause || !ggml.compute || !set_defaults ||
	    !knows_settings(set_defaults))
		return;
	if (object_redirect(object, "ggml_threadpool_free", free_pool) &&
	    object_redirect(object, "ggml_threadpool_pause", pause_pool) &&
	    object_redirect(object, "ggml_threadpool_new", new_pool))
		ggml.slot = object_redirect(object, "ggml_graph_compute", compute);
}
