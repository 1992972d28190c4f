#include "daemon/store/database.h"

/* Every launch without the service parses this, so it is kept short. */
static const char *const steps[] = {
	"CREATE TABLE records (fingerprint, workload, shape, dtype, cores, threads, instances,"
	" core_kind, nodes, checked_node, cpus, budget_cores, status, detail, implementation,"
	" gflops, median_us, spread, create_us, parallel_us, measured_at, kernel, onednn,"
	" PRIMARY KEY (fingerprint, workload, shape, dtype, cores, threads, instances, core_kind,"
	" nodes, checked_node)) WITHOUT ROWID;"
	"CREATE TABLE profiles (uid, name, fingerprint, command_key, program_key, body,"
	" PRIMARY KEY (uid, name, fingerprint));",
};

const Schema current_schema = { steps, ELEMENTSOF(steps) };
