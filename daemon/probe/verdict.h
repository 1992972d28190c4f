/* What the records come to for each class, in words. Pure. */
#pragma once

#include "daemon/model/record.h"

/* What a verdict needs of the host. It holds no pointer, so another thread can use it. */
typedef struct VerdictHost {
	char fingerprint[FINGERPRINT_TEXT_MAX];
	CpuIdentity identity;
	unsigned team_limits[WORKLOAD_COUNT];
	double tolerance;
} VerdictHost;

VerdictHost verdict_host(const Topology *topology, double tolerance);

/* An array of type Verdict. Records of another fingerprint than the host's do not count. */
json_t *verdicts_to_json(VerdictHost host, const Records *records);
