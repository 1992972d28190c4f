/* GetHistory: what jobs have done. */
#include "daemon/api/methods.h"
#include "daemon/history/history.h"

#define DEFAULT_POINTS 60

typedef struct HistoryCall {
	WorkerTask task; /* first, so that a task can be cast to this struct */
	History *history;
	Call *call; /* NULL once the caller has gone */
	Inquiry inquiry;
	json_t *foreign; /* other users' running jobs, of which the caller sees what status shows */
	LongReply arrays;
	int result;
	Error error;
} HistoryCall;

static void add_all(LongReply *arrays, json_t *list)
{
	json_t *item;
	size_t i;

	json_array_foreach(list, i, item)
		long_reply_add(arrays, json_incref(item));
	json_array_clear(list);
}

static void read_in_thread(WorkerTask *task)
{
	HistoryCall *pending = (HistoryCall *)task;

	pending->result =
		archive_read(&pending->history->archive, &pending->inquiry, &pending->error);
	long_reply_begin_array(&pending->arrays, "jobs");
	add_all(&pending->arrays, pending->foreign);
	add_all(&pending->arrays, pending->inquiry.jobs);
	long_reply_begin_array(&pending->arrays, "timeline");
	add_all(&pending->arrays, pending->inquiry.timeline);
}

static json_t *notes_of(const HistoryCall *pending)
{
	json_t *notes = json_array();

	if (pending->inquiry.is_cut)
		json_array_append_new(notes, json_sprintf("only the latest %d jobs are listed",
							  ARCHIVE_JOBS_MAX));
	if (pending->history->has_failed)
		json_array_append_new(notes,
				      json_string("some history was lost: see the service's log"));
	if (!pending->history->config->history.keep)
		json_array_append_new(notes, json_string("numapind.conf has turned history off"));
	return notes;
}

static void finish(WorkerTask *task, bool closing)
{
	HistoryCall *pending = (HistoryCall *)task;

	if (pending->call && !closing && pending->result < 0)
		call_fail(pending->call, -EIO, &pending->error);
	else if (pending->call && !closing)
		call_reply_long(pending->call, json_pack("{s:o}", "notes", notes_of(pending)),
				&pending->arrays);
	json_decref(pending->inquiry.running);
	json_decref(pending->inquiry.jobs);
	json_decref(pending->inquiry.timeline);
	json_decref(pending->foreign);
	long_reply_clear(&pending->arrays);
	free(pending);
}

static void cancel(Call *call)
{
	HistoryCall *pending = call->userdata;

	pending->call = NULL;
	if (worker_withdraw(pending->history->worker, &pending->task))
		finish(&pending->task, true);
}

static int read_inquiry(const Call *call, Inquiry *inquiry, Error *error)
{
	uint64_t now = clock_usec(CLOCK_REALTIME), keep = call->api->config->history.keep;
	const char *name = "";

	*inquiry = (Inquiry){ .uid = call->peer->uid,
			      .all_users = call->peer->admin,
			      .points = DEFAULT_POINTS };
	if (json_read_string(call->parameters, "name", &name, error) < 0 ||
	    json_read_uint64(call->parameters, "since", &inquiry->since, error) < 0 ||
	    json_read_unsigned(call->parameters, "points", 1, ARCHIVE_POINTS_MAX, &inquiry->points,
			       error) < 0)
		return -EINVAL;
	snprintf(inquiry->name, sizeof(inquiry->name), "%s", name);
	inquiry->since = MAX(inquiry->since, now - MIN(keep, now));
	return 0;
}

static void list_running(const Leases *leases, HistoryCall *pending)
{
	Inquiry *inquiry = &pending->inquiry;

	inquiry->running = json_object();
	pending->foreign = json_array();
	LEASES_FOREACH(lease, leases) {
		if (lease->state != LEASE_RUNNING)
			continue;
		json_object_set_new(inquiry->running, lease->id, json_null());
		if (!inquiry->all_users && lease->uid != inquiry->uid &&
		    (!inquiry->name[0] || streq(inquiry->name, lease->name)))
			json_array_append_new(pending->foreign,
					      json_pack("{s:s,s:o,s:I,s:I,s:n}", "lease", lease->id,
							"name", json_text(lease->name), "uid",
							(json_int_t)lease->uid, "started",
							(json_int_t)lease_started(lease), "ended"));
	}
}

int method_get_history(Call *call, Error *error)
{
	HistoryCall *pending;
	Inquiry inquiry;
	int r;

	if (!call->api->history)
		return error_set(error, -EOPNOTSUPP,
				 "history needs the service, which alone watches jobs");
	if (read_inquiry(call, &inquiry, error) < 0)
		return -EINVAL;
	pending = malloc(sizeof(*pending));
	if (!pending)
		return -ENOMEM;
	*pending = (HistoryCall){ { read_in_thread, finish }, call->api->history, call, inquiry };
	list_running(lease_table_leases(call->api->table), pending);
	r = history_submit(pending->history, &pending->task);
	if (r < 0) {
		finish(&pending->task, true);
		return r;
	}
	call->userdata = pending;
	call->cancel = cancel;
	return 0;
}
