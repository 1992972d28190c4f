#include "daemon/paths.h"

#include <sys/stat.h>

#include "lib/file.h"

static const char *variable(const char *name)
{
	const char *value = getenv(name);

	return value && value[0] ? value : NULL;
}

static int join(const char *directory, const char *rest, char **ret_path)
{
	char *path;

	if (asprintf(&path, "%s%s", directory, rest) < 0)
		return -ENOMEM;
	*ret_path = path;
	return 0;
}

/* Not $XDG_RUNTIME_DIR: a login, a cron job and a batch job must all find the same leases. */
static int find_own_leases(char **ret_path)
{
	char name[32], path[64];
	struct stat status;

	snprintf(name, sizeof(name), "/numapin-%u", geteuid());
	snprintf(path, sizeof(path), "/dev/shm%s", name);
	if (lstat(path, &status) == 0 ? status.st_uid == geteuid() && S_ISDIR(status.st_mode)
				      : access("/dev/shm", W_OK) == 0)
		return join(path, "", ret_path);
	return join("/tmp", name, ret_path);
}

static int find_own_store(char **ret_path)
{
	int r = user_state_directory(ret_path);

	return r == -ENOENT ? 0 : r;
}

int state_paths_find(const char *directory, bool embedded, StatePaths *ret_paths)
{
	StatePaths paths = {};
	int r;

	if (!directory && embedded)
		directory = variable("NUMAPIN_STATE_DIR");
	if (directory)
		r = join(directory, "", &paths.store) ?: join(directory, "/leases", &paths.leases);
	else if (embedded)
		r = find_own_store(&paths.store) ?: find_own_leases(&paths.leases);
	else
		r = join(variable("STATE_DIRECTORY") ?: LOCALSTATEDIR "/lib/numapin", "",
			 &paths.store)
			    ?: join(variable("RUNTIME_DIRECTORY") ?: "/run/numapin", "/leases",
				    &paths.leases);
	if (r < 0) {
		state_paths_clear(&paths);
		return r;
	}
	*ret_paths = paths;
	return 0;
}

void state_paths_clear(StatePaths *paths)
{
	free(paths->store);
	free(paths->leases);
}
