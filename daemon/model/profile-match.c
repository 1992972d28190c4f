/* Chooses the profile for a launch, and explains a near miss. */
#include "daemon/model/profile.h"

/* From the furthest to the closest. */
typedef enum Fit {
	FIT_NONE,
	FIT_OTHER_ARGUMENTS,
	FIT_OTHER_FOLDER,
	FIT_IMPORTED,
	FIT_OTHER_HOST,
	FIT_OTHER_GOAL,
	FIT_NAMED_OTHER_HOST,
	FIT_UNLIKELY_GOAL,
	FIT_EXACT,
} Fit;

static const char *const misfits[] = {
	[FIT_OTHER_ARGUMENTS] = "is for this program with other arguments",
	[FIT_OTHER_FOLDER] = "is for this command in another folder",
	[FIT_IMPORTED] = "was imported",
	[FIT_OTHER_HOST] = "was tuned on another kind of host",
	[FIT_OTHER_GOAL] = "was tuned for another goal",
};

/* The fit as far as it can be judged without parsing the profile's JSON. */
static Fit rough_fit(const Profile *profile, const ProfileQuery *query)
{
	bool same_host = streq(profile->fingerprint, query->fingerprint);

	if (profile->uid != query->uid)
		return FIT_NONE;
	if (query->request->profile[0] && !streq(profile->name, query->request->profile))
		return FIT_NONE;
	if (query->request->profile[0])
		return same_host ? FIT_EXACT : FIT_NAMED_OTHER_HOST;
	if (!query->command_key[0])
		return FIT_NONE;
	if (streq(profile->command_key, query->command_key))
		return same_host ? FIT_EXACT : FIT_OTHER_HOST;
	if (!same_host)
		return FIT_NONE;
	if (strncmp(profile->command_key, query->command_key, HASH_TEXT_LENGTH) == 0)
		return FIT_OTHER_FOLDER;
	return streq(profile->program_key, query->program_key) ? FIT_OTHER_ARGUMENTS : FIT_NONE;
}

static Fit refine_fit(Fit fit, const json_t *object, const Request *request)
{
	Goal implied = request->instances > 1 || request->layout ? GOAL_THROUGHPUT : GOAL_LATENCY;

	if (fit != FIT_EXACT || request->profile[0])
		return fit;
	if (json_get_boolean(object, "imported"))
		return FIT_IMPORTED;
	if (!streq(json_get_string(object, "goal"), goal_names[request->goal ?: implied]))
		return request->goal ? FIT_OTHER_GOAL : FIT_UNLIKELY_GOAL;
	return fit;
}

int profiles_match(const Profiles *profiles, const ProfileQuery *query, ProfileMatch *match,
		   Error *error)
{
	_cleanup_(json_decrefp) json_t *best = NULL;
	const char *name = query->request->profile;
	Fit best_fit = FIT_NONE;

	*match = (ProfileMatch){};
	ARRAY_FOREACH(profile, profiles->items, profiles->count) {
		_cleanup_(json_decrefp) json_t *object = NULL;
		Fit fit = rough_fit(profile, query);
		ProfileShape shape;

		if (fit == FIT_NONE || fit < best_fit || !(object = profile_parse(profile, &shape)))
			continue;
		fit = refine_fit(fit, object, query->request);
		if (fit < best_fit ||
		    (fit == best_fit && shape.measured_at < match->shape.measured_at))
			continue;
		json_decref(best);
		best = TAKE_PTR(object);
		best_fit = fit;
		match->shape = shape;
	}

	if (best_fit == FIT_NONE && name[0])
		return error_set(error, -ENOENT,
				 "you have no profile \"%s\"; numapin profiles lists yours", name);
	match->shape.named = name[0];
	name = match->shape.name;
	if (best_fit == FIT_NAMED_OTHER_HOST)
		snprintf(match->note, sizeof(match->note),
			 "profile %s %s, and may not suit this one", name, misfits[FIT_OTHER_HOST]);
	if (best_fit >= FIT_NAMED_OTHER_HOST)
		match->profile = TAKE_PTR(best);
	else if (best_fit != FIT_NONE)
		snprintf(match->note, sizeof(match->note),
			 "profile %s %s, so it is not used; --profile %s applies it", name,
			 misfits[best_fit], name);
	return 0;
}
