/* Better cores that stand free: on another node, or in place of SMT siblings. */
#include "client/commands/doctor/finding.h"
#include "client/commands/doctor/idle.h"

#define CROWDED_HARM 0.2

bool check_crowded_node(const SampledJob *job, Finding *finding)
{
	unsigned cores = json_get_integer(job->lease, "cores"),
		 best = json_get_integer(job->lease, "best_cores");
	int node = (int)json_get_integer(job->lease, "better_node");
	pid_t pid = job_leased_pid(job);

	if (!json_get(job->lease, "better_node") || !job->busy_count)
		return false;
	finding->harm = MAX(1 - (double)cores / MAX(best, 1U), CROWDED_HARM);
	fprintf(finding->evidence,
		"other jobs leave it %u of its %u cores on node %s, while node %d has more free",
		json_has_text(job->lease, "kind", "shared") ? 0 : cores, best,
		json_get_string(job->lease, "mems"), node);
	finding->kind = FIX_COMMAND;
	fprintf(finding->fix, "%snumapin " BETTER_NODE_COMMAND, sudo_for(pid), pid, node);
	return true;
}

bool check_smt_shared(const SampledJob *job, Finding *finding)
{
	IdSet idle = idle_cpus(job), shared = {}, cpus = present_cpus(job);
	size_t wanted = MIN(job->busy_count, id_set_count(&cpus));

	for (size_t i = 0; i < job->busy_count && !id_set_is_empty(&idle); i++)
		for (size_t j = 0; j < i; j++)
			if (are_siblings(job->host, job->threads[i], job->threads[j])) {
				id_set_add(&shared, job->threads[i]->cpu);
				id_set_add(&shared, job->threads[j]->cpu);
			}
	if (id_set_is_empty(&shared))
		return false;

	finding->harm = SIBLING_HARM;
	fprintf(finding->evidence, "busy threads share cores as SMT siblings, on %s",
		CPUS_TEXT(&shared));
	say_idle(finding->evidence, &idle);

	cpus = one_cpu_a_core(job->host, &cpus);
	while (id_set_count(&cpus) < wanted && take_idle(job, &idle, &cpus))
		continue;
	/* With too few idle cores, some threads stay on siblings. */
	if (id_set_count(&cpus) < wanted) {
		cpus = host_siblings_of(job->host, &cpus);
		id_set_intersect(&cpus, &job->allowed);
	}
	fix_by_repin(finding, job, &cpus);
	return true;
}
