#include "daemon/probe/trials.h"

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
	return ARRAY_APPEND(trials->items, trials->count,
			    (Trial){ probe_case, *record, ATTEMPTS_MAX });
}

int trials_skip(Trials *trials, const ProbeCase *probe_case)
{
	Trial *trial = find_or_add(trials, probe_case);

	if (!trial)
		return -ENOMEM;
	trial->attempts = ATTEMPTS_MAX;
	return 0;
}

void trials_clear(Trials *trials)
{
	free(trials->items);
	*trials = (Trials){};
}
