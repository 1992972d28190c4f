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

typedef struct Rig {
	const Experiment *experiment;
	Engine *engine;
	Matmul *matmul;
	void *source, *product;
	void **weights;
	size_t weight_count, turn;
	Shape last; /* of the product */
	Error *error;
} Rig;

static void rig_clear(Rig *rig)
{
	ARRAY_FOREACH(weights, rig->weights, rig->weight_count)
		free(*weights);
	free(rig->weights);
	free(rig->source);
	free(rig->product);
	matmul_free(rig->matmul);
	engine_free(rig->engine);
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
static int create_matmul(Rig *rig, Outcome *outcome)
{
	MatmulSpec spec = { rig->experiment->shape, rig->experiment->dtype };
	double times[3];

	ARRAY_FOREACH(time, times, ELEMENTSOF(times)) {
		int r;

		matmul_free(TAKE_PTR(rig->matmul));
		*time = now();
		r = matmul_new(rig->engine, &spec, &rig->matmul, rig->error);
		if (r < 0)
			return r;
		*time = now() - *time;
	}
	outcome->create_us = quantile(times, ELEMENTSOF(times), 0.5);
	snprintf(outcome->implementation, sizeof(outcome->implementation), "%s",
		 matmul_implementation(rig->matmul));
	return 0;
}

static int create_weights(Rig *rig)
{
	const Experiment *experiment = rig->experiment;
	size_t count = (size_t)experiment->shape.k * experiment->shape.n;
	size_t size = MAX(matmul_packed_size(rig->matmul), count * dtype_bytes[experiment->dtype]);
	size_t copies = MAX(howmany(experiment->rotate_bytes, size), 1U);
	int r;

	/* The second buffer holds the unpacked weights first: new pages are most of the set-up. */
	rig->weights = calloc(MAX(copies, 2U), sizeof(*rig->weights));
	if (!rig->weights)
		return -ENOMEM;
	rig->weight_count = MAX(copies, 2U);
	ARRAY_FOREACH(weights, rig->weights, rig->weight_count)
		if (!(*weights = matrix_allocate(size)))
			return -ENOMEM;
	matrix_fill(rig->weights[1], count, experiment->dtype, 1);
	r = matmul_pack(rig->matmul, rig->weights[1], rig->weights[0], rig->error);
	if (r < 0)
		return r;
	if (copies == 1)
		free(rig->weights[--rig->weight_count]);
	for (size_t i = 1; i < copies; i++)
		matrix_copy(rig->weights[i], rig->weights[0], size);
	return 0;
}

static int rig_init(Rig *rig, Outcome *outcome)
{
	Shape shape = rig->experiment->shape;
	Dtype dtype = rig->experiment->dtype;
	size_t rows = rig->experiment->changing ? 2 * shape.m : shape.m;
	int r;

	r = engine_new(&rig->engine, rig->error);
	if (r >= 0)
		r = create_matmul(rig, outcome);
	if (r < 0)
		return r;
	rig->source = matrix_allocate(rows * shape.k * dtype_bytes[dtype]);
	rig->product = matrix_allocate(rows * shape.n * dtype_bytes[dtype]);
	if (!rig->source || !rig->product)
		return -ENOMEM;
	matrix_fill(rig->source, rows * shape.k, dtype, 1);
	matrix_poison(rig->product, rows * shape.n, dtype);
	return create_weights(rig);
}

static unsigned rows_at(const Experiment *experiment, size_t turn)
{
	if (!experiment->changing)
		return experiment->shape.m;
	return MAX(experiment->shape.m * quarters[turn % ELEMENTSOF(quarters)] / 4, 1U);
}

static int call(Rig *rig)
{
	_cleanup_(matmul_freep) Matmul *fresh = NULL;
	MatmulSpec spec = { rig->experiment->shape, rig->experiment->dtype, false, rig->matmul };

	spec.shape.m = rows_at(rig->experiment, rig->turn);
	if (rig->experiment->changing) {
		int r = matmul_new(rig->engine, &spec, &fresh, rig->error);

		if (r < 0)
			return r;
	}
	rig->last = spec.shape;
	return matmul_run(fresh ?: rig->matmul, rig->source,
			  rig->weights[rig->turn++ % rig->weight_count], rig->product, rig->error);
}

/* Gives the mean time of one call. */
static int time_calls(Rig *rig, size_t count, double *ret_usec)
{
	double start = now();

	for (size_t i = 0; i < count; i++) {
		int r = call(rig);

		if (r < 0)
			return r;
	}
	*ret_usec = (now() - start) / count;
	return 0;
}

static int time_matmul(Rig *rig, Outcome *outcome)
{
	const Experiment *experiment = rig->experiment;
	size_t batch = experiment->changing ? ELEMENTSOF(quarters) : 1, count = 0;
	_cleanup_(freep) double *samples = NULL;
	double start = now(), usec = 0, rows = 0;
	int r;

	for (size_t turn = 0; turn < batch; turn++)
		rows += (double)rows_at(experiment, turn) / batch;

	/* Until the caches are warm, and the cores have woken up. */
	do {
		r = time_calls(rig, batch, &usec);
		if (r < 0)
			return r;
		if (usec * batch < BATCH_USEC)
			batch *= 2;
	} while (now() - start < experiment->duration / 5.0);

	start = now();
	do {
		if (!ARRAY_GROW(samples, count))
			return -ENOMEM;
		r = time_calls(rig, batch, &samples[count++]);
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

int measure_instance(const Experiment *experiment, unsigned index, Meeting *meeting)
{
	Outcome *outcome = &meeting->outcomes[index];
	_cleanup_(rig_clear) Rig rig = { .experiment = experiment, .error = &outcome->error };
	const IdSet *cpus = &experiment->cpus[index];
	int disturbed, r;
	Waiting before;

	r = confine_instance(cpus, rig.error);
	if (r >= 0)
		r = rig_init(&rig, outcome);
	if (r < 0)
		return r;

	pthread_barrier_wait(&meeting->start);
	before = waiting_read();
	r = time_matmul(&rig, outcome);
	if (r < 0)
		return r;
	disturbed = waiting_check(&before, id_set_count(cpus), rig.error);

	/* The slowest instance must not have the memory bus to itself at the end. */
	meeting->timing--;
	while (meeting->timing > 0 && r >= 0)
		r = call(&rig);
	if (r < 0)
		return r;

	outcome->parallel_us = time_parallel_call(experiment->duration / 5);
	r = matrix_check_product(rig.product, rig.last, experiment->dtype, rig.error);
	return r < 0 ? r : disturbed;
}
