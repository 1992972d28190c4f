/*
 * Decides which runs of a search were disturbed. A disturbed run is left out of the statistics.
 *
 * Terms:
 * - A run is crowded if the kernel's counters show that other programs took its CPUs.
 * - A swing is a run that is much slower than the fastest run of the same setting: by more than the
 *   factor SWING, or SWING_NOISY on a noisy host.
 * - A spell is a series of consecutive disturbed runs, of any settings.
 * - An outlier is a single fast run of a setting whose other runs are all much slower.
 * - A setting is unsteady if its speed is taken to vary by itself, even on a quiet host.
 *
 * Rules:
 * - A crowded run is disturbed. So is a swing, unless its setting is unsteady.
 * - Load can only slow a run, so the fastest run of a setting is normally trusted. An outlier is
 *   the exception: it is marked as disturbed, and the next fastest run is trusted instead.
 * - The plain command becomes unsteady after more than PLAIN_SWINGS_MAX swings, if it has also had
 *   an undisturbed run since the first of them.
 * - The search stops when a spell reaches SPELL_MAX runs. It also stops after DISTURBED_MAX
 *   disturbed runs in all, if spells are frequent.
 * - The search's first run may meet cold caches, so its swing is no evidence of a busy host.
 */
#include "client/commands/tune/runs.h"

/* The first three are ratios between the speeds of two runs of one setting. */
#define SWING 1.6
#define SWING_NOISY 2.0
#define STEADY 1.1         /* runs within this ratio agree */
#define OUTLIER_MIN_RUNS 4 /* slow runs needed to call the fast one an outlier */
#define SPELL_MAX 10       /* disturbed runs in a row that end the search */
#define PLAIN_SWINGS_MAX 2 /* with more swings, the plain command is unsteady */
#define FREQUENT_SPELLS_MIN 3
#define DISTURBED_MAX 20 /* disturbed runs that end the search, if spells are frequent */
#define DOUBTED_RUNS_MAX 3

unsigned runs_left(const TuneSearch *search)
{
	return search->stopped ? 0 : search->driver.trials_left(search->driver.userdata);
}

bool runs_differ(const TuneSearch *search, double slow, double fast, double factor)
{
	return fast - slow > log(factor) && exp(-slow) - exp(-fast) >= search->jitter;
}

static bool has_speed(const SearchRun *run)
{
	return run->outcome.speed > 0 && !run->outcome.crowded;
}

/*
 * Compares all pairs of runs of the same setting, to tell noise from disturbance. On a noisy host
 * many pairs differ moderately (between STEADY and SWING), and few by more. The threshold for a
 * swing is then raised. Disturbance looks different: pairs either agree or lie far apart.
 */
static double swing_factor(const TuneSearch *search)
{
	unsigned steady = 0, loose = 0, wide = 0;

	ARRAY_FOREACH(run, search->runs, search->trials)
		for (const SearchRun *other = search->runs; other < run; other++) {
			double apart;

			if (other->candidate != run->candidate || run->candidate->unsteady ||
			    !has_speed(run) || !has_speed(other))
				continue;
			apart = fabs(log(run->outcome.speed / other->outcome.speed));
			steady += apart <= log(STEADY);
			loose += apart > log(STEADY) && apart <= log(SWING);
			wide += apart > log(SWING);
		}
	if (loose < 2 || 3 * loose <= 2 * steady || 3 * wide > steady + loose)
		return SWING;
	return SWING_NOISY;
}

static const SearchRun *fastest_run(const TuneSearch *search, const Candidate *candidate,
				    const SearchRun *except)
{
	const SearchRun *best = NULL;

	ARRAY_FOREACH(run, search->runs, search->trials)
		if (run->candidate == candidate && run != except && has_speed(run) &&
		    (!best || run->outcome.speed > best->outcome.speed))
			best = run;
	return best;
}

static void mark_swings(TuneSearch *search, const Candidate *candidate, const SearchRun *outlier,
			double factor)
{
	const SearchRun *best = fastest_run(search, candidate, outlier);

	ARRAY_FOREACH(run, search->runs, search->trials)
		if (run->candidate == candidate && has_speed(run))
			run->disturbed =
				run == outlier || (!candidate->unsteady &&
						   runs_differ(search, log(run->outcome.speed),
							       log(best->outcome.speed), factor));
}

/* The only setting that has a swing; NULL for none or several. Ignores the search's first run. */
static const Candidate *only_noisy_setting(const TuneSearch *search)
{
	const Candidate *found = NULL;

	ARRAY_FOREACH(run, search->runs, search->trials) {
		if (!run->disturbed || !has_speed(run) || run == search->runs)
			continue;
		if (found && found != run->candidate)
			return NULL;
		found = run->candidate;
	}
	return found;
}

/*
 * Returns the outlier, or NULL. Only one setting may have swings. That setting must have exactly
 * one fast run, and at least OUTLIER_MIN_RUNS slow ones. A slow run must precede the fast one;
 * otherwise the host may simply have become busy.
 */
static const SearchRun *find_outlier(const TuneSearch *search)
{
	const Candidate *candidate = only_noisy_setting(search);
	const SearchRun *outlier = NULL;
	unsigned witnesses = 0;

	ARRAY_FOREACH(run, search->runs, search->trials) {
		if (run->candidate != candidate || !has_speed(run))
			continue;
		if (run->disturbed)
			witnesses++;
		else if (outlier || witnesses == 0)
			return NULL;
		else
			outlier = run;
	}
	return witnesses >= OUTLIER_MIN_RUNS ? outlier : NULL;
}

static void add_up(TuneSearch *search, Candidate *candidate)
{
	*candidate = (Candidate){ candidate->setting, candidate->cost, candidate->unsteady };
	ARRAY_FOREACH(run, search->runs, search->trials) {
		if (run->candidate != candidate)
			continue;
		if (run->disturbed) {
			candidate->disturbed++;
		} else if (run->outcome.speed > 0) {
			statistics_add(&candidate->speed, log(run->outcome.speed));
			candidate->excess = MAX(candidate->excess, run->outcome.excess);
		} else {
			candidate->failures++;
		}
	}
}

/* Judges all runs again: a new fastest run can turn earlier runs into swings. */
static void judge_runs(TuneSearch *search)
{
	double factor = swing_factor(search);
	const SearchRun *outlier;

	ARRAY_FOREACH(candidate, search->candidates, search->count)
		mark_swings(search, candidate, NULL, factor);
	outlier = find_outlier(search);
	if (outlier)
		mark_swings(search, outlier->candidate, outlier, factor);
	ARRAY_FOREACH(candidate, search->candidates, search->count)
		add_up(search, candidate);
}

void runs_set_unsteady(TuneSearch *search, Candidate *candidate, bool unsteady)
{
	candidate->unsteady = unsteady;
	judge_runs(search);
}

/* Whether the candidate swings often, and has recovered in between. */
static bool is_erratic(const TuneSearch *search, const Candidate *candidate)
{
	unsigned swings = 0;
	bool recovered = false;

	ARRAY_FOREACH(run, search->runs, search->trials) {
		if (run->candidate != candidate || run->outcome.crowded || run == search->runs)
			continue;
		recovered |= swings > 0 && !run->disturbed;
		swings += run->disturbed;
	}
	return recovered && swings > PLAIN_SWINGS_MAX;
}

/*
 * The search can wait for one long spell to end. Many short spells are worse: they probably also
 * slow some runs by too little to be detected.
 */
static bool spells_are_frequent(const TuneSearch *search)
{
	unsigned spells = 0, calm = 0;
	bool in_spell = false;

	ARRAY_FOREACH(run, search->runs, search->trials) {
		if (!run->candidate->setting.size && (!run->disturbed || run == search->runs))
			continue;
		spells += run->disturbed && !in_spell;
		/* Only repeated settings count as calm: a single run cannot show a swing. */
		calm += !run->disturbed && candidate_runs(run->candidate) > 1;
		in_spell = run->disturbed;
	}
	/* With a spell elsewhere, blame the host for the plain command's swings too. */
	if (spells > 0 && search->candidates->unsteady)
		spells += PLAIN_SWINGS_MAX;
	return spells >= FREQUENT_SPELLS_MIN && 4 * spells > calm;
}

static int run_once(TuneSearch *search, Candidate *candidate, bool fresh)
{
	SearchRun run = { candidate, fresh };
	int r = search->driver.measure(&candidate->setting, fresh, &run.outcome,
				       search->driver.userdata);

	run.disturbed = run.outcome.crowded;
	if (r >= 0)
		r = ARRAY_APPEND(search->runs, search->trials, run);
	if (r < 0)
		return r;
	judge_runs(search);
	/* A command that oversubscribes its cores swings on a quiet host too. */
	if (!candidate->setting.size && is_erratic(search, candidate))
		runs_set_unsteady(search, candidate, true);
	if (search_disturbed(search) >= DISTURBED_MAX && spells_are_frequent(search))
		return -EAGAIN;
	return search_spell(search) < SPELL_MAX ? 0 : -EAGAIN;
}

void runs_measure(TuneSearch *search, Candidate *candidate, bool fresh)
{
	while (!search->stopped) {
		search->stopped = run_once(search, candidate, fresh);
		if (runs_left(search) == 0 || search_spell(search) == 0)
			return;
		/*
		 * Do not rerun the plain command at once after a swing: host noise would look like
		 * its own variance.
		 */
		if (!candidate->setting.size && !search->runs[search->trials - 1].outcome.crowded)
			return;
		search->planned++;
	}
}

void runs_measure_after_spell(TuneSearch *search, Candidate *candidate)
{
	if (search->stopped == -EAGAIN)
		search->stopped = 0;
	if (runs_left(search) > 0)
		search->stopped = run_once(search, candidate, false);
}

unsigned search_spell(const TuneSearch *search)
{
	unsigned length = 0;

	while (length < search->trials && search->runs[search->trials - 1 - length].disturbed)
		length++;
	return length;
}

unsigned search_disturbed(const TuneSearch *search)
{
	unsigned count = 0;

	ARRAY_FOREACH(candidate, search->candidates, search->count)
		count += candidate->disturbed;
	return count;
}

Statistics runs_statistics(const TuneSearch *search, const Candidate *candidate, bool fresh,
			   unsigned from)
{
	Statistics statistics = {};

	for (unsigned i = from; i < search->trials; i++) {
		const SearchRun *run = &search->runs[i];

		if (run->candidate == candidate && run->fresh == fresh && !run->disturbed &&
		    run->outcome.speed > 0)
			statistics_add(&statistics, log(run->outcome.speed));
	}
	return statistics;
}

static bool has_calm_run(const TuneSearch *search, const Candidate *candidate)
{
	ARRAY_FOREACH(run, search->runs, search->trials)
		if (run->candidate == candidate && !run->disturbed &&
		    (run == search->runs || !run[-1].disturbed) &&
		    (run + 1 == search->runs + search->trials || !run[1].disturbed))
			return true;
	return false;
}

Candidate *runs_find_doubted(const TuneSearch *search)
{
	ARRAY_FOREACH(candidate, search->candidates, search->count)
		if (candidate->setting.size && candidate_is_measured(candidate) &&
		    candidate->speed.count < DOUBTED_RUNS_MAX && !has_calm_run(search, candidate))
			return candidate;
	return NULL;
}

double runs_noise(const TuneSearch *search)
{
	double squares = 0, freedom = 0;

	ARRAY_FOREACH(candidate, search->candidates, search->count)
		for (int fresh = 0; fresh < 2 && !candidate->unsteady; fresh++) {
			Statistics speed = runs_statistics(search, candidate, fresh, 0);

			squares += speed.squares;
			freedom += speed.count - (speed.count > 0);
		}
	return sqrt(squares / MAX(freedom, 1));
}

bool runs_were_disturbed(const TuneSearch *search)
{
	return search->candidates->unsteady ||
	       (search->trials > 0 && search_disturbed(search) > search->runs->disturbed);
}

/*
 * For a search that has run out of time or trials: whether too many runs were disturbed to trust
 * the result. Swings of the plain command alone never make it so.
 */
static bool too_disturbed_at_end(const TuneSearch *search)
{
	unsigned disturbed = search_disturbed(search), spells = 0;
	bool plain_alone = true;

	ARRAY_FOREACH(run, search->runs, search->trials) {
		spells += run->disturbed && run != search->runs && !run[-1].disturbed;
		plain_alone &=
			!run->outcome.crowded && !(run->disturbed && run->candidate->setting.size);
	}
	return !plain_alone &&
	       (search_spell(search) > 2 ||
		(disturbed > 1 && (spells > 1 ? 6 : 4) * disturbed >= search->trials));
}

bool runs_stay_disturbed(const TuneSearch *search)
{
	if (search_disturbed(search) == search->trials)
		return search->trials > 0;
	return (runs_left(search) < 2 && too_disturbed_at_end(search)) ||
	       spells_are_frequent(search);
}
