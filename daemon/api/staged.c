#include "daemon/api/staged.h"

#include "daemon/api/interface.h"
#include "lib/varlink.h"

int staged_records_add(StagedRecords *staged, const Topology *topology, const json_t *list,
		       Error *error)
{
	int r;

	if (staged->entries + json_array_size(list) > VARLINK_RECORDS_MAX) {
		staged_records_clear(staged);
		return error_set(error, -EINVAL, "the measurements are more than the limit of %d",
				 VARLINK_RECORDS_MAX);
	}
	interface_collect_unknown("Measurement", list, staged->entries, &staged->unknown);
	r = records_from_json(topology, list, staged->entries, &staged->records, error);
	staged->entries += json_array_size(list);
	if (r < 0) {
		interface_hint_unknown(staged->unknown, error);
		staged_records_clear(staged);
	}
	return r;
}

int staged_records_take(StagedRecords *staged, const Topology *topology, const json_t *list,
			Records *ret_records, Error *error)
{
	int r = staged_records_add(staged, topology, list, error);

	if (r < 0)
		return r;
	*ret_records = staged->records;
	staged->records = (Records){};
	staged->taken = true;
	return 0;
}

void staged_records_clear(StagedRecords *staged)
{
	records_clear(&staged->records);
	json_decref(staged->unknown);
	*staged = (StagedRecords){};
}
