#include "daemon/probe/program/measure.h"

#include "daemon/probe/program/confine.h"
#include "daemon/probe/program/disturbance.h"
#include "daemon/probe/program/matmul.h"
#include "daemon/probe/program/matrix.h"
#include "lib/clock.h"

#define SAMPLES_MIN 3
/* Calls so slow that SAMPLES_MIN of them take longer than this need no statistics. */
#define PATIENCE_USEC 1e6
/* Calls that are too short for the clock are timed in batches of this length. */
#define BATCH_USEC 50
#define PARALLEL_SAMPLES 101

/* M in quarters of the stated one, which is their mean. */
static const unsigned quarters[] = { 2, 5, 4, 3, 6 };

typedef struct Bench {
	const Experiment *experiment;
	Engine *engine;
	Matmul *matmul;
	void *source, *product;
	void **weights;
	size_t weight_count, call_count;
	Shape last; /* of the product */
	Error *error;
} Bench;

static void bench_clear(Bench *bench)
{
	ARRAY_FOREACH(weights, bench->weights, bench->weight_count)
		free(*weights);
	free(bench->weights);
	free(bench->source);
	free(bench->product);
	matmul_free(bench->matmul);
	engine_free(bench->engine);
}

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1e6 + time.tv_nsec / 1e3;
}

static int compare_doubles(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

static double quantile(double *values, size_t count, double fraction)
{
	double position = fraction * (count - 1);
	size_t low = (size_t)position, high = MIN(low + 1, count - 1);

	qsort(values, count, sizeof(*values), compare_doubles);
	return values[low] + (values[high] - values[low]) * (position - low);
}

/* The median of three, since the first also starts oneDNN's JIT. */
static int create_matmul(Bench *bench, Outcome *outcome)
{
	MatmulSpec spec = { bench->experiment->shape, bench->experiment->dtype };
	double times[3];

	ARRAY_FOREACH(time, times, ELEMENTSOF(times)) {
		int r;

		matmul_free(TAKE_PTR(bench->matmul));
		*time = now();
		r = matmul_new(bench->engine, &spec, &bench->matmul, bench->error);
		if (r < 0)
			return r;
		*time = now() - *time;
	}
	outcome->create_us = quantile(times, ELEMENTSOF(times), 0.5);
	snprintf(outcome->implementation, sizeof(outcome->implementation), "%s",
		 matmul_implementation(bench->matmul));
	return 0;
}

static int create_weights(Bench *bench)
{
	const Experiment *experiment = bench->experiment;
	size_t count = (size_t)experiment->shape.k * experiment->shape.n;
	size_t size =
		MAX(matmul_packed_size(bench->matmul), count * dtype_bytes[experiment->dtype]);
	size_t copies = MAX(howmany(experiment->rotate_bytes, size), 1U);
	int r;

	/* The second buffer holds the unpacked weights first: new pages are most of the set-up. */
	bench->weights = calloc(MAX(copies, 2U), sizeof(*bench->weights));
	if (!bench->weights)
		return -ENOMEM;
	bench->weight_count = MAX(copies, 2U);
	ARRAY_FOREACH(weights, bench->weights, bench->weight_count)
		if (!(*weights = matrix_allocate(size)))
			return -ENOMEM;
	matrix_fill(bench->weights[1], count, experiment->dtype, 1);
	r = matmul_pack(bench->matmul, bench->weights[1], bench->weights[0], bench->error);
	if (r < 0)
		return r;
	if (copies == 1)
		free(bench->weights[--bench->weight_count]);
	for (size_t i = 1; i < copies; i++)
		matrix_copy(bench->weights[i], bench->weights[0], size);
	return 0;
}

static int bench_init(Bench *bench, Outcome *outcome)
{
	Shape shape = bench->experiment->shape;
	Dtype dtype = bench->experiment->dtype;
	size_t rows = bench->experiment->changing ? 2 * shape.m : shape.m;
	int r;

	r = engine_new(&bench->engine, bench->error);
	if (r >= 0)
		r = create_matmul(bench, outcome);
	if (r < 0)
		return r;
	bench->source = matrix_allocate(rows * shape.k * dtype_bytes[dtype]);
	bench->product = matrix_allocate(rows * shape.n * dtype_bytes[dtype_products[dtype]]);
	if (!bench->source || !bench->product)
		return -ENOMEM;
	matrix_fill(bench->source, rows * shape.k, dtype, 1);
	matrix_poison(bench->product, rows * shape.n, dtype_products[dtype]);
	return create_weights(bench);
}

static unsigned rows_at(const Experiment *experiment, size_t index)
{
	if (!experiment->changing)
		return experiment->shape.m;
	return MAX(experiment->shape.m * quarters[index % ELEMENTSOF(quarters)] / 4, 1U);
}

static int call(Bench *bench)
{
	_cleanup_(matmul_freep) Matmul *fresh = NULL;
	MatmulSpec spec = { bench->experiment->shape, bench->experiment->dtype, false,
			    bench->matmul };

	spec.shape.m = rows_at(bench->experiment, bench->call_count);
	if (bench->experiment->changing) {
		int r = matmul_new(bench->engine, &spec, &fresh, bench->error);

		if (r < 0)
			return r;
	}
	if (bench->experiment->rewrites)
		matrix_rewrite(bench->source,
			       (size_t)spec.shape.m * spec.shape.k * dtype_bytes[spec.dtype]);
	bench->last = spec.shape;
	return matmul_run(fresh ?: bench->matmul, bench->source,
			  bench->weights[bench->call_count++ % bench->weight_count], bench->product,
			  bench->error);
}

/* Gives the mean time of one call. */
static int time_calls(Bench *bench, size_t count, double *ret_usec)
{
	double start = now();

	for (size_t i = 0; i < count; i++) {
		int r = call(bench);

		if (r < 0)
			return r;
	}
	*ret_usec = (now() - start) / count;
	return 0;
}

static int time_matmul(Bench *bench, Outcome *outcome)
{
	const Experiment *experiment = bench->experiment;
	size_t batch = experiment->changing ? ELEMENTSOF(quarters) : 1, count = 0;
	_cleanup_(freep) double *samples = NULL;
	double start = now(), usec = 0, rows = 0;
	int r;

	for (size_t index = 0; index < batch; index++)
		rows += (double)rows_at(experiment, index) / batch;

	/* Until the caches are warm, and the cores have woken up. */
	do {
		r = time_calls(bench, batch, &usec);
		if (r < 0)
			return r;
		if (usec * batch < BATCH_USEC)
			batch *= 2;
	} while (now() - start < experiment->duration / 5.0);

	start = now();
	do {
		if (!ARRAY_GROW(samples, count))
			return -ENOMEM;
		r = time_calls(bench, batch, &samples[count++]);
		if (r < 0)
			return r;
	} while (now() - start < experiment->duration ||
		 (count < SAMPLES_MIN && now() - start < PATIENCE_USEC));

	outcome->calls = count * batch;
	outcome->median_us = quantile(samples, count, 0.5);
	outcome->spread = (quantile(samples, count, 0.75) - quantile(samples, count, 0.25)) /
			  outcome->median_us;
	outcome->gflops =
		2 * rows * experiment->shape.n * experiment->shape.k / outcome->median_us / 1e3;
	return 0;
}

static double time_parallel_call(uint64_t time_limit)
{
	double samples[PARALLEL_SAMPLES], end = now() + time_limit;
	size_t count = 0;

	do {
		double start = now();

		/* The compiler would remove a region that is really empty. */
#pragma omp parallel
		__asm__ volatile("");
		samples[count++] = now() - start;
	} while (count < PARALLEL_SAMPLES && now() < end);
	return quantile(samples, count, 0.5);
}

int measure_instance(const Experiment *experiment, unsigned index, SharedState *shared)
{
	Outcome *outcome = &shared->outcomes[index];
	_cleanup_(bench_clear) Bench bench = { .experiment = experiment, .error = &outcome->error };
	const IdSet *cpus = &experiment->cpus[index];
	int disturbed, r;
	Waiting before;

	r = confine_instance(cpus, bench.error);
	if (r >= 0)
		r = bench_init(&bench, outcome);
	if (r < 0)
		return r;

	pthread_barrier_wait(&shared->start);
	before = waiting_read();
	r = time_matmul(&bench, outcome);
	if (r < 0)
		return r;
	disturbed = waiting_check(&before, id_set_count(cpus), bench.error);

	/* The slowest instance must not have the memory bus to itself at the end. */
	shared->timing--;
	while (shared->timing > 0 && r >= 0)
		r = call(&bench);
	if (r < 0)
		return r;

	outcome->parallel_us = time_parallel_call(experiment->duration / 5);
	r = matrix_check_product(bench.product, bench.last, experiment->dtype, bench.error);
	return r < 0 ? r : disturbed;
}
