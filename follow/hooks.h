/* Each is called once an object is relocated, and before its constructors. See load.c. */
#pragma once

#include "follow/object.h"
#include "lib/id-set.h"

void affinity_hook(const Object *object);
void affinity_hook_openmp(const Object *object);
void ggml_hook(const Object *object);
void ggml_hook_blas(const Object *object);
void ggml_pool_hook(const Object *object);
void numactl_hook(const Object *object);
void onnxruntime_hook(const Object *object);
void pytorch_hook(const Object *object);
/* For an OpenMP runtime. */
void spin_hook(const Object *object);
/* For an object that calls oneTBB, and for oneTBB itself. */
void tbb_hook(const Object *object);
void tbb_reset(const Object *object);

/* Before any of them. */
void unit_place(void);
void pools_give_way(void);
void parts_prepare(void);
/* Whenever a runtime loads or works. */
void parts_claim(void);
/* Returns false where neither this process nor its parent has gone to a part. */
bool parts_own(IdSet *ret_cpus);
