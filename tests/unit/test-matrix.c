#include "daemon/probe/program/matrix.h"
#include "tests/unit/unit.h"

#define M 3
#define N 5
#define K 700

static const Shape shape = { M, N, K };

static void multiply(Dtype inputs, float product[static M * N])
{
	float source[M * K], weights[K * N];

	matrix_fill(source, ELEMENTSOF(source), inputs, 1);
	matrix_fill(weights, ELEMENTSOF(weights), inputs, 1);
	for (size_t i = 0; i < M * N; i++) {
		product[i] = 0;
		for (size_t k = 0; k < K; k++)
			product[i] += matrix_at(source, i / N * K + k, inputs) *
				      matrix_at(weights, k * N + i % N, inputs);
	}
}

static void test_uncomputed_part_is_found(void **state)
{
	float product[M * N];
	Error error = {};

	multiply(DTYPE_FP32, product);
	assert_int_equal(matrix_check_product(product, shape, DTYPE_FP32, &error), 0);
	matrix_poison(&product[N + 1], 1, DTYPE_FP32);
	assert_int_equal(matrix_check_product(product, shape, DTYPE_FP32, &error), -EDOM);
	assert_contains(error.message, "row 1 of the product was not computed");
}

static void test_lower_precision_is_found(void **state)
{
	float product[M * N];
	Error error = {};

	multiply(DTYPE_BF16, product);
	assert_int_equal(matrix_check_product(product, shape, DTYPE_FP32, &error), -EDOM);
	assert_contains(error.message, "the product is wrong");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_uncomputed_part_is_found),
		cmocka_unit_test(test_lower_precision_is_found),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
