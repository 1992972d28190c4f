/*
 * plain-matmul M N K: prints the GFLOP/s of an fp32 matmul in a loop.
 * It shares no code with the probe, whose yardstick it is.
 */
#include <dnnl.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define WARM_SECONDS 0.1
#define TIMED_SECONDS 0.2

#if DNNL_VERSION_MAJOR >= 3
#define layout_init dnnl_memory_desc_create_with_tag
#else
#define layout_init dnnl_memory_desc_init_by_tag
#endif

static void check(dnnl_status_t status)
{
	if (status != dnnl_success) {
		fprintf(stderr, "plain-matmul: oneDNN returned status %d\n", status);
		exit(EXIT_FAILURE);
	}
}

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec + time.tv_nsec / 1e9;
}

static dnnl_primitive_desc_t describe(dnnl_engine_t engine, long m, long n, long k)
{
	dnnl_memory_desc_t source, weights, product;
	dnnl_primitive_desc_t description;

	check(layout_init(&source, 2, (dnnl_dims_t){ m, k }, dnnl_f32, dnnl_ab));
	check(layout_init(&weights, 2, (dnnl_dims_t){ k, n }, dnnl_f32, dnnl_format_tag_any));
	check(layout_init(&product, 2, (dnnl_dims_t){ m, n }, dnnl_f32, dnnl_ab));
#if DNNL_VERSION_MAJOR >= 3
	check(dnnl_matmul_primitive_desc_create(&description, engine, source, weights, NULL,
						product, NULL));
#else
	dnnl_matmul_desc_t matmul;

	check(dnnl_matmul_desc_init(&matmul, &source, &weights, NULL, &product));
	check(dnnl_primitive_desc_create(&description, &matmul, NULL, engine, NULL));
#endif
	return description;
}

/* Any layout of made-up values is as good as another, so the weights need no reorder. */
static dnnl_memory_t matrix(dnnl_engine_t engine, dnnl_primitive_desc_t description,
			    dnnl_query_t which)
{
	size_t size =
		dnnl_memory_desc_get_size(dnnl_primitive_desc_query_md(description, which, 0));
	dnnl_memory_t memory;
	void *values;

	check(dnnl_memory_create(&memory, dnnl_primitive_desc_query_md(description, which, 0),
				 engine, DNNL_MEMORY_ALLOCATE));
	check(dnnl_memory_get_data_handle(memory, &values));
	for (size_t i = 0; i < size / sizeof(float); i++)
		((float *)values)[i] = (float)(i % 13) - 6.5F;
	return memory;
}

static double calls_per_second(dnnl_primitive_t matmul, dnnl_stream_t stream,
			       const dnnl_exec_arg_t *arguments, double seconds)
{
	double start = now();
	long calls = 0;

	for (; now() - start < seconds; calls++) {
		check(dnnl_primitive_execute(matmul, stream, 3, arguments));
		check(dnnl_stream_wait(stream));
	}
	return calls / (now() - start);
}

static double gflops(long m, long n, long k)
{
	dnnl_primitive_desc_t description;
	dnnl_exec_arg_t arguments[3];
	dnnl_primitive_t matmul;
	dnnl_engine_t engine;
	dnnl_stream_t stream;

	check(dnnl_engine_create(&engine, dnnl_cpu, 0));
	check(dnnl_stream_create(&stream, engine, dnnl_stream_default_flags));
	description = describe(engine, m, n, k);
	check(dnnl_primitive_create(&matmul, description));
	arguments[0] =
		(dnnl_exec_arg_t){ DNNL_ARG_SRC, matrix(engine, description, dnnl_query_src_md) };
	arguments[1] = (dnnl_exec_arg_t){ DNNL_ARG_WEIGHTS,
					  matrix(engine, description, dnnl_query_weights_md) };
	arguments[2] =
		(dnnl_exec_arg_t){ DNNL_ARG_DST, matrix(engine, description, dnnl_query_dst_md) };
	calls_per_second(matmul, stream, arguments, WARM_SECONDS);
	return 2e-9 * m * n * k * calls_per_second(matmul, stream, arguments, TIMED_SECONDS);
}

int main(int argc, char **argv)
{
	if (argc != 4) {
		fputs("usage: plain-matmul M N K\n", stderr);
		return 2;
	}
	printf("%f\n", gflops(strtol(argv[1], NULL, 10), strtol(argv[2], NULL, 10),
			      strtol(argv[3], NULL, 10)));
	return 0;
}
