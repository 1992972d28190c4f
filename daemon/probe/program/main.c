/* numapin-probe: times one matmul on one set of CPUs, and prints one line of JSON. */
#include <getopt.h>

#include "daemon/probe/program/confine.h"
#include "daemon/probe/program/matmul.h"
#include "daemon/probe/program/measure.h"
#include "lib/clock.h"
#include "lib/parse.h"
#include "lib/text.h"

#define EXIT_USAGE 2
#define DEFAULT_DURATION (40 * USEC_PER_MSEC)

static const char usage[] =
	"usage: numapin-probe --cpus LIST[|LIST...] --shape MxNxK [--dtype NAME]\n"
	"                     [--duration TIME] [--rotate SIZE] [--changing] [--rewrite]\n"
	"       numapin-probe --version\n"
	"numapind starts this program. See \"probe\" in numapin(1).\n";

typedef struct Options {
	Experiment experiment;
	bool version, help;
} Options;

static void options_clear(Options *options)
{
	free(options->experiment.cpus);
}

static int add_instances(Experiment *experiment, const char *text)
{
	_cleanup_(freep) char *copy = strdup(text);

	for (char *cursor = copy; cursor;) {
		IdSet cpus;

		if (id_set_parse(strsep(&cursor, "|"), &cpus) < 0 || id_set_is_empty(&cpus) ||
		    id_set_overlaps(&cpus, &experiment->all_cpus))
			return -EINVAL;
		if (ARRAY_APPEND(experiment->cpus, experiment->instances, cpus) < 0)
			return -ENOMEM;
		id_set_unite(&experiment->all_cpus, &cpus);
	}
	return copy ? 0 : -ENOMEM;
}

static int set_option(Options *options, int letter, const char *value)
{
	Experiment *experiment = &options->experiment;
	int r;

	switch (letter) {
	case 'c':
		return add_instances(experiment, value);
	case 's':
		return shape_parse(value, &experiment->shape);
	case 't':
		r = parse_word(value, dtype_names, DTYPE_END);
		experiment->dtype = MAX(r, DTYPE_UNSET);
		return r;
	case 'd':
		return parse_duration(value, &experiment->duration);
	case 'r':
		return parse_size(value, &experiment->rotate_bytes);
	default:
		experiment->changing |= letter == 'm';
		experiment->rewrites |= letter == 'w';
		options->version |= letter == 'V';
		options->help |= letter == 'h';
		return 0;
	}
}

static int parse_options(int argc, char **argv, Options *options, Error *error)
{
	static const struct option known[] = {
		{ "cpus", required_argument, NULL, 'c' },
		{ "shape", required_argument, NULL, 's' },
		{ "dtype", required_argument, NULL, 't' },
		{ "duration", required_argument, NULL, 'd' },
		{ "rotate", required_argument, NULL, 'r' },
		{ "changing", no_argument, NULL, 'm' },
		{ "rewrite", no_argument, NULL, 'w' },
		{ "version", no_argument, NULL, 'V' },
		{ "help", no_argument, NULL, 'h' },
		{},
	};
	int letter, index = 0;

	opterr = 0;
	while ((letter = getopt_long(argc, argv, "+", known, &index)) >= 0) {
		if (letter == '?')
			return error_set(error, -EINVAL,
					 "unknown or incomplete option; see --help");
		if (set_option(options, letter, optarg) < 0)
			return error_set(error, -EINVAL, "--%s cannot be \"%.64s\"; see --help",
					 known[index].name, optarg);
	}
	if (optind < argc)
		return error_set(error, -EINVAL, "\"%.64s\" is no option; see --help",
				 argv[optind]);
	if (!options->version && !options->help &&
	    (!options->experiment.instances || !options->experiment.shape.m))
		return error_set(error, -EINVAL, "--cpus and --shape are needed; see --help");
	return 0;
}

static const char *status_of(int code)
{
	switch (code) {
	case 0:
		return "ok";
	case -EBUSY:
		return "disturbed";
	case -EOPNOTSUPP:
		return "unsupported";
	default:
		return "failed";
	}
}

static json_t *outcome_to_json(const Outcome *outcome)
{
	const char *detail = outcome->code ? error_message(&outcome->error, outcome->code) : NULL;

	return json_pack("{ss so ss sf sf sf sf sf sI}", "status", status_of(outcome->code),
			 "detail", json_text(detail), "implementation", outcome->implementation,
			 "gflops", outcome->gflops, "median_us", outcome->median_us, "spread",
			 outcome->spread, "create_us", outcome->create_us, "parallel_us",
			 outcome->parallel_us, "calls", (json_int_t)outcome->calls);
}

static int print_line(json_t *object)
{
	char version[32];
	int r;

	engine_version(version, sizeof(version));
	json_object_set_new(object, "onednn", json_string(version));
	r = json_dumpf(object, stdout, JSON_COMPACT | JSON_REAL_PRECISION(6));
	json_decref(object);
	return r < 0 || putchar('\n') == EOF || fflush(stdout) != 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
	_cleanup_(options_clear) Options options = {
		.experiment = { .dtype = DTYPE_FP32, .duration = DEFAULT_DURATION },
	};
	Outcome outcome = {};

	if (parse_options(argc, argv, &options, &outcome.error) < 0) {
		fputs("numapin-probe: ", stderr);
		text_print(stderr, outcome.error.message);
		fputc('\n', stderr);
		return EXIT_USAGE;
	}
	if (options.help)
		return fputs(usage, stdout) == EOF;
	if (options.version) {
		(void)confine_process(NULL);
		return print_line(json_pack("{ss}", "version", PACKAGE_VERSION));
	}

	outcome.code = confine_runtime(argv, &options.experiment.all_cpus, &outcome.error);
	if (outcome.code == 0)
		outcome.code = confine_process(&outcome.error);
	if (outcome.code == 0)
		outcome = measure_together(&options.experiment);
	return print_line(outcome_to_json(&outcome)) || streq(status_of(outcome.code), "failed");
}
