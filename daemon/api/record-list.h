/* Replies that list records. They are put into words outside the event loop. */
#pragma once

#include "daemon/api/call.h"

/* Answers ListRecords. */
int call_list_records(Call *call, const RecordFilter *filter);

/* Answers with `reply`, which it takes over, and this host's "measurements" from memory. */
int call_reply_with_records(Call *call, json_t *reply);
