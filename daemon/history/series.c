#include "daemon/history/series.h"

/* A running job updates its series each second, so a series this old has no job. */
#define GONE_TIME (10 * USEC_PER_SEC)

/* A container's name begins with its id, which is new at each start. */
static const char *lasting_name(const Lease *lease)
{
	const char *slash = strchr(lease->name, '/');

	return slash && is_container(lease->container) &&
			       strncmp(lease->name, lease->container, slash - lease->name) == 0
		       ? slash + 1
		       : lease->name;
}

static Series *find_or_add(SeriesTable *table, const Lease *lease, uint64_t now)
{
	Series *place = table->items;

	ARRAY_FOREACH(series, table->items, table->count) {
		if (series->uid == lease->uid && streq(series->name, lasting_name(lease)))
			return series;
		place = series->used_at < place->used_at ? series : place;
	}
	if (table->count < SERIES_MAX)
		place = &table->items[table->count++];
	else if (now < place->used_at + GONE_TIME)
		return NULL;
	*place = (Series){ .uid = lease->uid };
	strcpy(place->name, lasting_name(lease));
	return place;
}

void series_add(SeriesTable *table, const Lease *lease, const Totals *gained, uint64_t now)
{
	Series *series = find_or_add(table, lease, now);

	if (!series)
		return;
	totals_add(&series->totals, gained);
	series->used_at = now;
}

json_t *series_to_json(const SeriesTable *table, uid_t uid, bool all)
{
	json_t *list = json_array();

	ARRAY_FOREACH(series, table->items, table->count)
		if (all || series->uid == uid)
			json_array_append_new(
				list,
				totals_put(json_pack("{s:o,s:I}", "name", json_text(series->name),
						     "uid", (json_int_t)series->uid),
					   &series->totals));
	return list;
}
