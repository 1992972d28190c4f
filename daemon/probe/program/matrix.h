/* Matrices of known, non-zero values, and the check of a product of two. */
#pragma once

#include "lib/request.h"

/* Aligned to a page, and untouched: the thread that first writes a page decides its node. */
void *matrix_allocate(size_t bytes);

/* Values spread evenly between -scale and scale, or small whole ones in int8, written by all
 * threads. */
void matrix_fill(void *matrix, size_t count, Dtype dtype, float scale);

void matrix_copy(void *to, const void *from, size_t bytes);

/* Changes no value, but leaves each part in the cache of one thread alone. */
void matrix_rewrite(void *matrix, size_t bytes);

/* Makes each value a NaN, so that what a matmul leaves out can be seen. */
void matrix_poison(void *matrix, size_t count, Dtype dtype);

float matrix_at(const void *matrix, size_t index, Dtype dtype);

/* Whether this is the product of two matrices of `dtype` that were filled with a scale of 1. */
int matrix_check_product(const void *product, Shape shape, Dtype dtype, Error *error);
