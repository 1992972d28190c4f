/* Thread counts for a container without a lease. */
#include "containers/container.h"
#include "lib/file.h"

#define CPU_FOLDER "/sys/devices/system/cpu"

/* Counts physical cores, up to `most`. More than one thread a core would be slower. */
static unsigned count_cores(IdSet cpus, unsigned most)
{
	unsigned count = 0;

	for (int cpu; count < most && (cpu = id_set_first(&cpus)) >= 0; count++) {
		IdSet siblings = {};
		char path[128];

		snprintf(path, sizeof(path), CPU_FOLDER "/cpu%d/topology/thread_siblings_list",
			 cpu);
		(void)file_read_id_set(path, &siblings);
		id_set_add(&siblings, cpu);
		id_set_subtract(&cpus, &siblings);
	}
	return count;
}

static int set_unless_own(Variables *variables, const char *name, unsigned count)
{
	const char *own = variable_get(variables, name);
	char text[16];

	snprintf(text, sizeof(text), "%u", count);
	return own && own[0] ? 0 : variable_set(variables, name, text);
}

int container_set_counts(Container *container)
{
	const Request *request = &container->request;
	Variables *variables = container->variables;
	unsigned most = MIN(container->cpu_limit ?: UINT_MAX, request->cores ?: UINT_MAX), threads;
	IdSet cpus = container->budget.cpus;
	const RuntimeVariable *variable;
	int r = 0;

	if (container->threads == WISH_NO || (most == UINT_MAX && !request->threads))
		return 0;
	if (id_set_is_empty(&cpus) && file_read_id_set(CPU_FOLDER "/online", &cpus) < 0)
		return 0;
	threads = request->threads ?: MAX(count_cores(cpus, most) / request_workers(request), 1U);
	for (size_t i = 0; r >= 0 && (variable = runtime_variable(i)); i++)
		if (variable->rival && variable_get(variables, variable->rival))
			continue;
		else if (variable->role == VARIABLE_THREADS)
			r = set_unless_own(variables, variable->name,
					   MIN(threads, variable->most ?: threads));
		else if (variable->role == VARIABLE_CPUS)
			r = set_unless_own(variables, variable->name,
					   MIN(most, id_set_count(&cpus)));
	return r < 0 ? r : set_unless_own(variables, "NUMAPIN_THREADS", threads);
}
