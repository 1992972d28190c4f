#include "daemon/model/record.h"

const char *const record_status_names[RECORD_STATUS_COUNT] = {
	[RECORD_OK] = "ok",
	[RECORD_UNSUPPORTED] = "unsupported",
	[RECORD_DISTURBED] = "disturbed",
	[RECORD_FAILED] = "failed",
};

bool record_is_clean(const Record *record)
{
	return record->status == RECORD_OK || record->status == RECORD_UNSUPPORTED;
}

static bool same_thing(const Record *a, const Record *b)
{
	return a->cores == b->cores && a->threads == b->threads && a->workload == b->workload &&
	       a->dtype == b->dtype && a->instances == b->instances &&
	       a->core_kind == b->core_kind && a->nodes == b->nodes &&
	       a->checked_node == b->checked_node && shape_equal(a->shape, b->shape) &&
	       streq(a->fingerprint, b->fingerprint);
}

int records_append(Records *records, const Record *record)
{
	return ARRAY_APPEND(records->items, records->count, *record) < 0 ? -ENOMEM : 1;
}

int records_put(Records *records, const Record *record)
{
	ARRAY_FOREACH(old, records->items, records->count) {
		if (!same_thing(old, record))
			continue;
		if (record_is_clean(old) && !record_is_clean(record))
			return 0;
		*old = *record;
		return 1;
	}
	return records_append(records, record);
}

int records_put_all(Records *records, const Records *more, const char *fingerprint)
{
	int count = 0;

	ARRAY_FOREACH(record, more->items, more->count) {
		int r = 0;

		if (!fingerprint || streq(record->fingerprint, fingerprint))
			r = records_put(records, record);
		if (r < 0)
			return r;
		count += r;
	}
	return count;
}

void records_clear(Records *records)
{
	free(records->items);
	*records = (Records){};
}

bool record_matches(const Record *record, const RecordFilter *filter)
{
	return (!filter->fingerprint[0] || streq(record->fingerprint, filter->fingerprint)) &&
	       (!filter->other_than[0] || !streq(record->fingerprint, filter->other_than)) &&
	       (!filter->workload || record->workload == filter->workload) &&
	       (!filter->shape.m || shape_equal(record->shape, filter->shape)) &&
	       (!filter->dtype || (record->dtype & filter->dtype));
}

size_t records_remove(Records *records, const RecordFilter *filter)
{
	size_t before = records->count;

	records->count = 0;
	for (size_t i = 0; i < before; i++)
		if (!record_matches(&records->items[i], filter))
			records->items[records->count++] = records->items[i];
	return before - records->count;
}
