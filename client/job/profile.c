#include "client/job/profile.h"

#include <inttypes.h>

#include "client/job/name.h"
#include "client/output/output.h"
#include "lib/dtype.h"
#include "lib/text.h"

#define SAY(...) text_append(buffer, PROFILE_TEXT_MAX, __VA_ARGS__)

/* FNV-1a. Keys are stored, so this never changes. They only tell one user's commands apart. */
uint64_t hash_text(uint64_t hash, const char *text)
{
	hash = hash ?: UINT64_C(0xcbf29ce484222325);
	do
		hash = (hash ^ (unsigned char)*text) * UINT64_C(0x100000001b3);
	while (*text++);
	return hash;
}

static int try_program(const char *path, char resolved[static PATH_MAX])
{
	struct stat status;

	if (stat(path, &status) < 0)
		return -ENOENT;
	if (!S_ISREG(status.st_mode) || access(path, X_OK) < 0)
		return -EACCES;
	return realpath(path, resolved) ? 0 : -ENOENT;
}

int command_find_program(const char *name, char resolved[static PATH_MAX])
{
	const char *folders = getenv("PATH") ?: "/bin:/usr/bin";
	int failure = -ENOENT;

	if (strchr(name, '/'))
		return try_program(name, resolved);
	while (name[0]) {
		int length = (int)strcspn(folders, ":"), r = -ENOENT;
		char path[PATH_MAX];

		if (snprintf(path, sizeof(path), "%.*s%s%s", length, folders, length ? "/" : "",
			     name) < PATH_MAX)
			r = try_program(path, resolved);
		if (r == 0)
			return 0;
		failure = r == -EACCES ? r : failure;
		if (!folders[length])
			break;
		folders += length + 1;
	}
	return failure;
}

int command_identify(char *const *words, CommandIdentity *ret_identity)
{
	CommandIdentity identity;
	int r = command_find_program(words[0], identity.program);
	char name[LEASE_NAME_MAX];
	uint64_t hash;

	if (r < 0)
		return r;
	if (!getcwd(identity.directory, sizeof(identity.directory)))
		identity.directory[0] = '\0';
	hash = hash_text(0, identity.program);
	/* Two scripts of one interpreter are two programs. */
	snprintf(identity.program_key, COMMAND_KEY_MAX, "%016" PRIx64,
		 streq(command_name(words, name), basename(words[0])) ? hash
								      : hash_text(hash, name));
	while (*++words)
		hash = hash_text(hash, *words);
	snprintf(identity.command_key, COMMAND_KEY_MAX, "%016" PRIx64 "%016" PRIx64, hash,
		 hash_text(0, identity.directory));
	*ret_identity = identity;
	return 0;
}

char *profile_format(const json_t *profile, char buffer[static PROFILE_TEXT_MAX])
{
	unsigned cores = json_get_integer(profile, "cores");
	unsigned threads = json_get_integer(profile, "threads");
	const char *name;
	json_t *value;

	buffer[0] = '\0';
	if (json_get_integer(profile, "instances") > 1)
		SAY("%d x ", (int)json_get_integer(profile, "instances"));
	SAY("%u core%s", cores, plural(cores));
	if (json_get_boolean(profile, "plain")) {
		SAY(", nothing set");
		return buffer;
	}
	if (json_get_integer(profile, "nodes") > 1)
		SAY(" over %d nodes", (int)json_get_integer(profile, "nodes"));
	if (json_get_boolean(profile, "smt"))
		SAY(" with SMT");
	if (json_get_integer(profile, "workers") > 1)
		SAY(", %d workers", (int)json_get_integer(profile, "workers"));
	if (threads && threads != cores)
		SAY(", %u thread%s", threads, plural(threads));
	if (json_get(profile, "dtype"))
		SAY(", %s", json_get_string(profile, "dtype"));
	if (json_get(profile, "mem_policy"))
		SAY(", %s memory", json_get_string(profile, "mem_policy"));
	if (json_get(profile, "allocator"))
		SAY(", %s", json_get_string(profile, "allocator"));
	if (json_get(profile, "openmp"))
		SAY(", %s OpenMP", json_get_string(profile, "openmp"));
	json_object_foreach(json_get(profile, "env"), name, value)
		SAY(", %s=%s", name, json_string_value(value));
	return buffer;
}

void profile_note(const json_t *reply, bool expanding)
{
	const json_t *first = json_array_get(json_get(reply, "placements"), 0);
	const json_t *profile = json_get(reply, "profile");
	const char *name = json_get_string(profile, "name");
	const char *dtype = json_get_string(profile, "dtype");

	if (!profile)
		return;
	note("using profile %s (%s)%s", name, PROFILE_TEXT(profile),
	     json_has_text(reply, "basis", "profile") ? "" : ", but not its size");
	if (dtype[0] && strcasecmp(dtype, json_get_string(first, "dtype")) != 0)
		note("the job computes in %s; --dtype %s would apply the profile's %s",
		     json_get_string(first, "dtype"),
		     dtype_of_name(dtype) & DTYPE_AUTO ? "auto" : dtype, dtype);
	if (json_get_boolean(profile, "expand") && !expanding)
		warning("profile %s was tuned with --expand, which is not given now", name);
}
