/* Walks the threads of a lease's processes. */
#pragma once

#include "daemon/plan/lease.h"

typedef struct Task {
	ProcessId process;
	pid_t tid;
	int folder; /* the process's "task" folder, which a reused pid does not lead to */
} Task;

/* A negative errno ends the walk. */
typedef int (*TaskVisitor)(const Task *task, void *userdata);

/*
 * The lease's own process comes first, and each main thread before its others. A process that has
 * exited, or whose pid another has now, is left out.
 */
int tasks_walk(const Lease *lease, TaskVisitor visit, void *userdata);

/* How many threads there are, without listing them. */
size_t tasks_count(const Lease *lease);

/* Returns -ESRCH when the thread is gone, and -EPERM when `uid` itself could not move it. */
int task_check(const Task *task, uid_t uid);
