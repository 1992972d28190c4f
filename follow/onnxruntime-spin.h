/* Stops the idle workers of ONNX Runtime's pools from spinning on CPUs that others want. */
#pragma once

#include "follow/object.h"

/* Before each parallel loop of the pool. */
void onnxruntime_spin_allow(void *pool);
void onnxruntime_spin_stop(void *pool);

/* For Python's bindings, which show where a request ends. */
void onnxruntime_spin_hook(const Object *object);
