#include "daemon/probe/retry.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

static bool stamp_path(const char *directory, const Scope *scope, char path[static PATH_MAX])
{
	return directory &&
	       snprintf(path, PATH_MAX, "%s/probed-%s-%s", directory,
			workload_names[scope->workload], dtype_names[scope->dtype]) < PATH_MAX;
}

bool retry_is_due(const char *directory, const Scope *scope, uint64_t now)
{
	char path[PATH_MAX];
	struct stat status;

	if (!stamp_path(directory, scope, path))
		return false;
	if (stat(path, &status) < 0)
		return errno == ENOENT && access(directory, W_OK) == 0;
	return status.st_mtime * USEC_PER_SEC + RETRY_AFTER < now;
}

void retry_note(const char *directory, const Scope *scope)
{
	_cleanup_(closep) int fd = -1;
	char path[PATH_MAX];

	if (stamp_path(directory, scope, path))
		fd = open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
	if (fd >= 0)
		(void)futimens(fd, NULL);
}
