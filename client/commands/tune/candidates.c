#include "client/commands/tune/candidates.h"

Candidate *search_find(const TuneSearch *search, const TuneSetting *setting)
{
	ARRAY_FOREACH(candidate, search->candidates, search->count)
		if (memcmp(&candidate->setting, setting, sizeof(*setting)) == 0)
			return candidate;
	return NULL;
}

const Candidate *search_closest(const TuneSearch *search)
{
	const Candidate *best = NULL;

	ARRAY_FOREACH(candidate, search->candidates, search->count)
		if (candidate_is_measured(candidate) &&
		    (!best || !best->setting.size || candidate->excess < best->excess))
			best = candidate;
	return best;
}
