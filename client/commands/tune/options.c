#include "client/commands/tune/options.h"

#include <libgen.h>

#include "client/job/preload.h"
#include "lib/clock.h"
#include "lib/parse.h"
#include "lib/text.h"

#define DEFAULT_TIME_LIMIT (3600 * USEC_PER_SEC)
#define TRIALS_MAX 10000
#define TRY_TEXT_MAX 512

void tune_options_clear(TuneOptions *options)
{
	pattern_free(options->metric);
	pattern_free(options->ready);
	ARRAY_FOREACH(limit, options->limits, options->limit_count)
		pattern_free(limit->pattern);
	free(options->command_line);
	ARRAY_FOREACH(text, options->tries, AXES_MAX)
		free(*text);
}

static int read_pattern(const Arguments *arguments, const char *name, Pattern **ret_pattern,
			Error *error)
{
	const char *text = arguments_get(arguments, name);

	return text ? pattern_compile(name, text, ret_pattern, error) : 0;
}

static int read_limits(const Arguments *arguments, TuneOptions *options, Error *error)
{
	ARRAY_FOREACH(given, arguments->given, arguments->given_count) {
		int r;

		if (!streq(given->name, "limit"))
			continue;
		if (options->limit_count == LIMITS_MAX)
			return error_set(error, -EINVAL, "--limit can be given %d times at most",
					 LIMITS_MAX);
		r = limit_parse(given->value, &options->limits[options->limit_count], error);
		if (r < 0)
			return r;
		options->limit_count++;
	}
	return 0;
}

static int read_measure(const Arguments *arguments, TuneOptions *options, Error *error)
{
	int r = read_pattern(arguments, "metric", &options->metric, error);

	if (r < 0)
		return r;
	r = read_pattern(arguments, "ready", &options->ready, error);
	if (r < 0)
		return r;
	r = read_limits(arguments, options, error);
	if (r < 0)
		return r;
	options->load = arguments_get(arguments, "load");
	options->maximize = arguments_get(arguments, "maximize");
	options->expand = arguments_get(arguments, "expand");
	options->together = arguments->request.goal == GOAL_THROUGHPUT ||
			    arguments->request.layout == LAYOUT_FILL;
	if (options->maximize && !options->metric)
		return error_set(error, -EINVAL, "--maximize needs --metric, to say what");
	if (options->load && !options->ready)
		return error_set(error, -EINVAL,
				 "--load needs --ready, to tell when the server can take it");
	return 0;
}

static bool has_variable(const Space *space, const char *name)
{
	ARRAY_FOREACH(axis, space->axes + AXIS_VARIABLES, space->variable_count)
		if (streq(axis->variable, name))
			return true;
	return false;
}

/* Cuts the text at the next comma that is not escaped by a backslash. */
static char *take_value(char **cursor)
{
	char *start = *cursor, *from = start, *to = start;

	for (; *from && *from != ','; *to++ = *from++)
		from += from[0] == '\\' && from[1] == ',';
	*cursor = *from ? from + 1 : NULL;
	*to = '\0';
	return start;
}

static int read_try(const char *given, TuneOptions *options, Space *space, Error *error)
{
	_cleanup_(freep) char *text = text_to_utf8(given);
	char *values = text, *name = strsep(&values, "=");
	Axis *axis;

	if (!values || !values[0] || strlen(given) > TRY_TEXT_MAX)
		return error_set(error, -EINVAL,
				 "--try takes VAR=a,b in at most %d bytes, not \"%.64s\"",
				 TRY_TEXT_MAX, given);
	if (profile_variable_check(name, values, false, error) < 0)
		return -EINVAL;
	if (streq(name, "OMP_NUM_THREADS"))
		return error_set(error, -EINVAL,
				 "tune searches the thread count by itself; --threads fixes it");
	if (has_variable(space, name))
		return error_set(error, -EINVAL, "--try names %.64s twice", name);
	axis = space_add_variable(space, name);
	if (!axis)
		return error_set(error, -EINVAL, "--try takes %d variables at most",
				 AXES_MAX - AXIS_VARIABLES);
	options->tries[space->variable_count] = TAKE_PTR(text);
	while (values && axis->count < AXIS_VALUES_MAX)
		axis_add(axis, take_value(&values));
	if (values)
		return error_set(error, -EINVAL, "--try takes %d values of a variable at most",
				 AXIS_VALUES_MAX);
	return 0;
}

static void add_runtime_variable(Space *space, const char *name, const char *one, const char *other)
{
	Axis *axis = has_variable(space, name) ? NULL : space_add_variable(space, name);

	if (!axis)
		return;
	axis_add(axis, NULL);
	axis_add(axis, one);
	axis_add(axis, other);
}

static void add_libraries(const TuneOptions *options, const char *kind, const char *const *names,
			  size_t count, Axis *axis)
{
	const char *given = arguments_get(options->arguments, kind);
	int index = given ? parse_word(given, names, count) : 0;

	axis_add(axis, names[MAX(index, 0)]);
	if (given || !arguments_get(options->arguments, "runtime-options"))
		return;
	for (size_t i = 1; i < count; i++)
		if (preload_exists(names[i], options->identity.program))
			axis_add(axis, names[i]);
}

static int read_axes(const Arguments *arguments, TuneOptions *options, Space *space, Error *error)
{
	ARRAY_FOREACH(given, arguments->given, arguments->given_count)
		if (streq(given->name, "try") && read_try(given->value, options, space, error) < 0)
			return -EINVAL;
	if (arguments_get(arguments, "runtime-options")) {
		add_runtime_variable(space, "OMP_PROC_BIND", "close", "spread");
		add_runtime_variable(space, "OMP_WAIT_POLICY", "active", "passive");
	}
	add_libraries(options, "openmp", openmp_names, OPENMP_COUNT, &space->axes[AXIS_OPENMP]);
	add_libraries(options, "allocator", allocator_names, ALLOCATOR_COUNT,
		      &space->axes[AXIS_ALLOCATOR]);
	return preload_check_options(arguments, options->identity.program, error);
}

static int read_command(const Arguments *arguments, TuneOptions *options, Error *error)
{
	int r = command_identify(arguments->words, &options->identity);
	FILE *stream;
	size_t size;

	if (r < 0)
		return error_set(error, r, "cannot run %s: %s", arguments->words[0], strerror(-r));
	stream = open_memstream(&options->command_line, &size);
	if (!stream)
		return -ENOMEM;
	for (size_t i = 0; i < arguments->word_count; i++) {
		fputs(i ? " " : "", stream);
		text_print_shell(stream, arguments->words[i]);
	}
	return fclose(stream) == 0 ? 0 : -ENOMEM;
}

/* An output file is checked now, and not after an hour of trials. */
static int check_writable(const char *path, Error *error)
{
	char copy[PATH_MAX];
	struct stat status;

	if (!path)
		return 0;
	snprintf(copy, sizeof(copy), "%s", path);
	if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
		errno = EISDIR;
	else if (access(path, W_OK) == 0 ||
		 (errno == ENOENT && path[0] && access(dirname(copy), W_OK) == 0))
		return 0;
	return error_set(error, -EIO, "cannot write %s: %m", path);
}

int tune_options_read(const Arguments *arguments, TuneOptions *options, Space *space, Error *error)
{
	const char *name = arguments->request.profile;
	const char *trials = arguments_get(arguments, "max-trials");
	int r;

	options->arguments = arguments;
	options->time_limit = DEFAULT_TIME_LIMIT;
	options->max_trials = TRIALS_MAX;
	if (arguments_duration(arguments, "time-limit", &options->time_limit, error) < 0 ||
	    arguments_duration(arguments, "trial-timeout", &options->trial_timeout, error) < 0)
		return -EINVAL;
	if (trials && parse_unsigned(trials, 1, TRIALS_MAX, &options->max_trials) < 0)
		return error_set(error, -EINVAL,
				 "--max-trials takes a number from 1 to %d, not \"%.64s\"",
				 TRIALS_MAX, trials);
	if (name[0] && profile_name_check(name, error) < 0)
		return -EINVAL;
	r = read_measure(arguments, options, error);
	if (r < 0)
		return r;
	r = read_command(arguments, options, error);
	if (r < 0)
		return r;
	r = read_axes(arguments, options, space, error);
	if (r < 0)
		return r;
	r = check_writable(arguments_get(arguments, "csv"), error);
	if (r < 0)
		return r;
	return check_writable(arguments_get(arguments, "plot"), error);
}
