#include "client/job/ranks.h"

#include "lib/cgroup.h"
#include "lib/parse.h"
#include "lib/proc.h"
#include "lib/runtime.h"

static unsigned number_in(const char *variable)
{
	unsigned value = 0;

	(void)parse_unsigned(getenv(variable) ?: "", 0, ID_SET_SIZE, &value);
	return value;
}

static bool has_variable(pid_t pid, const char *variable)
{
	_cleanup_(words_clear) Words environment = {};

	(void)words_read(pid, "environ", &environment);
	return words_variable(&environment, variable) != NULL;
}

/* How many of the `ranks` that share `whole` fall to a part of it. */
static unsigned ranks_in_part(const IdSet *part, const IdSet *whole, unsigned ranks)
{
	unsigned size = MAX(id_set_count(whole), 1U);

	return MAX((ranks * id_set_count(part) + size / 2) / size, 1U);
}

/* The launcher is the nearest ancestor that was not given the variable, and deals out its mask. */
static unsigned share_of_launcher(const IdSet *mask, unsigned ranks, const char *variable)
{
	ProcWalk launcher = { getppid() };
	IdSet cpus, cpuset;

	while (has_variable(launcher.pid, variable))
		if (!proc_ascend(&launcher))
			return ranks;
	if (launcher.pid <= 0 || affinity_get(launcher.pid, &cpus) < 0 ||
	    !id_set_contains(&cpus, mask))
		return ranks;
	if (cgroup_cpuset("", 0, &cpuset) >= 0 && id_set_contains(&cpuset, mask))
		id_set_intersect(&cpus, &cpuset);
	return ranks_in_part(mask, &cpus, ranks);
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

static const char *entry_of(const char *list, unsigned task)
{
	const char *entry = list;

	while (task-- > 0)
		entry = next_entry(list, entry);
	return entry;
}

IdSet slurm_task_mask(const char *masks, unsigned task)
{
	const char *entry = entry_of(masks, task);
	const char *digit = strchrnul(entry, ',');
	IdSet cpus = {};

	for (int cpu = 0; digit > entry && isxdigit((unsigned char)*--digit); cpu += 4) {
		long bits = strtol((char[]){ *digit, '\0' }, NULL, 16);

		for (int bit = 0; bit < 4; bit++)
			if (bits >> bit & 1)
				id_set_add(&cpus, cpu + bit);
	}
	return cpus;
}

unsigned slurm_tasks_bound_alike(const char *masks, unsigned tasks, unsigned task)
{
	const char *own = entry_of(masks, task), *entry = masks;
	size_t length = strcspn(own, ",");
	unsigned count = 0;

	for (unsigned i = 0; i < tasks; i++, entry = next_entry(masks, entry))
		count += strcspn(entry, ",") == length && strncmp(entry, own, length) == 0;
	return MAX(count, 1U);
}

void slurm_limit_budget(Budget *budget)
{
	unsigned allocated = number_in("SLURM_CPUS_ON_NODE");

	if (allocated && allocated < MIN(id_set_count(&budget->cpus), budget_cpu_limit(budget)))
		budget->quota = allocated;
}

static unsigned share_of_binding(const IdSet *mask, unsigned tasks, const char *masks)
{
	unsigned task = number_in("SLURM_LOCALID");
	unsigned alike = slurm_tasks_bound_alike(masks, tasks, task);
	IdSet bound = slurm_task_mask(masks, task);

	/* The prolog, or a wrapper, may have given the task its share since. */
	if (startswith(getenv("SLURM_CPU_BIND_TYPE") ?: "mask_cpu", "mask_cpu") &&
	    id_set_contains(&bound, mask))
		return ranks_in_part(mask, &bound, alike);
	return alike;
}

unsigned ranks_in_mask(const IdSet *mask)
{
	/* A batch script is no step, and has no such list. */
	const char *step = "SLURM_STEP_TASKS_PER_NODE",
		   *masks = getenv_nonempty("SLURM_CPU_BIND_LIST");
	unsigned ranks;

	ARRAY_FOREACH(variable, rank_count_variables, RANK_COUNT_VARIABLES)
		if ((ranks = number_in(*variable)) > 1)
			return share_of_launcher(mask, ranks, *variable);

	ranks = slurm_tasks_on_node(getenv(step) ?: "", number_in("SLURM_NODEID"));
	if (ranks <= 1)
		return 0;
	if (masks)
		return share_of_binding(mask, ranks, masks);
	return share_of_launcher(mask, ranks, step);
}
