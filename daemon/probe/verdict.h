/* What the records come to for each class, in words. Pure. */
#pragma once

#include "daemon/model/record.h"

/* An array of type Verdict. Records of another fingerprint than the topology's do not count. */
json_t *verdicts_to_json(const Topology *topology, const Records *records, double tolerance);
