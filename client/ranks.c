#include "client/ranks.h"

#include <fcntl.h>

#include "lib/cgroup.h"
#include "lib/file.h"
#include "lib/parse.h"
#include "lib/proc.h"

#define ANCESTORS_MAX 16
#define ENVIRONMENT_MAX (4U << 20)

/* The innermost launcher first: torchrun may run under mpirun, and that under Slurm. */
static const char *const size_variables[] = {
	"LOCAL_WORLD_SIZE",
	"OMPI_COMM_WORLD_LOCAL_SIZE",
	"MPI_LOCALNRANKS",
	"MV2_COMM_WORLD_LOCAL_SIZE",
};

static unsigned number_in(const char *variable)
{
	unsigned value = 0;

	(void)parse_unsigned(getenv(variable) ?: "", 0, ID_SET_SIZE, &value);
	return value;
}

static bool has_variable(pid_t pid, const char *variable)
{
	_cleanup_(freep) char *text = NULL;
	char path[64];
	size_t size;

	snprintf(path, sizeof(path), "/proc/%d/environ", pid);
	if (file_read(AT_FDCWD, path, ENVIRONMENT_MAX, &text, &size) < 0)
		return false;
	for (const char *entry = text; entry < text + size; entry += strlen(entry) + 1)
		if (*(startswith(entry, variable) ?: "") == '=')
			return true;
	return false;
}

/* The launcher is the nearest ancestor that was not given the variable. It deals out its own mask.
 */
static unsigned share_of_launcher(const IdSet *mask, unsigned ranks, const char *variable)
{
	unsigned ours = id_set_count(mask), whole;
	pid_t pid = getppid();
	IdSet cpus, cpuset;
	ProcStat stat;

	for (int i = 0; i < ANCESTORS_MAX && has_variable(pid, variable); i++)
		pid = proc_stat_read(pid, 0, &stat) < 0 ? 0 : stat.parent;
	if (pid <= 0 || affinity_get(pid, &cpus) < 0 || !id_set_contains(&cpus, mask))
		return ranks;
	if (cgroup_cpuset("", 0, &cpuset) >= 0 && id_set_contains(&cpuset, mask))
		id_set_intersect(&cpus, &cpuset);
	whole = MAX(id_set_count(&cpus), 1U);
	return MAX((ranks * ours + whole / 2) / whole, 1U);
}

unsigned slurm_tasks_on_node(const char *list, unsigned node)
{
	while (*list) {
		char *end;
		unsigned long tasks = strtoul(list, &end, 10), repeats = 1;

		if (startswith(end, "(x"))
			repeats = strtoul(end + 2, &end, 10);
		if (node < repeats)
			return MIN(tasks, ID_SET_SIZE);
		node -= repeats;
		list = strchrnul(end, ',');
		list += *list == ',';
	}
	return 0;
}

static const char *next_entry(const char *list, const char *entry)
{
	const char *comma = strchr(entry, ',');

	return comma ? comma + 1 : list;
}

unsigned slurm_tasks_bound_alike(const char *masks, unsigned tasks, unsigned task)
{
	const char *own = masks, *entry = masks;
	unsigned count = 0;
	size_t length;

	for (unsigned i = 0; i < task; i++)
		own = next_entry(masks, own);
	length = strcspn(own, ",");
	for (unsigned i = 0; i < tasks; i++, entry = next_entry(masks, entry))
		count += strcspn(entry, ",") == length && strncmp(entry, own, length) == 0;
	return MAX(count, 1U);
}

unsigned ranks_in_mask(const IdSet *mask)
{
	/* A batch script is no step, and has no such list. */
	const char *step = "SLURM_STEP_TASKS_PER_NODE", *masks = getenv("SLURM_CPU_BIND_LIST");
	unsigned ranks;

	ARRAY_FOREACH(variable, size_variables, ELEMENTSOF(size_variables))
		if ((ranks = number_in(*variable)) > 1)
			return share_of_launcher(mask, ranks, *variable);

	ranks = slurm_tasks_on_node(getenv(step) ?: "", number_in("SLURM_NODEID"));
	if (ranks <= 1)
		return 0;
	/* A job that numapin has placed has its share already. */
	if (masks && *masks && !getenv("NUMAPIN_LEASE"))
		return slurm_tasks_bound_alike(masks, ranks, number_in("SLURM_LOCALID"));
	return share_of_launcher(mask, ranks, step);
}
