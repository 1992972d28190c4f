/* The winner of numapin tune for one command: a shape, never CPU numbers. */
#pragma once

#include <sys/types.h>

#include "daemon/topology/topology.h"
#include "lib/profile.h"
#include "lib/request.h"

/* What the planner needs of a profile. */
typedef struct ProfileShape {
	char name[PROFILE_NAME_MAX];
	bool named; /* by --profile, so that its precision applies */
	unsigned cores, threads, instances;
	unsigned workers, spare;
	unsigned nodes; /* spread each instance over this many; 0 or 1 packs it */
	bool smt;
	MemPolicy mem_policy;
	Dtype dtype;
	uint64_t measured_at;
} ProfileShape;

/* One user has one of each name for each fingerprint. */
typedef struct Profile {
	uid_t uid;
	char name[PROFILE_NAME_MAX];
	char fingerprint[FINGERPRINT_TEXT_MAX];
	char command_key[COMMAND_KEY_MAX];
	char program_key[COMMAND_KEY_MAX];
	char *body; /* type Profile of the interface, as text: a launch parses at most a few */
} Profile;

/* Zeroed, it is empty. */
typedef struct Profiles {
	Profile *items;
	size_t count;
} Profiles;

Profile *profiles_find(const Profiles *profiles, const Profile *like);

/* Adds a copy, in place of one of the same user, name and fingerprint. */
int profiles_put(Profiles *profiles, const Profile *profile);
int profiles_put_all(Profiles *profiles, const Profiles *more);

/* Removes the user's of that name, or all theirs when it is empty. Returns how many. */
size_t profiles_remove(Profiles *profiles, uid_t uid, const char *name);
void profiles_clear(Profiles *profiles);

/* Checks untrusted input, and puts it into `profiles` without the fields that it does not know. */
int profiles_put_json(Profiles *profiles, const json_t *object, uid_t uid, bool imported,
		      Error *error);

/* NULL where the body is damaged. `ret_shape` may be NULL. */
json_t *profile_parse(const Profile *profile, ProfileShape *ret_shape);

/* Which profile a launch gets. */
typedef struct ProfileQuery {
	uid_t uid;
	const char *fingerprint;
	const Request *request;
	const char *command_key, *program_key; /* empty where there is no command */
} ProfileQuery;

typedef struct ProfileMatch {
	json_t *profile; /* NULL when none applies */
	ProfileShape shape;
	char note[512]; /* why one that is close does not apply, or a warning about this one */
} ProfileMatch;

/* Returns -ENOENT only for a profile that the request names. */
int profiles_match(const Profiles *profiles, const ProfileQuery *query, ProfileMatch *match,
		   Error *error);

static inline void profile_match_clear(ProfileMatch *match)
{
	json_decref(match->profile);
}
