#include "daemon/probe/program/matrix.h"

#include <math.h>

/* Values repeat, so that filling is copying. A prime keeps the rows of a matrix different. */
#define PERIOD 8191
#define COPY_CHUNK ((size_t)256 << 10)
#define SAMPLE_COUNT 32
#define CACHE_LINE 64
/* From 1 to this, a byte is the same signed and unsigned, and no sum of products overflows. */
#define INT8_VALUE_MAX 15

#define TOLERANCE(constant, name, bytes, product, tolerance, ...) [constant] = (tolerance),
static const double tolerances[] = { DTYPES(TOLERANCE) };

static uint32_t scramble(uint32_t x)
{
	for (int round = 0; round < 3; round++)
		x = (x ^ (x >> 15)) * 0x9e3779b1U + 1;
	return x;
}

/* A value of two bytes is the upper half of a float. */
static void store(void *matrix, size_t index, Dtype dtype, float value)
{
	uint32_t bits;

	memcpy(&bits, &value, sizeof(bits));
	if (dtype == DTYPE_INT8)
		((uint8_t *)matrix)[index] = 1 + scramble(bits) % INT8_VALUE_MAX;
	else if (dtype_bytes[dtype] == sizeof(uint16_t))
		((uint16_t *)matrix)[index] = bits >> 16;
	else
		((float *)matrix)[index] = value;
}

float matrix_at(const void *matrix, size_t index, Dtype dtype)
{
	uint32_t bits;
	float value;

	if (dtype == DTYPE_INT8)
		return ((const uint8_t *)matrix)[index];
	if (dtype_bytes[dtype] == sizeof(float))
		return ((const float *)matrix)[index];
	bits = (uint32_t)((const uint16_t *)matrix)[index] << 16;
	memcpy(&value, &bits, sizeof(value));
	return value;
}

/* The values use all of fp32's digits, so a product that was secretly made in bf16 is wrong. */
static void fill_period(void *period, Dtype dtype, float scale)
{
	for (size_t i = 0; i < PERIOD; i++)
		store(period, i, dtype, scale * (float)(int32_t)(scramble(i) | 1) * 0x1p-31F);
}

void *matrix_allocate(size_t bytes)
{
	void *matrix;

	return posix_memalign(&matrix, 4096, bytes) == 0 ? matrix : NULL;
}

void matrix_fill(void *matrix, size_t count, Dtype dtype, float scale)
{
	size_t size = dtype_bytes[dtype];
	float period[PERIOD];

	fill_period(period, dtype, scale);
#pragma omp parallel for schedule(static)
	for (size_t i = 0; i < count; i += PERIOD)
		memcpy((char *)matrix + i * size, period, MIN(count - i, PERIOD) * size);
}

void matrix_copy(void *to, const void *from, size_t bytes)
{
#pragma omp parallel for schedule(static)
	for (size_t i = 0; i < bytes; i += COPY_CHUNK)
		memcpy((char *)to + i, (const char *)from + i, MIN(bytes - i, COPY_CHUNK));
}

void matrix_rewrite(void *matrix, size_t bytes)
{
	volatile char *values = matrix;

#pragma omp parallel for schedule(static)
	for (size_t i = 0; i < bytes; i += CACHE_LINE)
		values[i] = values[i];
}

void matrix_poison(void *matrix, size_t count, Dtype dtype)
{
	size_t bytes = count * dtype_bytes[dtype];

#pragma omp parallel for schedule(static)
	for (size_t i = 0; i < bytes; i += COPY_CHUNK)
		memset((char *)matrix + i, 0xff, MIN(bytes - i, COPY_CHUNK));
}

int matrix_check_product(const void *product, Shape shape, Dtype dtype, Error *error)
{
	size_t count = (size_t)shape.m * shape.n;
	float period[PERIOD];

	for (size_t i = 0; i < count; i++)
		if (isnan(matrix_at(product, i, dtype_products[dtype])))
			return error_set(error, -EDOM, "row %zu of the product was not computed",
					 i / shape.n);

	fill_period(period, dtype, 1);
	for (uint32_t sample = 0; count > 0 && sample < SAMPLE_COUNT; sample++) {
		size_t index = sample == 0 ? count - 1 : scramble(sample) % count;
		size_t row = index / shape.n, column = index % shape.n;
		double sum = 0, squares = 0,
		       value = matrix_at(product, index, dtype_products[dtype]);

		for (size_t k = 0; k < shape.k; k++) {
			double term =
				(double)matrix_at(period, (row * shape.k + k) % PERIOD, dtype) *
				matrix_at(period, (k * shape.n + column) % PERIOD, dtype);

			sum += term;
			squares += term * term;
		}
		if (fabs(value - sum) > tolerances[dtype] * (sqrt(squares) + fabs(sum)))
			return error_set(error, -EDOM,
					 "the product is wrong: %g, not %g, in row %zu, column %zu",
					 value, sum, row, column);
	}
	return 0;
}
