/* The threads of a lease's processes. */
#pragma once

#include "daemon/model/lease.h"

typedef struct Task {
	ProcessId process;
	pid_t tid;
} Task;

/* Zeroed, it is empty. */
typedef struct Tasks {
	Task *items;
	size_t count;
} Tasks;

void tasks_clear(Tasks *tasks);

/*
 * Replaces the list. The lease's own process comes first, and each main thread before its others. A
 * process that has exited, or whose pid another has now, is left out.
 */
int tasks_list(const Lease *lease, Tasks *tasks);

/*
 * How many threads there are, at a small part of the cost of listing them. If a list has that many,
 * and all of those are still there afterwards, it was complete.
 */
size_t tasks_count(const Lease *lease);

/* The "task" folder of one process at a time, which a reused pid does not lead to. */
typedef struct TaskFolder {
	ProcessId process;
	DIR *directory;
	uid_t plain_owner; /* as process_plain_owner() has it, or 0 until it is needed */
} TaskFolder;

void task_folder_close(TaskFolder *folder);

/*
 * Returns -ESRCH unless the thread is one of that very process's, and -EPERM when `uid` itself
 * could not move it. Pass the same `folder`, zeroed at first, for all the tasks of a list.
 */
int task_check(const Task *task, uid_t uid, TaskFolder *folder);
