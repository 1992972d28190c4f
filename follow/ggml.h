/* What the hooks for ggml's graphs and for its pools share. */
#pragma once

#include "follow/object.h"

/* How struct ggml_cplan begins. */
typedef struct GraphPlan {
	size_t work_size;
	void *work_data;
	int threads;
	void *pool;
} GraphPlan;

/* A function of the OpenMP runtime that this build of ggml runs on, or NULL. */
static inline void *ggml_openmp_of(const Object *object)
{
	return object_import(object, "GOMP_parallel") ?: object_import(object, "__kmpc_fork_call");
}
