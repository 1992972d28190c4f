#include "daemon/api/store-call.h"

typedef struct StoreCall {
	json_t *reply;
	const char *counter;
	size_t offered; /* measurements to import, or 0 */
} StoreCall;

static void cancel(Call *call)
{
	StoreCall *pending = call->userdata;

	store_cancel(call->api->store, call);
	json_decref(pending->reply);
	free(pending);
}

int store_call_wait(Call *call, int started, json_t *reply, const char *counter)
{
	StoreCall *pending = started >= 0 && reply ? malloc(sizeof(*pending)) : NULL;

	if (!pending) {
		store_cancel(call->api->store, call);
		json_decref(reply);
		return started < 0 ? started : -ENOMEM;
	}
	*pending = (StoreCall){ reply, counter, call->staged->taken ? call->staged->entries : 0 };
	call->userdata = pending;
	call->cancel = cancel;
	return 0;
}

void store_call_done(int result, const Error *error, void *userdata)
{
	Call *call = userdata;
	_cleanup_(freep) StoreCall *pending = call->userdata;
	_cleanup_(json_decrefp) json_t *reply = pending->reply, *notes = NULL;

	if (result < 0) {
		call_fail(call, result, error);
		return;
	}
	notes = store_notes(call->api->store);
	json_array_extend(notes, json_object_get(reply, "notes"));
	if (pending->offered)
		store_note_left_out(notes, pending->offered - result,
				    "another of the same case is later in the file, or is clean");
	json_object_set(reply, "notes", notes);
	json_object_set_new(reply, pending->counter, json_integer(result));
	call_reply(call, TAKE_PTR(reply));
}

int store_call_require_folder(const Call *call, Error *error)
{
	if (!call->api->forgets_records)
		return 0;
	error_format(error, "there is nowhere to keep it, since HOME is not set");
	error_hint(error, "set HOME, XDG_STATE_HOME or NUMAPIN_STATE_DIR");
	return -EIO;
}

json_t *store_notes(const Store *store)
{
	const char *problem = store_problem(store), *notice = store_notice(store);

	return json_pack("[o*o*]", problem ? json_text(problem) : NULL,
			 notice && notice != problem ? json_text(notice) : NULL);
}

void store_note_left_out(json_t *notes, size_t count, const char *cause)
{
	if (count)
		json_array_append_new(notes,
				      json_sprintf("%zu %s left out, since %s", count,
						   count == 1 ? "entry is" : "entries are", cause));
}
