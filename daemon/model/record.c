#include "daemon/model/record.h"

#define FIRST_METHOD_WITH_REPEATS 2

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

bool record_confirms_harm(const Record *record)
{
	return record->status == RECORD_OK && record->threads <= record->cores &&
	       (record->method >= FIRST_METHOD_WITH_REPEATS || !record->onednn[0]);
}

static bool same_record_key(const Record *a, const Record *b)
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

static uint64_t mix(uint64_t hash, uint64_t value)
{
	hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15);
	return hash ^ hash >> 32;
}

static uint64_t hash_of(const Record *record)
{
	const unsigned key[] = { record->workload, record->shape.m,     record->shape.n,
				 record->shape.k,  record->dtype,       record->cores,
				 record->threads,  record->instances,   record->core_kind,
				 record->nodes,    record->checked_node };
	uint64_t hash = 0;

	ARRAY_FOREACH(number, key, ELEMENTSOF(key))
		hash = mix(hash, *number);
	for (const char *c = record->fingerprint; *c; c++)
		hash = mix(hash, (unsigned char)*c);
	return hash;
}

/* The slot of the record with the same key, or else the free slot for that key. */
static uint32_t *find_slot(const Records *records, const Record *record)
{
	for (size_t i = hash_of(record);; i++) {
		uint32_t *slot = &records->slots[i & (records->slot_count - 1)];

		if (!*slot || same_record_key(&records->items[*slot - 1], record))
			return slot;
	}
}

static void drop_index(Records *records)
{
	free(TAKE_PTR(records->slots));
	records->slot_count = records->indexed = 0;
}

static int update_index(Records *records)
{
	if (2 * records->count >= records->slot_count) {
		size_t count = 16;

		while (count <= 2 * records->count)
			count *= 2;
		drop_index(records);
		records->slots = calloc(count, sizeof(*records->slots));
		if (!records->slots)
			return -ENOMEM;
		records->slot_count = count;
	}
	for (; records->indexed < records->count; records->indexed++)
		*find_slot(records, &records->items[records->indexed]) = records->indexed + 1;
	return 0;
}

int records_put(Records *records, const Record *record)
{
	uint32_t slot;
	Record *old;

	if (update_index(records) < 0)
		return -ENOMEM;
	slot = *find_slot(records, record);
	if (!slot)
		return records_append(records, record);
	old = &records->items[slot - 1];
	if (record_is_clean(old) && !record_is_clean(record))
		return 0;
	*old = *record;
	return 1;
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
	free(records->slots);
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

static size_t remove_where(Records *records, const RecordFilter *filter, bool matching)
{
	size_t before = records->count;

	drop_index(records);
	records->count = 0;
	for (size_t i = 0; i < before; i++)
		if (record_matches(&records->items[i], filter) != matching && records->count++ != i)
			records->items[records->count - 1] = records->items[i];
	if (records->count == 0)
		records_clear(records);
	return before - records->count;
}

size_t records_remove(Records *records, const RecordFilter *filter)
{
	return remove_where(records, filter, true);
}

void records_keep_only(Records *records, const RecordFilter *filter)
{
	remove_where(records, filter, false);
}
