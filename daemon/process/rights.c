#include "daemon/process/rights.h"

#include <sys/stat.h>

static uid_t owner_in_proc(pid_t pid, const char *name)
{
	struct stat status;
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	return stat(path, &status) < 0 ? (uid_t)-1 : status.st_uid;
}

uid_t process_owner(pid_t pid)
{
	return owner_in_proc(pid, "");
}

/* The folder is the effective user's, but its files become root's when the rights change. */
uid_t process_plain_owner(pid_t pid)
{
	return owner_in_proc(pid, "status");
}

int uid_check_move(uid_t uid, pid_t pid)
{
	char text[128], *rest;
	int r;

	if (uid == 0 || process_plain_owner(pid) == uid)
		return 0;
	r = proc_status_field(pid, "Uid", text, sizeof(text));
	if (r < 0)
		return r;
	if (strtoul(text, &rest, 10) != uid && strtoul(rest, NULL, 10) != uid)
		return -EPERM;
	/* A set-user-id program such as sudo keeps its real user, and gains capabilities. */
	r = proc_status_field(pid, "CapPrm", text, sizeof(text));
	if (r < 0)
		return r;
	return strtoull(text, NULL, 16) == 0 ? 0 : -EPERM;
}
