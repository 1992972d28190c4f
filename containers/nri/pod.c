#include "containers/nri/pod.h"

#include "client/job/programs.h"
#include "containers/changes.h"

#define SHARES_PER_CPU 1024
#define SHARES_MAX 262144

json_t *pod_summary(const Nri__Pod *pod)
{
	const char *parent = pod->platform ? pod->platform->cgroup_parent : "";
	json_t *annotations = json_object();

	for (size_t i = 0; i < pod->n_annotations; i++)
		if (startswith(pod->annotations[i]->key, "numapin.io/"))
			json_object_set_new(annotations, pod->annotations[i]->key,
					    json_text(pod->annotations[i]->value));
	return json_pack("{s:o,s:b,s:o}", "name", json_text(pod->name), "guaranteed",
			 !strstr(parent, "burstable") && !strstr(parent, "besteffort"),
			 "annotations", annotations);
}

static int64_t value_of(const Nri__Number *number)
{
	return number ? number->value : 0;
}

/*
 * kubelet's policy "static" gives every container a cpuset. It is exclusive for a Guaranteed pod's
 * request of whole CPUs, and else a pool from which kubelet takes CPUs for others at any time.
 */
static bool is_exclusive(const json_t *pod, const Nri__Cpu *cpu, unsigned cpu_count)
{
	return json_get_boolean(pod, "guaranteed") &&
	       value_of(cpu->shares) == MIN((int64_t)cpu_count * SHARES_PER_CPU, SHARES_MAX);
}

static bool has_cpuset_of_its_lease(const Container *container)
{
	IdSet leased = {};

	(void)id_set_parse(variable_get(container->variables, "NUMAPIN_CPUS") ?: "", &leased);
	return id_set_equal(&leased, &container->budget.cpus);
}

static int read_command(const Nri__Container *described, Container *container)
{
	_cleanup_(freep) char **words = calloc(described->n_args + 1, sizeof(*words));

	container->variables = json_object();
	if (!words || !container->variables)
		return -ENOMEM;
	for (size_t i = 0; i < described->n_args; i++)
		words[i] = described->args[i];
	for (size_t i = 0; i < described->n_env; i++)
		if (variables_add(container->variables, described->env[i]) < 0)
			return -ENOMEM;
	container->guess = recognise_program(words, container->variables);
	return 0;
}

int pod_read_container(const json_t *pod, const Nri__Container *described, bool is_running,
		       Container *container, Error *error)
{
	const Nri__Resources *resources =
		described->platform ? described->platform->resources : NULL;
	const Nri__Cpu unlimited = NRI__CPU__INIT;
	const Nri__Cpu *cpu = resources && resources->cpu ? resources->cpu : &unlimited;
	Budget *budget = &container->budget;
	unsigned cpu_count;
	bool exclusive;
	int r;

	*container = (Container){ described->id, .keeps_counts = true };
	snprintf(container->name, sizeof(container->name), "%.42s/%s", json_get_string(pod, "name"),
		 described->name);
	r = read_command(described, container);
	if (r < 0)
		return r;
	if (id_set_parse(cpu->cpus, &budget->cpus) < 0 ||
	    id_set_parse(cpu->mems, &budget->mems) < 0)
		return 0;
	cpu_count = id_set_count(&budget->cpus);
	exclusive = cpu_count && is_exclusive(pod, cpu, cpu_count);
	container_set_quota(container, (double)value_of(cpu->quota), (double)value_of(cpu->period));
	if (exclusive && !container->cpu_limit)
		container->cpu_limit = cpu_count;
	if (resources && resources->memory)
		container->memory_limit = value_of(resources->memory->limit);
	r = container_read_wishes(container, json_get(pod, "annotations"), described->name, error);
	if (r < 0)
		return r;
	return container->asks &&
	       (!cpu_count || exclusive || (is_running && has_cpuset_of_its_lease(container)));
}
