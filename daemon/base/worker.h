/* A thread for what waits on the disk. It starts with the first task, and keeps their order. */
#pragma once

#include <systemd/sd-event.h>

#include "lib/base.h"

typedef struct Worker Worker;
typedef struct WorkerTask WorkerTask;

struct WorkerTask {
	void (*run)(WorkerTask *task); /* in the thread */
	/* Then in the event loop, or with `closing` in worker_free(). It frees the task. */
	void (*finish)(WorkerTask *task, bool closing);
	WorkerTask *next;
};

/* Starts the thread where `*worker` is NULL. On failure the task stays the caller's. */
int worker_submit(Worker **worker, sd_event *event, WorkerTask *task);

/* Returns true when it took the task back before it began. */
bool worker_withdraw(Worker *worker, WorkerTask *task);

/* Runs the tasks that are left. */
void worker_free(Worker *worker);
