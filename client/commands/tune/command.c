/* numapin tune: tries settings on the user's own command, and stores the winner. */

#include "client/commands/tune/tune.h"
#include "client/job/job.h"
#include "client/job/preload.h"
#include "client/output/output.h"
#include "lib/clock.h"
#include "lib/text.h"

/* A profile stores this much of the command line, for display only. Lookups use its key. */
#define COMMAND_TEXT_MAX 2048

static void tune_clear(Tune *tune)
{
	free(tune->trials);
	journal_close(&tune->journal);
	search_clear(&tune->search);
	tune_lease_clear(&tune->lease);
	tune_options_clear(&tune->options);
}

/* What `numapin run` would choose without a profile, inside the tune's lease. */
static int ask_planner(const Tune *tune, Dtype dtype, RunConfig *ret_config, bool *ret_measured,
		       Error *error)
{
	_cleanup_(json_decrefp) json_t *reply = NULL;
	Request request = tune->space.request;
	const json_t *placements, *first;
	int r;

	request.dtype = dtype;
	request.goal = request.goal ?: GOAL_LATENCY;
	request.on_cpus = (IdSet){};
	request.memory = 0;
	r = tune_lease_plan(&tune->lease, &request, 0, &reply, error);
	if (r == -ERANGE)
		return error_set(error, -EBUSY, "no room to tune that: only %u core%s free",
				 tune->lease.cores, tune->lease.cores == 1 ? " is" : "s are");
	if (r < 0)
		return r;
	placements = json_get(reply, "placements");
	first = json_array_get(placements, 0);
	*ret_config = (RunConfig){
		.cores = json_get_integer(first, "cores") -
			 MIN(request.spare, json_get_integer(first, "cores") - 1),
		.instances = json_array_size(placements),
		.dtype = dtype_of_name(json_get_string(first, "dtype")),
	};
	*ret_measured = json_has_text(reply, "basis", "probe");
	return 0;
}

static int seed_search(Tune *tune, Error *error)
{
	const Request *request = &tune->space.request;
	Dtype dtype = request->dtype ?: DTYPE_FP32;
	bool measured = false;
	RunConfig config = {};
	int r;

	r = ask_planner(tune, dtype, &config, &measured, error);
	if (measured)
		tune->probed = config;
	for (unsigned i = 0; r >= 0 && i < tune->search.space.values[AXIS_DTYPE]; i++) {
		if (dtype_is_list(dtype))
			r = ask_planner(tune, dtype_of_name(tune->space.axes[AXIS_DTYPE].values[i]),
					&config, &measured, error);
		tune->search.space.seeds[i] = config.cores / request_workers(request);
	}
	return r;
}

static uint64_t hash_version(uint64_t hash, const char *path)
{
	struct stat file = {};
	char text[80];

	(void)stat(path, &file);
	snprintf(text, sizeof(text), "%jd.%ld %jd", (intmax_t)file.st_mtim.tv_sec,
		 file.st_mtim.tv_nsec, (intmax_t)file.st_size);
	return hash_text(hash, text);
}

/* Only scripts and executables enter the journal's key: the trials may rewrite other files. */
static bool is_script(const char *word)
{
	static const char *const endings[] = { ".py", ".sh", ".jl", ".js", ".pl", ".rb", ".R" };
	struct stat file;

	ARRAY_FOREACH(ending, endings, ELEMENTSOF(endings))
		if (streq(strrchr(word, '.') ?: "", *ending))
			return true;
	return stat(word, &file) == 0 && S_ISREG(file.st_mode) && (file.st_mode & S_IXUSR);
}

/* Hashes the program and how it is measured. A tune resumes only a journal with the same key. */
static uint64_t journal_key(const Tune *tune)
{
	static const char *const names[] = { "metric", "maximize", "ready", "load", "expand" };
	const TuneOptions *options = &tune->options;
	Request unnamed = tune->space.request;
	_cleanup_(json_decrefp) json_t *request = NULL;
	_cleanup_(freep) char *text = NULL;
	char facts[256];
	uint64_t hash;

	unnamed.profile[0] = '\0';
	request = request_to_json(&unnamed);
	text = json_dumps(request, JSON_COMPACT);
	snprintf(facts, sizeof(facts), "%s %s %u %u %u", options->identity.command_key,
		 tune->lease.fingerprint, tune->lease.cores, tune->lease.siblings,
		 tune->lease.nodes.count);
	hash = hash_version(hash_text(hash_text(0, facts), text ?: ""), options->identity.program);
	for (char **word = options->arguments->words + 1; *word; word++)
		if (is_script(*word))
			hash = hash_version(hash, *word);
	ARRAY_FOREACH(name, names, ELEMENTSOF(names))
		hash = hash_text(hash, arguments_get(options->arguments, *name) ?: "\n");
	ARRAY_FOREACH(limit, options->limits, options->limit_count)
		hash = hash_text(hash, limit->text);
	ARRAY_FOREACH(axis, tune->space.axes, AXES_MAX) {
		hash = hash_text(hash, axis->variable ?: "");
		ARRAY_FOREACH(value, axis->values, axis->count)
			hash = hash_text(hash, *value ?: "\n");
	}
	return hash;
}

static int prepare(const Arguments *arguments, Tune *tune, Error *error)
{
	int r = tune_options_read(arguments, &tune->options, &tune->space, error);

	if (r < 0)
		return r;
	r = tune_lease_take(&arguments->request, !arguments_get(arguments, "no-probe"),
			    &tune->lease, error);
	if (r < 0)
		return r;
	tune->search.space = space_complete(&tune->space, &arguments->request, &tune->lease);
	r = seed_search(tune, error);
	if (r < 0)
		return r;
	journal_open(&tune->journal, journal_key(tune), arguments_get(arguments, "fresh"));
	if (tune->journal.count > 0)
		note("resuming after %u trial%s; --fresh starts anew", tune->journal.count,
		     plural(tune->journal.count));
	return 0;
}

/* The program's name, and enough of a hash to tell its commands apart. */
static void name_profile(const Tune *tune, char name[static PROFILE_NAME_MAX])
{
	const Arguments *arguments = tune->options.arguments;

	if (arguments->request.profile[0]) {
		strcpy(name, arguments->request.profile);
		return;
	}
	snprintf(name, PROFILE_NAME_MAX, "%.32s-%06x%s", basename(arguments->words[0]),
		 (unsigned)(hash_text(0, tune->options.identity.command_key) >> 40),
		 tune->options.together ? "-throughput" : "");
	for (char *c = name; *c; c++)
		if (!isalnum((unsigned char)*c) && (c == name || !strchr("-.", *c)))
			*c = '_';
}

/*
 * Makes the plain command's profile usable for leases: divides the cores among the instances, and
 * sets local memory.
 */
static void fit_plain(json_t *profile)
{
	json_int_t cores =
		MAX(json_get_integer(profile, "cores") / json_get_integer(profile, "instances"), 1);

	json_object_update_new(profile, json_pack("{sI sI ss}", "cores", cores, "threads", cores,
						  "mem_policy", "local"));
}

static int save_profile(Tune *tune, Error *error)
{
	const TuneOptions *options = &tune->options;
	json_t *profile = space_describe(&tune->space, &tune->search.winner->setting);
	char name[PROFILE_NAME_MAX], command[COMMAND_TEXT_MAX];
	_cleanup_(json_decrefp) json_t *reply = NULL;
	int r;

	name_profile(tune, name);
	snprintf(command, sizeof(command), "%s", options->command_line);
	json_object_update_new(
		profile,
		json_pack("{so so so ss ss ss sb sI}", "name", json_text(name), "command",
			  json_text(command), "directory", json_text(options->identity.directory),
			  "command_key", options->identity.command_key, "program_key",
			  options->identity.program_key, "goal",
			  goal_names[options->together ? GOAL_THROUGHPUT : GOAL_LATENCY], "expand",
			  options->expand, "measured_at", (json_int_t)clock_usec(CLOCK_REALTIME)));
	if (json_get_boolean(profile, "plain"))
		fit_plain(profile);
	if (tune->search.verdict != VERDICT_UNCONFIRMED)
		json_object_set_new(profile, "speedup", json_real(tune->search.speedup));
	r = call_once("SaveProfile", json_pack("{so}", "profile", profile), &reply, error);
	if (r < 0) {
		if (tune->journal.stream)
			error_hint(error,
				   "the trials are kept, so the same command will only store it");
		return r == -EINVAL ? -EIO : r;
	}
	strcpy(tune->profile, name);
	return 0;
}

static bool write_file(const Tune *tune, const char *option, int (*write)(const Tune *, FILE *))
{
	const char *path = arguments_get(tune->options.arguments, option);
	FILE *stream = path ? fopen(path, "we") : NULL;
	bool whole = stream && write(tune, stream) >= 0 && !ferror(stream);

	if (!path || (stream && fclose(stream) == 0 && whole))
		return true;
	note("cannot write %s: %m", path);
	return false;
}

/* Shows all that has been measured, however the tune ended. */
static bool report(const Tune *tune)
{
	bool written = write_file(tune, "csv", tune_write_csv);

	written &= write_file(tune, "plot", tune_write_plot);
	if (arguments_get(tune->options.arguments, "json")) {
		_cleanup_(json_decrefp) json_t *object = tune_to_json(tune);

		print_json(object);
	} else {
		tune_print(tune);
	}
	return written;
}

/* The tune dies of the signal itself, so that a shell loop around it stops too. */
static int end_interrupted(const Tune *tune)
{
	note("interrupted after %zu trial%s%s", tune->trial_count, plural(tune->trial_count),
	     tune->journal.stream ? "; the same command resumes" : "");
	fflush(stdout);
	(void)sigprocmask(SIG_SETMASK, &tune->old_mask, NULL);
	(void)raise(tune->signal);
	return 128 + tune->signal;
}

/* A search that was cut off has not decided anything. */
static void withdraw_verdict(TuneSearch *search)
{
	search->winner = NULL;
	search->verdict = VERDICT_UNCONFIRMED;
}

static int run(const Arguments *arguments, Error *error)
{
	_cleanup_(tune_clear) Tune tune = { .started = now_usec() };
	bool written;
	int r;

	r = prepare(arguments, &tune, error);
	if (r < 0)
		return r;
	r = tune_measure(&tune, error);
	if (r >= 0)
		r = save_profile(&tune, error);
	else if (r != -ENODATA)
		withdraw_verdict(&tune.search);
	written = report(&tune);
	if (r == -EINTR)
		return end_interrupted(&tune);
	tune_note_clashing_instances(&tune);
	if (r == -ENODATA || (r >= 0 && written))
		journal_finish(&tune.journal);
	if (r == -ENODATA)
		return tune_explain_no_winner(&tune, error);
	return r < 0 ? r : written ? EXIT_SUCCESS : EXIT_FAILURE;
}

const Command command_tune = {
	.name = "tune",
	.operands = "[--] COMMAND...",
	.summary = "try settings on a command, and keep the best as its profile",
	.options =
		(const Option[]){
			{ "metric", "REGEX",
			  "measure the number in the first group, not the time" },
			{ "maximize", NULL, "a higher metric is better" },
			{ "limit", "REGEX<=VALUE", "bound another number that it prints; or >=" },
			{ "ready", "REGEX", "what the command prints when its start-up is over" },
			{ "load", "COMMAND",
			  "a shell command that measures the server once it is ready" },
			{ "try", "VAR=a,b", "search the values of a variable too" },
			{ "runtime-options", NULL,
			  "search OpenMP's settings and the allocators too" },
			{ OPTION_ALLOCATOR },
			{ OPTION_OPENMP },
			{ OPTION_EXPAND },
			{ "time-limit", "TIME", "for the whole tune (1h)" },
			{ "max-trials", "N", "run the command this often at most" },
			{ "trial-timeout", "TIME", "fail a trial that takes longer" },
			{ "fresh", NULL, "do not resume an interrupted tune" },
			{ "no-probe", NULL, "never measure matmuls first" },
			{ "csv", "FILE", "write the trials" },
			{ "plot", "FILE", "draw each setting's speed, as SVG" },
			{ OPTION_JSON },
			{},
		},
	.words_min = 1,
	.takes_request = true,
	.takes_command = true,
	.run = run,
};
