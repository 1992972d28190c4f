/* Runs the trials that the search asks for, within --time-limit and --max-trials. */
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "client/commands/tune/rivals.h"
#include "client/commands/tune/tune.h"
#include "client/output/output.h"
#include "lib/clock.h"
#include "lib/text.h"

/*
 * Without --trial-timeout, the timeout is a multiple of the slowest successful trial. Until one has
 * succeeded it is half the time limit, since the command may have to download a model.
 */
#define TIMEOUT_LEAST (60 * USEC_PER_SEC)
#define TIMEOUT_FACTOR 10
/* The pause before a disturbed trial is repeated. It doubles with each further one in a row. */
#define PAUSE_FIRST (25 * USEC_PER_MSEC)
#define PAUSE_MAX (2 * USEC_PER_SEC)
/* Starting and ending a process can take this many seconds longer on any host. */
#define WALL_TIME_JITTER 0.1

static uint64_t time_left(const Tune *tune)
{
	uint64_t used = now_usec() - tune->started;

	return tune->options.time_limit - MIN(used, tune->options.time_limit);
}

/* The durations of the trials that worked, in microseconds. */
static Statistics durations(const Tune *tune)
{
	Statistics statistics = {};

	ARRAY_FOREACH(trial, tune->trials, tune->trial_count)
		if (trial->speed > 0)
			statistics_add(&statistics, trial->seconds * USEC_PER_SEC);
	return statistics;
}

static unsigned trials_left(void *userdata)
{
	const Tune *tune = userdata;
	unsigned left = tune->options.max_trials - tune->search.trials;
	double fitting = (double)time_left(tune) / MAX(1.1 * durations(tune).mean, 1);

	return (unsigned)MIN(fitting + (double)json_array_size(tune->journal.earlier), left);
}

static unsigned cost(const TuneSetting *setting, void *userdata)
{
	const Tune *tune = userdata;
	RunConfig config = space_config(&tune->space, setting);

	return config.cores * (config.plain ? 1 : config.instances);
}

static uint64_t trial_timeout(const Tune *tune)
{
	Statistics took = durations(tune);

	if (tune->options.trial_timeout)
		return tune->options.trial_timeout;
	if (took.count == 0)
		return tune->options.time_limit / 2;
	return MAX((uint64_t)(TIMEOUT_FACTOR * took.highest),
		   MIN(TIMEOUT_LEAST, tune->options.time_limit / 4));
}

static void show_progress(Tune *tune, const json_t *profile)
{
	unsigned done = tune->search.trials;
	unsigned planned = MAX(tune->search.planned, done);
	unsigned left = MAX(MIN(planned - done, trials_left(tune)), 1U);
	uint64_t seconds = (uint64_t)(durations(tune).mean * left / USEC_PER_SEC) + 1;
	char estimate[64] = "";

	if (durations(tune).count > 0)
		text_append(estimate, sizeof(estimate), ", up to %s left",
			    DURATION_TEXT(seconds * USEC_PER_SEC));
	progress_show((double)done / (done + left), "trial %u%s: %s", done + 1, estimate,
		      PROFILE_TEXT(profile));
}

/* Copies of the whole lease, which differ only in what {instance} stands for. */
static json_t *plain_placements(const Tune *tune, const RunConfig *config)
{
	json_t *placements = json_array();

	for (unsigned i = 0; i < config->instances; i++) {
		json_t *placement = json_deep_copy(tune->lease.placement);
		json_t *env = json_get(placement, "env");

		json_object_set_new(env, "NUMAPIN_INSTANCE", json_sprintf("%u", i));
		json_object_set_new(env, "NUMAPIN_THREADS", json_sprintf("%u", config->threads));
		json_object_set_new(env, "NUMAPIN_DTYPE", json_string(dtype_names[config->dtype]));
		json_array_append_new(placements, placement);
	}
	return placements;
}

static int place(const Tune *tune, const TuneTrial *trial, json_t **ret_placements, IdSet *ret_cpus,
		 Error *error)
{
	_cleanup_(json_decrefp) json_t *reply = NULL;
	RunConfig config = space_config(&tune->space, &trial->setting);
	Request request = space_request(&tune->space, &config);
	int r = config.plain ? 0
			     : tune_lease_plan(&tune->lease, &request, config.nodes, &reply, error);
	json_t *placements, *placement;
	IdSet cpus = {};
	size_t index;

	if (r < 0)
		return r;
	placements = config.plain ? plain_placements(tune, &config)
				  : json_incref(json_get(reply, "placements"));
	json_array_foreach(placements, index, placement) {
		IdSet own = json_get_id_set(placement, "cpus");

		id_set_unite(&cpus, &own);
		json_object_set(json_get(placement, "env"), "NUMAPIN_LEASE",
				json_get(tune->lease.placement, "lease"));
	}
	*ret_cpus = cpus;
	*ret_placements = placements;
	return 0;
}

static int await(Tune *tune, pid_t supervisor)
{
	int status = 0;

	while (waitpid(supervisor, &status, WNOHANG) == 0) {
		int number = sigwaitinfo(&tune->awaited, NULL);

		if (number > 0 && number != SIGCHLD) {
			tune->signal = number;
			(void)kill(supervisor, SIGTERM);
		}
	}
	return status;
}

/*
 * Runs the trial under a supervisor process. That has its own session, so the terminal's signals
 * miss it. It cleans up even if this process is killed.
 */
static int supervise(Tune *tune, const TrialSpec *spec, TuneTrial *trial)
{
	TuneTrial *shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE,
				 MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pid_t parent = getpid(), supervisor;
	int r = 0;

	if (shared == MAP_FAILED)
		return -ENOMEM;
	*shared = *trial;
	progress_end();
	supervisor = fork();
	if (supervisor == 0) {
		if (setsid() < 0 || prctl(PR_SET_PDEATHSIG, SIGTERM) < 0 || getppid() != parent)
			_exit(EXIT_FAILURE);
		trial_supervise(spec, shared);
		_exit(EXIT_SUCCESS);
	}
	if (supervisor < 0)
		r = error_set(&tune->failure, -errno, "cannot start a trial: %m");
	show_progress(tune, spec->profile);
	if (r == 0 && await(tune, supervisor) != 0)
		r = error_set(&tune->failure, -EIO,
			      "the process that watches the trial was killed");
	*trial = *shared;
	munmap(shared, sizeof(*shared));
	return r;
}

static int run_trial(Tune *tune, TuneTrial *trial)
{
	_cleanup_(json_decrefp) json_t *profile = space_describe(&tune->space, &trial->setting),
				       *placements = NULL;
	uint64_t timeout = MIN(trial_timeout(tune), time_left(tune));
	bool last = timeout < trial_timeout(tune);
	IdSet cpus = {};
	int r = place(tune, trial, &placements, &cpus, &tune->failure);

	if (r == -ERANGE) {
		text_append(trial->failure, sizeof(trial->failure), "%s", tune->failure.message);
		return 0;
	}
	if (r < 0)
		return r;
	text_append(trial->cpus, sizeof(trial->cpus), "%s", ID_SET_TEXT(&cpus));
	journal_name_log(&tune->journal, trial);
	r = supervise(tune,
		      &(TrialSpec){ &tune->options, placements, &cpus, profile, timeout,
				    &tune->old_mask },
		      trial);
	if (load_is_own(&tune->own_load_streak, trial->lost_cpus > 0, trial->load_ended))
		trial->lost_cpus = 0;
	if (r < 0 || trial->speed > 0)
		return r;
	if (tune->signal)
		return -EINTR;
	/* A trial that the tune's time limit cut short is no failure of its setting. */
	if (trial->timed_out && last)
		return -ETIME;
	if (trial->lost_cpus > 0)
		return 0;
	note("trial %zu (%s) failed: %s%s%s", tune->trial_count + 1, PROFILE_TEXT(profile),
	     trial->failure, trial->log[0] ? "; its output is in " : "", trial->log);
	return 0;
}

/* Says why the last trial does not count, and gives whatever disturbed it time to end. */
static void wait_for_calm(Tune *tune)
{
	const TuneTrial *last = &tune->trials[tune->trial_count - 1];
	uint64_t pause = MIN(PAUSE_FIRST << (search_spell(&tune->search) - 1), PAUSE_MAX);
	sigset_t interrupts = tune->awaited;
	int number;

	if (last->lost_cpus > 0)
		note("trial %zu (%s) was disturbed: other programs took %.1f of its CPUs (%s)",
		     tune->trial_count, SETTING_TEXT(tune, &last->setting), last->lost_cpus,
		     last->cpus);
	else
		note("trial %zu (%s) looks disturbed: it was far from its other runs",
		     tune->trial_count, SETTING_TEXT(tune, &last->setting));
	pause = MIN(pause, time_left(tune));
	sigdelset(&interrupts, SIGCHLD);
	number = sigtimedwait(&interrupts, NULL,
			      &(struct timespec){ (time_t)(pause / USEC_PER_SEC),
						  (long)(pause % USEC_PER_SEC * 1000) });
	if (number > 0)
		tune->signal = number;
}

static int measure_anew(Tune *tune, TuneTrial *trial)
{
	int r;

	if (!tune->signal && search_spell(&tune->search) > 0)
		wait_for_calm(tune);
	r = tune->signal ? -EINTR : time_left(tune) ? run_trial(tune, trial) : -ETIME;
	/* Do not journal a crowded trial: the load may be gone when the tune resumes. */
	if (r >= 0 && trial->lost_cpus == 0)
		journal_add(&tune->journal, trial, tune->options.limit_count);
	return r;
}

static int measure(const TuneSetting *setting, bool confirming, TrialOutcome *ret_outcome,
		   void *userdata)
{
	TuneTrial trial = { .setting = *setting, .confirming = confirming };
	Tune *tune = userdata;
	int r;

	if (!ARRAY_GROW(tune->trials, tune->trial_count))
		return -ENOMEM;
	r = journal_recall(&tune->journal, &trial) ? 0 : measure_anew(tune, &trial);
	if (r < 0)
		return r;
	tune->trials[tune->trial_count++] = trial;
	*ret_outcome = (TrialOutcome){ .speed = trial.speed, .crowded = trial.lost_cpus > 0 };
	for (size_t i = 0; trial.speed > 0 && i < tune->options.limit_count; i++)
		ret_outcome->excess += limit_excess(&tune->options.limits[i], trial.limits[i]);
	return 0;
}

static void hold_signals(Tune *tune)
{
	struct sigaction hangup;

	sigemptyset(&tune->awaited);
	sigaddset(&tune->awaited, SIGCHLD);
	sigaddset(&tune->awaited, SIGINT);
	sigaddset(&tune->awaited, SIGTERM);
	if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
		sigaddset(&tune->awaited, SIGHUP);
	(void)signal(SIGCHLD, SIG_DFL);
	(void)sigprocmask(SIG_BLOCK, &tune->awaited, &tune->old_mask);
}

int tune_measure(Tune *tune, Error *error)
{
	int r;

	hold_signals(tune);
	tune->search.driver = (SearchDriver){ measure, trials_left, cost, tune };
	tune->search.jitter = tune->options.metric ? 0 : WALL_TIME_JITTER;
	r = search_run(&tune->search);
	/* Each trial has its run, unless memory ran out between the two. */
	tune->trial_count = tune->search.trials;
	progress_end();
	if (r == -ETIME)
		r = tune->search.winner ? 0 : -ENODATA;
	if (r < 0)
		*error = tune->failure;
	return r;
}
