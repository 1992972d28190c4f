#include "daemon/keeper/tasks.h"

#include <sys/stat.h>

#include "daemon/api/peer.h"

static int walk_process(ProcessId process, TaskVisitor visit, void *userdata)
{
	_cleanup_(closedirp) DIR *directory = NULL;
	Task task = { process };
	char path[64];
	ProcStat stat;
	int r;

	snprintf(path, sizeof(path), "/proc/%d/task", process.pid);
	directory = opendir(path);
	/* In this order: if the pid is still the process's now, then so is the folder. */
	r = directory ? proc_stat_read(process.pid, process.pid, &stat) : -errno;
	if (r < 0)
		return r == -ENOENT || r == -ESRCH || r == -EACCES ? 0 : r;
	if (stat.start_time != process.start_time || proc_stat_is_dead(&stat))
		return 0;
	task.folder = dirfd(directory);
	for (const struct dirent *item; r >= 0 && (item = readdir(directory));) {
		task.tid = (pid_t)strtol(item->d_name, NULL, 10);
		if (task.tid > 0)
			r = visit(&task, userdata);
	}
	return r;
}

int tasks_walk(const Lease *lease, TaskVisitor visit, void *userdata)
{
	int r = lease->care.root_is_elsewhere ? 0 : walk_process(lease->process, visit, userdata);

	for (size_t i = 0; r >= 0 && i < lease->descendant_count; i++)
		r = walk_process(lease->descendants[i], visit, userdata);
	return r;
}

/* The folder has a link for each thread, beside "." and "..". */
static size_t count_threads(pid_t pid)
{
	struct stat status;
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/task", pid);
	return stat(path, &status) < 0 ? 0 : MAX(status.st_nlink, 2U) - 2;
}

size_t tasks_count(const Lease *lease)
{
	size_t count = lease->care.root_is_elsewhere ? 0 : count_threads(lease->process.pid);

	ARRAY_FOREACH(descendant, lease->descendants, lease->descendant_count)
		count += count_threads(descendant->pid);
	return count;
}

int task_check(const Task *task, uid_t uid)
{
	struct stat status;
	char name[16];

	snprintf(name, sizeof(name), "%d", task->tid);
	if (fstatat(task->folder, name, &status, 0) < 0)
		return -ESRCH;
	return status.st_uid == uid || uid_may_move(uid, task->tid) ? 0 : -EPERM;
}
