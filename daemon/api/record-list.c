#include "daemon/api/record-list.h"

#include "daemon/api/store-call.h"
#include "daemon/probe/verdict.h"
#include "lib/text.h"

typedef struct DiskList {
	RecordListing listing; /* first, so that it leads back here */
	VerdictHost host;
	LongReply arrays;
} DiskList;

typedef struct MemoryList {
	WorkerTask task; /* first, too */
	Store *store;
	Call *call; /* NULL once the caller has gone */
	json_t *reply;
	LongReply arrays;
} MemoryList;

static void write_disk_list(RecordListing *listing, const Records *records)
{
	DiskList *list = (DiskList *)listing;
	_cleanup_(json_decrefp) json_t *verdicts = verdicts_to_json(list->host, records);
	json_t *verdict;
	size_t index;

	long_reply_begin_array(&list->arrays, "measurements");
	ARRAY_FOREACH(record, records->items, records->count)
		long_reply_add(&list->arrays, record_to_json(record));
	long_reply_begin_array(&list->arrays, "verdicts");
	json_array_foreach(verdicts, index, verdict)
		long_reply_add(&list->arrays, json_incref(verdict));
}

static void disk_list_free(RecordListing *listing)
{
	long_reply_clear(&((DiskList *)listing)->arrays);
	free(listing);
}

static void send_disk_list(int result, const Error *error, void *userdata)
{
	Call *call = userdata;
	DiskList *list = call->userdata;
	size_t unreadable = list->listing.unreadable;
	json_t *notes;

	if (result < 0) {
		call_fail(call, -EIO, error);
		return;
	}
	notes = store_notes(call->api->store);
	if (unreadable)
		json_array_append_new(
			notes, json_sprintf("the database holds %zu measurement%s that cannot be "
					    "read, damaged or from a newer numapin: left out",
					    unreadable, plural(unreadable)));
	call_reply_long(call,
			json_pack("{ss sI so}", "fingerprint", list->host.fingerprint, "unused",
				  (json_int_t)list->listing.unused, "notes", notes),
			&list->arrays);
}

static void cancel_disk_list(Call *call)
{
	store_cancel(call->api->store, call);
}

int call_list_records(Call *call, const RecordFilter *filter)
{
	DiskList *list = malloc(sizeof(*list));
	Api *api = call->api;

	if (!list)
		return -ENOMEM;
	*list = (DiskList){ { *filter, write_disk_list, disk_list_free },
			    verdict_host(api->topology, api->config->tie_tolerance) };
	call->userdata = list;
	call->cancel = cancel_disk_list;
	return store_list_records(api->store, &list->listing, send_disk_list, call);
}

static void write_memory_list(WorkerTask *task)
{
	MemoryList *list = (MemoryList *)task;
	Record record;

	long_reply_begin_array(&list->arrays, "measurements");
	for (size_t i = 0; store_copy_record(list->store, i, &record); i++)
		long_reply_add(&list->arrays, record_to_json(&record));
}

static void finish_memory_list(WorkerTask *task, bool closing)
{
	MemoryList *list = (MemoryList *)task;

	if (list->call && !closing)
		call_reply_long(list->call, TAKE_PTR(list->reply), &list->arrays);
	json_decref(list->reply);
	long_reply_clear(&list->arrays);
	free(list);
}

static void cancel_memory_list(Call *call)
{
	MemoryList *list = call->userdata;

	list->call = NULL;
	if (worker_withdraw(call->api->list_worker, &list->task))
		finish_memory_list(&list->task, true);
}

int call_reply_with_records(Call *call, json_t *reply)
{
	MemoryList *list = reply ? malloc(sizeof(*list)) : NULL;
	Api *api = call->api;
	int r;

	if (!list) {
		json_decref(reply);
		return -ENOMEM;
	}
	*list = (MemoryList){ { write_memory_list, finish_memory_list }, api->store, call, reply };
	r = worker_submit(&api->list_worker, api->allocator->event, &list->task);
	if (r < 0) {
		finish_memory_list(&list->task, true);
		return r;
	}
	call->userdata = list;
	call->cancel = cancel_memory_list;
	return 0;
}
