#include <inttypes.h>
#include <sys/stat.h>

#include "client/profiles.h"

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

/* As execvp() looks for it. */
static int find_program(const char *name, char resolved[static PATH_MAX])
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
	int r = find_program(words[0], identity.program);
	uint64_t hash;

	if (r < 0)
		return r;
	if (!getcwd(identity.directory, sizeof(identity.directory)))
		identity.directory[0] = '\0';
	hash = hash_text(0, identity.program);
	snprintf(identity.program_key, COMMAND_KEY_MAX, "%016" PRIx64, hash);
	while (*++words)
		hash = hash_text(hash, *words);
	snprintf(identity.command_key, COMMAND_KEY_MAX, "%016" PRIx64 "%016" PRIx64, hash,
		 hash_text(0, identity.directory));
	*ret_identity = identity;
	return 0;
}
