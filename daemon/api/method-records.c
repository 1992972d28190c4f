#include "daemon/api/methods.h"
#include "daemon/api/record-list.h"
#include "daemon/api/store-call.h"
#include "lib/text.h"

static int read_filter(const Call *call, RecordFilter *ret_filter, Error *error)
{
	static const char *const fields[] = { "workload", "shape", "dtype" };
	const char *own = call->api->topology->fingerprint, *fingerprint = own;
	RecordFilter filter = {};
	Request request = {};
	bool all = false;

	ARRAY_FOREACH(field, fields, ELEMENTSOF(fields)) {
		const char *value = NULL;

		if (json_read_string(call->parameters, *field, &value, error) < 0 ||
		    (value && request_set(&request, *field, value, error) < 0))
			return -EINVAL;
	}
	filter.workload = request.workload;
	filter.shape = request.shape;
	filter.dtype = request.dtype;

	if (json_read_boolean(call->parameters, "all", &all, error) < 0 ||
	    json_read_string(call->parameters, "fingerprint", &fingerprint, error) < 0)
		return -EINVAL;
	if (!fingerprint[0] || strlen(fingerprint) >= FINGERPRINT_TEXT_MAX)
		return error_set(error, -EINVAL,
				 "\"%.64s\" is no fingerprint; numapin records --all shows them",
				 fingerprint);
	if (streq(fingerprint, "others"))
		strcpy(filter.other_than, own);
	else if (!all && !streq(fingerprint, "all"))
		strcpy(filter.fingerprint, fingerprint);
	*ret_filter = filter;
	return 0;
}

int method_list_records(Call *call, Error *error)
{
	RecordFilter filter;
	int r = read_filter(call, &filter, error);

	return r < 0 ? r : call_list_records(call, &filter);
}

int method_stage_records(Call *call, Error *error)
{
	int r = staged_records_add(call->staged, call->api->topology,
				   json_get(call->parameters, "measurements"), error);

	return r < 0 ? r : call_reply(call, NULL);
}

static json_t *import_reply(const Records *records, const char *own)
{
	const char *other = NULL;
	char note[256] = "";
	size_t unused = 0;

	ARRAY_FOREACH(record, records->items, records->count)
		if (!streq(record->fingerprint, own)) {
			other = record->fingerprint;
			unused++;
		}
	if (!other)
		return json_pack("{si s[]}", "unused", 0, "notes");
	text_append(note, sizeof(note),
		    "%zu of %zu measurement%s came from another kind of host (fingerprint %s; this "
		    "one's is %s): kept, but not used here",
		    unused, records->count, plural(records->count), other, own);
	return json_pack("{sI s[o]}", "unused", (json_int_t)unused, "notes", json_text(note));
}

int method_import_records(Call *call, Error *error)
{
	_cleanup_(records_clear) Records records = {};
	const Topology *topology = call->api->topology;
	json_t *list = json_get(call->parameters, "measurements"), *reply;
	int r;

	r = call_require_admin(call, "import records", error);
	if (r >= 0)
		r = store_call_require_folder(call, error);
	if (r < 0)
		return r;
	r = staged_records_take(call->staged, topology, list, &records, error);
	if (r < 0)
		return r;
	reply = import_reply(&records, topology->fingerprint);
	r = store_import_records(call->api->store, &records, store_call_done, call);
	return store_call_wait(call, r, reply, "imported");
}

int method_forget_records(Call *call, Error *error)
{
	RecordFilter filter;
	int r;

	r = call_require_admin(call, "forget records", error);
	if (r < 0)
		return r;
	r = read_filter(call, &filter, error);
	if (r < 0)
		return r;
	r = store_forget_records(call->api->store, &filter, store_call_done, call);
	return store_call_wait(call, r, json_object(), "forgotten");
}
