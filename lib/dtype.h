/* The precisions that a job can compute in. */
#pragma once

#include "lib/base.h"

/*
 * The most exact first. Constant, name, bytes of a value, the dtype of the probe's product and the
 * error that it allows there, and oneDNN's names for activations and for weights.
 */
#define DTYPES(X)                                                                                  \
	X(DTYPE_FP32, "fp32", 4, DTYPE_FP32, 3e-4, dnnl_f32, dnnl_f32)                             \
	X(DTYPE_BF16, "bf16", 2, DTYPE_BF16, 1e-2, dnnl_bf16, dnnl_bf16)                           \
	X(DTYPE_INT8, "int8", 1, DTYPE_FP32, 1e-6, dnnl_u8, dnnl_s8)

#define DTYPE_BIT(constant, ...) constant##_BIT,
enum {
	DTYPES(DTYPE_BIT) DTYPE_BITS
};

/* Each is a bit, and several together are a list to choose from. */
#define DTYPE_CONSTANT(constant, ...) constant = 1 << constant##_BIT,
typedef enum Dtype {
	DTYPE_UNSET,
	DTYPES(DTYPE_CONSTANT) DTYPE_AUTO = DTYPE_FP32 | DTYPE_BF16,
	DTYPE_END = 1 << DTYPE_BITS,
	DTYPE_ALL = DTYPE_END - 1,
} Dtype;

#define DTYPE_FOREACH(dtype, list)                                                                 \
	for (Dtype dtype = 1; dtype < DTYPE_END; dtype <<= 1)                                      \
		if (dtype & (list))

/* "fp32|bf16|int8", for an option's argument. */
#define DTYPE_CHOICE(constant, name, ...) "|" name
#define DTYPE_CHOICES (&DTYPES(DTYPE_CHOICE)[1])
#define DTYPE_CHOICES_OR_AUTO (&DTYPES(DTYPE_CHOICE) "|auto"[1])

/* These have no entries for lists. */
extern const char *const dtype_names[DTYPE_END];
extern const unsigned dtype_bytes[DTYPE_END];
extern const Dtype dtype_products[DTYPE_END];

static inline bool dtype_is_list(Dtype dtype)
{
	return dtype & (dtype - 1);
}

/* The precision to compute in while nothing has chosen one: a list's most exact, or fp32. */
static inline Dtype dtype_first(Dtype dtype)
{
	return (dtype & -dtype) ?: DTYPE_FP32;
}

/* fp32 for a name that is none. */
Dtype dtype_of_name(const char *name);

/* A name, "auto", or several of them with commas between. */
int dtype_parse(const char *text, Dtype *ret_dtype);

#define DTYPE_TEXT_MAX 32
#define DTYPE_TEXT(dtype) dtype_format((dtype), (char[DTYPE_TEXT_MAX]){ 0 })
char *dtype_format(Dtype dtype, char buffer[static DTYPE_TEXT_MAX]);
