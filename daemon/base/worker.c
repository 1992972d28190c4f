#include "daemon/base/worker.h"

#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>

struct Worker {
	pthread_t thread;
	sd_event_source *source;
	int wake_fd;

	pthread_mutex_t mutex; /* guards what follows */
	pthread_cond_t changed;
	WorkerTask *waiting, *done;
	bool closing;
};

static void queue_push(WorkerTask **queue, WorkerTask *task)
{
	while (*queue)
		queue = &(*queue)->next;
	task->next = NULL;
	*queue = task;
}

static void *work(void *userdata)
{
	Worker *worker = userdata;

	pthread_mutex_lock(&worker->mutex);
	while (worker->waiting || !worker->closing) {
		WorkerTask *task = worker->waiting;

		if (!task) {
			pthread_cond_wait(&worker->changed, &worker->mutex);
			continue;
		}
		worker->waiting = task->next;
		pthread_mutex_unlock(&worker->mutex);
		task->run(task);
		pthread_mutex_lock(&worker->mutex);
		queue_push(&worker->done, task);
		(void)eventfd_write(worker->wake_fd, 1);
	}
	pthread_mutex_unlock(&worker->mutex);
	return NULL;
}

static void finish_tasks(Worker *worker, bool closing)
{
	WorkerTask *task, *next;

	pthread_mutex_lock(&worker->mutex);
	next = TAKE_PTR(worker->done);
	pthread_mutex_unlock(&worker->mutex);
	while ((task = next)) {
		next = task->next;
		task->finish(task, closing);
	}
}

static int on_wake(sd_event_source *source, int fd, uint32_t events, void *userdata)
{
	eventfd_t count;

	(void)eventfd_read(fd, &count);
	finish_tasks(userdata, false);
	return 0;
}

/* Signals belong to the event loop. */
static int start_thread(Worker *worker)
{
	sigset_t all, before;
	int r;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	r = pthread_create(&worker->thread, NULL, work, worker);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return -r;
}

static int worker_new(sd_event *event, Worker **ret_worker)
{
	_cleanup_(freep) Worker *worker = malloc(sizeof(*worker));
	int r;

	if (!worker)
		return -ENOMEM;
	*worker = (Worker){
		.wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
		.mutex = PTHREAD_MUTEX_INITIALIZER,
		.changed = PTHREAD_COND_INITIALIZER,
	};
	if (worker->wake_fd < 0)
		return -errno;
	r = sd_event_add_io(event, &worker->source, worker->wake_fd, EPOLLIN, on_wake, worker);
	if (r >= 0)
		r = start_thread(worker);
	if (r < 0) {
		sd_event_source_disable_unref(worker->source);
		close(worker->wake_fd);
		return r;
	}
	*ret_worker = TAKE_PTR(worker);
	return 0;
}

void worker_free(Worker *worker)
{
	if (!worker)
		return;
	pthread_mutex_lock(&worker->mutex);
	worker->closing = true;
	pthread_cond_signal(&worker->changed);
	pthread_mutex_unlock(&worker->mutex);
	pthread_join(worker->thread, NULL);
	finish_tasks(worker, true);
	sd_event_source_disable_unref(worker->source);
	close(worker->wake_fd);
	free(worker);
}

int worker_submit(Worker **worker, sd_event *event, WorkerTask *task)
{
	int r = *worker ? 0 : worker_new(event, worker);

	if (!*worker)
		return r;
	pthread_mutex_lock(&(*worker)->mutex);
	queue_push(&(*worker)->waiting, task);
	pthread_cond_signal(&(*worker)->changed);
	pthread_mutex_unlock(&(*worker)->mutex);
	return 0;
}

bool worker_withdraw(Worker *worker, WorkerTask *task)
{
	WorkerTask **link = &worker->waiting;
	bool found;

	pthread_mutex_lock(&worker->mutex);
	while (*link && *link != task)
		link = &(*link)->next;
	found = *link;
	if (found)
		*link = task->next;
	pthread_mutex_unlock(&worker->mutex);
	return found;
}
