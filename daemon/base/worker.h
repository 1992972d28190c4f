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

/* Without an event loop, tasks are finished only by worker_free(). */
int worker_new(sd_event *event, Worker **ret_worker);

/* Runs the tasks that are left. */
void worker_free(Worker *worker);

void worker_submit(Worker *worker, WorkerTask *task);

/* Returns true when it took the task back before its turn. */
bool worker_withdraw(Worker *worker, WorkerTask *task);
