#include "daemon/history/history.h"

#include <search.h>

#include "daemon/base/log.h"
#include "daemon/base/timer.h"
#include "lib/text.h"

/* The most entries that are queued while a write hangs. Further ones are dropped. */
#define PENDING_MAX 65536
#define WRITE_SLACK (200 * USEC_PER_MSEC)
/* A minute is written just before it ends, so that its entries are stamped with it. */
#define WRITE_LEAD (2 * WRITE_SLACK)

typedef struct Book {
	char id[LEASE_ID_MAX]; /* first, as the key */
	JobAccount account;
	Totals unwritten, all;
	uint64_t opened_at; /* CLOCK_BOOTTIME */
} Book;

typedef struct Writing {
	WorkerTask task; /* first, so that a task can be cast to this struct */
	History *history;
	Batch batch;
	Error error;
} Writing;

static int by_id(const void *a, const void *b)
{
	return strcmp(a, b);
}

static void book_free(void *book)
{
	account_clear(&((Book *)book)->account);
	free(book);
}

static Book *book_of(History *history, const Lease *lease)
{
	Book **found = tfind(lease->id, &history->books, by_id), *book;

	if (found)
		return *found;
	book = calloc(1, sizeof(*book));
	if (!book)
		return NULL;
	strcpy(book->id, lease->id);
	book->opened_at = MAX(lease->created, history->started_at);
	book->account.is_from_start = lease->created >= history->started_at && !lease->adopted;
	if (book->account.is_from_start)
		book->account.looked_at =
			now_usec() - (clock_usec(CLOCK_BOOTTIME) - lease->created);
	if (tsearch(book, &history->books, by_id))
		return book;
	free(book);
	return NULL;
}

uint64_t lease_started(const Lease *lease)
{
	return clock_usec(CLOCK_REALTIME) - (clock_usec(CLOCK_BOOTTIME) - lease->created);
}

static void enter(History *history, const Lease *lease, Book *book)
{
	Entry entry = { .uid = lease->uid,
			.started = lease_started(lease),
			.seen = clock_usec(CLOCK_REALTIME),
			.gained = book->unwritten };

	strcpy(entry.lease, lease->id);
	strcpy(entry.name, lease->name);
	book->unwritten = (Totals){};
	if (history->config->history.keep && history->pending.count < PENDING_MAX)
		(void)ARRAY_APPEND(history->pending.entries, history->pending.count, entry);
}

static void book_add(History *history, const Lease *lease, Book *book, const Totals *gained)
{
	totals_add(&book->unwritten, gained);
	totals_add(&book->all, gained);
	series_add(&history->series, lease, gained, now_usec());
}

void history_look(History *history, const Lease *lease, Meter *meter)
{
	Book *book = lease_has_local_job(lease) ? book_of(history, lease) : NULL;
	Totals gained;

	if (!book)
		return;
	gained = account_look(&book->account, history->topology, lease_table_leases(history->table),
			      lease, meter->unbooked, now_usec());
	meter->unbooked = 0;
	book_add(history, lease, book, &gained);
}

static void log_end(const Lease *lease, const Book *book)
{
	char id[32];

	snprintf(id, sizeof(id), "NUMAPIN_LEASE=%s", lease->id);
	log_fields(LOG_INFO, (const char *[]){ id, "NUMAPIN_EVENT=totals", NULL },
		   "totals of %s (%s) over %s: %s of CPU time, %s waiting for a CPU, %s narrowed",
		   lease->id, lease->name,
		   DURATION_TEXT(clock_usec(CLOCK_BOOTTIME) - book->opened_at),
		   DURATION_TEXT(book->all.cpu), DURATION_TEXT(book->all.waited),
		   DURATION_TEXT(book->all.narrowed));
}

void history_end(History *history, const Lease *lease, Meter *meter)
{
	Book *book = lease_has_local_job(lease) ? book_of(history, lease) : NULL;
	Totals gained;

	if (!book)
		return;
	/* A job that was never sampled ended while the service was down: keep its last entry. */
	if (book->account.looked_at) {
		gained =
			account_close(&book->account, meter->unbooked, now_usec() - meter->read_at);
		book_add(history, lease, book, &gained);
		enter(history, lease, book);
		log_end(lease, book);
	}
	(void)tdelete(lease->id, &history->books, by_id);
	book_free(book);
}

static void write_in_thread(WorkerTask *task)
{
	Writing *writing = (Writing *)task;
	Database *archive = &writing->history->archive;

	if (archive_write(archive, &writing->batch, &writing->error) >= 0)
		writing->error = archive->notice;
	archive->notice = (Error){};
}

static void finish_writing(WorkerTask *task, bool closing)
{
	Writing *writing = (Writing *)task;
	History *history = writing->history;

	if (writing->error.message[0] && !history->has_failed)
		log_message(LOG_WARNING, "history is lost: %s", writing->error.message);
	history->has_failed = writing->error.message[0];
	history->is_writing = false;
	free(writing->batch.entries);
	free(writing);
}

static void write_all(History *history)
{
	uint64_t now = clock_usec(CLOCK_REALTIME);
	Writing *writing;

	LEASES_FOREACH(lease, lease_table_leases(history->table)) {
		Book *book = lease_has_local_job(lease) ? book_of(history, lease) : NULL;

		if (book)
			enter(history, lease, book);
	}
	writing = history->pending.count ? malloc(sizeof(*writing)) : NULL;
	if (!writing)
		return;
	*writing = (Writing){ { write_in_thread, finish_writing }, history, history->pending };
	writing->batch.oldest = now - MIN(history->config->history.keep, now);
	writing->batch.bytes_max = (uint64_t)history->config->history.max_mib << 20;
	history->pending = (Batch){};
	history->is_writing = true;
	if (worker_submit(&history->worker, history->event, &writing->task) < 0)
		finish_writing(&writing->task, true);
}

static uint64_t until_next_write(void)
{
	return USEC_PER_SAMPLE - (clock_usec(CLOCK_REALTIME) + WRITE_LEAD) % USEC_PER_SAMPLE;
}

static int on_minute(sd_event_source *source, uint64_t usec, void *userdata)
{
	History *history = userdata;

	if (!history->is_writing)
		write_all(history);
	timer_wake_in(source, until_next_write());
	return 0;
}

int history_submit(History *history, WorkerTask *task)
{
	if (!history->is_writing)
		write_all(history);
	return worker_submit(&history->worker, history->event, task);
}

int history_start(History *history)
{
	int r = timer_new(history->event, WRITE_SLACK, on_minute, history, &history->timer);

	history->started_at = clock_usec(CLOCK_BOOTTIME);
	if (r >= 0)
		timer_wake_in(history->timer, until_next_write());
	return r;
}

void history_stop(History *history)
{
	if (history->timer)
		write_all(history);
	worker_free(history->worker);
	sd_event_source_disable_unref(history->timer);
	tdestroy(history->books, book_free);
	free(history->pending.entries);
}
