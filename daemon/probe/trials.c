#include "daemon/probe/trials.h"

#include <limits.h>

#include "daemon/plan/choose.h"

const Trial *trials_find(const Trials *trials, const ProbeCase *probe_case)
{
	ARRAY_FOREACH(trial, trials->items, trials->count)
		if (probe_case_equal(&trial->probe_case, probe_case))
			return trial;
	return NULL;
}

static Trial *find_or_add(Trials *trials, const ProbeCase *probe_case)
{
	Trial *trial = (Trial *)trials_find(trials, probe_case);

	if (trial || !ARRAY_GROW(trials->items, trials->count))
		return trial;
	trial = &trials->items[trials->count++];
	*trial = (Trial){ .probe_case = *probe_case, .record.status = RECORD_FAILED };
	return trial;
}

static void merge_clean(Trial *trial, const Record *record)
{
	double *speeds = trial->speeds, median;
	unsigned count = ++trial->speed_count, i = count - 1;

	for (; i > 0 && speeds[i - 1] > record->gflops; i--)
		speeds[i] = speeds[i - 1];
	speeds[i] = record->gflops;
	median = (speeds[(count - 1) / 2] + speeds[count / 2]) / 2;

	trial->record = *record;
	trial->record.gflops = median;
	trial->record.median_us *= record->gflops / median;
	/* Of two or three values, half their range is what lies between the quartiles. */
	trial->record.spread = MAX(record->spread, (speeds[count - 1] - speeds[0]) / 2 / median);
}

int trials_add(Trials *trials, const ProbeCase *probe_case, const Record *record)
{
	Trial *trial = find_or_add(trials, probe_case);

	if (!trial)
		return -ENOMEM;
	trial->attempts++;
	trial->unsaved = true;
	if (record->status == RECORD_OK && trial->speed_count < ATTEMPTS_MAX)
		merge_clean(trial, record);
	else if (trial->record.status != RECORD_OK && record->gflops >= trial->record.gflops)
		trial->record = *record;
	return 0;
}

int trials_inherit(Trials *trials, const Record *record)
{
	ProbeCase probe_case = probe_case_of_record(record);

	if (trials_find(trials, &probe_case))
		return 0;
	return ARRAY_APPEND(
		trials->items, trials->count,
		(Trial){ probe_case, *record, ATTEMPTS_MAX, .speeds = { record->gflops },
			 .speed_count = record->status == RECORD_OK, .inherited = true });
}

int trials_skip(Trials *trials, const ProbeCase *probe_case)
{
	Trial *trial = find_or_add(trials, probe_case);

	if (!trial)
		return -ENOMEM;
	trial->attempts = UINT_MAX;
	return 0;
}

static bool is_smaller_size(const Trial *smaller, const Trial *trial)
{
	ProbeCase alike = trial->probe_case;

	alike.cores = smaller->probe_case.cores;
	return alike.cores < trial->probe_case.cores && smaller->record.status == RECORD_OK &&
	       probe_case_equal(&smaller->probe_case, &alike);
}

static bool outruns(const Trial *a, double a_speed, const Trial *b, double b_speed,
		    double tolerance)
{
	return choice_is_clearly_faster(&(Choice){ .gflops = a_speed, .spread = a->record.spread },
					&(Choice){ .gflops = b_speed, .spread = b->record.spread },
					tolerance);
}

static bool confirms_dip(const Trial *smaller, const Trial *trial, double tolerance)
{
	/* Both records come from an earlier probe, which has confirmed the dip. */
	if (!smaller->unsaved && !trial->unsaved)
		return true;
	return smaller->speed_count > 1 && trial->speed_count > 1 &&
	       outruns(smaller, smaller->speeds[smaller->speed_count - 2], trial, trial->speeds[1],
		       tolerance);
}

const Trial *trials_unconfirmed_rival(const Trials *trials, const Trial *trial, double tolerance)
{
	const Trial *rival = NULL;

	if (!record_confirms_harm(&trial->record) || trial->probe_case.instances > 1 ||
	    trial->probe_case.checked_node >= 0)
		return NULL;
	ARRAY_FOREACH(smaller, trials->items, trials->count) {
		if (!is_smaller_size(smaller, trial) ||
		    !outruns(smaller, smaller->record.gflops, trial, trial->record.gflops,
			     tolerance))
			continue;
		if (confirms_dip(smaller, trial, tolerance))
			return NULL;
		if (!rival || smaller->record.gflops > rival->record.gflops)
			rival = smaller;
	}
	return rival;
}

void trials_clear(Trials *trials)
{
	free(trials->items);
	*trials = (Trials){};
}
