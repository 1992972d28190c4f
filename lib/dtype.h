/* The precisions that a job can compute in. */
#pragma once

#include "lib/base.h"

/* Constant, name, bytes of a value, the error that the probe allows a product, oneDNN's name. */
#define DTYPES(X)                                                                                  \
	X(DTYPE_FP32, "fp32", 4, 3e-4, dnnl_f32)                                                   \
	X(DTYPE_BF16, "bf16", 2, 1e-2, dnnl_bf16)

#define DTYPE_CONSTANT(constant, ...) constant,
typedef enum Dtype {
	DTYPE_UNSET,
	DTYPES(DTYPE_CONSTANT) DTYPE_AUTO, /* fp32 or bf16, as measured */
	DTYPE_COUNT,
} Dtype;

#define DTYPE_FOREACH(dtype) for (Dtype dtype = DTYPE_UNSET + 1; dtype < DTYPE_AUTO; dtype++)

/* "fp32|bf16", for an option's argument. */
#define DTYPE_CHOICE(constant, name, ...) "|" name
#define DTYPE_CHOICES (&DTYPES(DTYPE_CHOICE)[1])
#define DTYPE_CHOICES_OR_AUTO (&DTYPES(DTYPE_CHOICE) "|auto"[1])

/* Entry 0 is NULL. */
extern const char *const dtype_names[DTYPE_COUNT];
extern const unsigned dtype_bytes[DTYPE_AUTO];

/* The precision to compute in while nothing has chosen one. */
static inline Dtype dtype_or_fp32(Dtype dtype)
{
	return dtype == DTYPE_UNSET || dtype == DTYPE_AUTO ? DTYPE_FP32 : dtype;
}

/* fp32 for a name that is none. */
Dtype dtype_of_name(const char *name);
