/*
 * numapin-example: the feed-forward half of a transformer, with made-up weights. It does what any
 * job should: it leaves its thread count to OpenMP, and computes in $NUMAPIN_DTYPE.
 */
#include <getopt.h>
#include <math.h>
#include <omp.h>

#include "daemon/probe/program/matmul.h"
#include "daemon/probe/program/matrix.h"
#include "lib/clock.h"
#include "lib/parse.h"
#include "lib/proc.h"
#include "lib/text.h"

#define EXPANSION 4
#define LAYERS_MAX 128

static const char usage[] =
	"usage: numapin-example [--duration 2s | --requests N] [--tokens 128] [--width 768]\n"
	"                       [--layers 4]\n";

typedef struct Settings {
	uint64_t duration;
	unsigned requests; /* 0: as many as the duration allows */
	unsigned tokens, width, layers;
	Dtype dtype;
	bool help;
} Settings;

/* Each layer widens every token, applies ReLU, and narrows it again. */
typedef struct Model {
	Engine *engine;
	Matmul *widen, *narrow;
	void *widen_weights[LAYERS_MAX], *narrow_weights[LAYERS_MAX];
	void *input, *hidden, *output;
	unsigned layers;
} Model;

static int parse_settings(int argc, char **argv, Settings *settings, Error *error)
{
	static const struct option known[] = {
		{ "duration", required_argument, NULL, 'd' },
		{ "requests", required_argument, NULL, 'r' },
		{ "tokens", required_argument, NULL, 't' },
		{ "width", required_argument, NULL, 'w' },
		{ "layers", required_argument, NULL, 'l' },
		{ "help", no_argument, NULL, 'h' },
		{},
	};
	const char *dtype = getenv("NUMAPIN_DTYPE") ?: "fp32";
	int letter, index = 0, r = parse_word(dtype, dtype_names, DTYPE_END);

	/* Each layer feeds the next as it is, which a quantised model would first have to scale. */
	if (r < 0 || dtype_products[r] != (Dtype)r)
		return error_set(error, -EINVAL, "NUMAPIN_DTYPE is \"%.64s\", not fp32 or bf16",
				 dtype);
	settings->dtype = r;
	opterr = 0;
	while ((letter = getopt_long(argc, argv, "+", known, &index)) >= 0) {
		if (letter == 'd')
			r = parse_duration(optarg, &settings->duration);
		else if (letter == 'r')
			r = parse_unsigned(optarg, 1, INT32_MAX, &settings->requests);
		else if (letter == 't')
			r = parse_unsigned(optarg, 1, 16384, &settings->tokens);
		else if (letter == 'w')
			r = parse_unsigned(optarg, 1, 8192, &settings->width);
		else if (letter == 'l')
			r = parse_unsigned(optarg, 1, LAYERS_MAX, &settings->layers);
		else if (letter == 'h')
			settings->help = true;
		else
			return error_set(error, -EINVAL,
					 "unknown or incomplete option; see --help");
		if (r < 0)
			return error_set(error, -EINVAL, "--%s cannot be \"%.64s\"",
					 known[index].name, optarg);
	}
	if (optind < argc)
		return error_set(error, -EINVAL, "\"%.64s\" is no option; see --help",
				 argv[optind]);
	return 0;
}

static void model_clear(Model *model)
{
	for (unsigned i = 0; i < model->layers; i++) {
		free(model->widen_weights[i]);
		free(model->narrow_weights[i]);
	}
	free(model->input);
	free(model->hidden);
	free(model->output);
	matmul_free(model->widen);
	matmul_free(model->narrow);
	engine_free(model->engine);
}

/* `gain` is what the layer multiplies the variance by: it keeps values from fading or blowing up.
 */
static int load_layers(Model *model, const MatmulSpec *spec, float gain, Matmul **matmul,
		       void **weights, Error *error)
{
	size_t count = (size_t)spec->shape.k * spec->shape.n;
	_cleanup_(freep) void *rows = matrix_allocate(count * dtype_bytes[spec->dtype]);
	int r;

	if (!rows)
		return -ENOMEM;
	matrix_fill(rows, count, spec->dtype, sqrtf(3 * gain / spec->shape.k));
	r = matmul_new(model->engine, spec, matmul, error);
	for (unsigned i = 0; i < model->layers && r >= 0; i++) {
		weights[i] = matrix_allocate(matmul_packed_size(*matmul));
		r = weights[i] ? matmul_pack(*matmul, rows, weights[i], error) : -ENOMEM;
	}
	return r;
}

static int model_load(Model *model, const Settings *settings, Error *error)
{
	unsigned tokens = settings->tokens, width = settings->width;
	MatmulSpec widen = { { tokens, EXPANSION * width, width }, settings->dtype, .relu = true };
	MatmulSpec narrow = { { tokens, width, EXPANSION * width }, settings->dtype };
	size_t count = (size_t)tokens * width, size = count * dtype_bytes[settings->dtype];
	int r;

	model->layers = settings->layers;
	model->input = matrix_allocate(size);
	model->hidden = matrix_allocate(EXPANSION * size);
	model->output = matrix_allocate(size);
	if (!model->input || !model->hidden || !model->output)
		return -ENOMEM;
	matrix_fill(model->input, count, settings->dtype, 1);
	r = engine_new(&model->engine, error);
	if (r >= 0)
		r = load_layers(model, &widen, 2, &model->widen, model->widen_weights, error);
	if (r >= 0)
		r = load_layers(model, &narrow, 1, &model->narrow, model->narrow_weights, error);
	return r;
}

static int model_infer(Model *model, Error *error)
{
	int r = 0;

	for (unsigned i = 0; i < model->layers && r >= 0; i++) {
		r = matmul_run(model->widen, i == 0 ? model->input : model->output,
			       model->widen_weights[i], model->hidden, error);
		if (r >= 0)
			r = matmul_run(model->narrow, model->hidden, model->narrow_weights[i],
				       model->output, error);
	}
	return r;
}

/* Asks the kernel and OpenMP, not the variables that numapin sets. */
static void print_placement(const Model *model, const Settings *settings)
{
	unsigned threads = 0;
	IdSet cpus = {};

#pragma omp parallel
#pragma omp critical
	{
		IdSet own = {};

		(void)affinity_get(0, &own);
		id_set_unite(&cpus, &own);
		threads++;
	}
	printf("%u thread%s on CPU%s %s, %s (%s)\n", threads, plural(threads),
	       plural(id_set_count(&cpus)), ID_SET_TEXT(&cpus), dtype_names[settings->dtype],
	       matmul_implementation(model->widen));
	fflush(stdout);
}

static int serve(const Settings *settings, Error *error)
{
	_cleanup_(model_clear) Model model = {};
	double flops = 4.0 * settings->layers * settings->tokens * EXPANSION * settings->width *
		       settings->width;
	uint64_t start, elapsed, requests = 0;
	int r;

	r = model_load(&model, settings, error);
	if (r >= 0)
		r = model_infer(&model, error);
	if (r < 0)
		return r;
	print_placement(&model, settings);

	start = now_usec();
	do {
		r = model_infer(&model, error);
		if (r < 0)
			return r;
		requests++;
		elapsed = MAX(now_usec() - start, 1U);
	} while (settings->requests ? requests < settings->requests : elapsed < settings->duration);
	printf("%.2f requests/s, %.3f ms each, %.1f GFLOP/s\n", 1e6 * requests / elapsed,
	       1e-3 * elapsed / requests, 1e-3 * flops * requests / elapsed);
	return 0;
}

int main(int argc, char **argv)
{
	Settings settings = {
		.duration = 2 * USEC_PER_SEC, .tokens = 128, .width = 768, .layers = 4
	};
	Error error = {};
	int r = parse_settings(argc, argv, &settings, &error);

	if (r >= 0 && settings.help)
		return fputs(usage, stdout) == EOF;
	if (r >= 0)
		r = serve(&settings, &error);
	if (r >= 0)
		return EXIT_SUCCESS;
	fputs("numapin-example: ", stderr);
	text_print(stderr, error_message(&error, r));
	fputc('\n', stderr);
	return r == -EINVAL ? 2 : EXIT_FAILURE;
}
