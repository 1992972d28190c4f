#include "daemon/process/tasks.h"

#include <sys/stat.h>

#include "daemon/process/rights.h"

void tasks_clear(Tasks *tasks)
{
	free(tasks->items);
	*tasks = (Tasks){};
}

void task_folder_close(TaskFolder *folder)
{
	closedirp(&folder->directory);
	*folder = (TaskFolder){};
}

static int task_folder_open(TaskFolder *folder, ProcessId process)
{
	_cleanup_(closedirp) DIR *directory = NULL;
	char path[64];
	ProcStat stat;
	int r;

	task_folder_close(folder);
	snprintf(path, sizeof(path), "/proc/%d/task", process.pid);
	directory = opendir(path);
	if (!directory)
		return errno == ENOENT || errno == EACCES ? -ESRCH : -errno;
	/* In this order: if the pid is still the process's now, then so is the folder. */
	r = proc_stat_read(process.pid, process.pid, &stat);
	if (r < 0)
		return r;
	if (stat.start_time != process.start_time || proc_stat_is_dead(&stat))
		return -ESRCH;
	*folder = (TaskFolder){ process, TAKE_PTR(directory) };
	return 0;
}

static int list_process(ProcessId process, Tasks *tasks)
{
	_cleanup_(task_folder_close) TaskFolder folder = {};
	int r = task_folder_open(&folder, process);

	if (!folder.directory)
		return r == -ESRCH ? 0 : r;
	for (const struct dirent *item; (item = readdir(folder.directory));) {
		Task task = { process, (pid_t)strtol(item->d_name, NULL, 10) };

		if (task.tid <= 0)
			continue;
		if (!ARRAY_GROW(tasks->items, tasks->count))
			return -ENOMEM;
		tasks->items[tasks->count++] = task;
	}
	return 0;
}

int tasks_list(const Lease *lease, Tasks *tasks)
{
	int r = 0;

	tasks_clear(tasks);
	for (size_t i = 0; r >= 0 && i < lease->members.count; i++)
		r = list_process(lease->members.items[i], tasks);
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
	size_t count = 0;

	ARRAY_FOREACH(member, lease->members.items, lease->members.count)
		count += count_threads(member->pid);
	return count;
}

int task_check(const Task *task, uid_t uid, TaskFolder *folder)
{
	int r = process_id_equal(folder->process, task->process)
			? 0
			: task_folder_open(folder, task->process);
	struct stat status;
	char name[16];

	if (!folder->directory)
		return r ?: -ESRCH;
	snprintf(name, sizeof(name), "%d", task->tid);
	if (fstatat(dirfd(folder->directory), name, &status, 0) < 0)
		return -ESRCH;
	if (uid != 0 && folder->plain_owner == 0)
		folder->plain_owner = process_plain_owner(task->process.pid);
	if (status.st_uid == uid && folder->plain_owner == uid)
		return 0;
	return uid_check_move(uid, task->tid);
}
