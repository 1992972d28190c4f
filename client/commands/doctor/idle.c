#include "client/commands/doctor/idle.h"

#include "client/output/drawing.h"
#include "lib/text.h"

IdSet one_cpu_a_core(const Host *host, const IdSet *cpus)
{
	IdSet seen = {}, chosen = {};

	ID_SET_FOREACH(cpu, cpus)
		if (!id_set_has(&seen, host->core_of_cpu[cpu])) {
			id_set_add(&seen, host->core_of_cpu[cpu]);
			id_set_add(&chosen, cpu);
		}
	return chosen;
}

IdSet idle_cpus(const SampledJob *job)
{
	const Host *host = job->host;
	IdSet cpus = host->status ? json_get_id_set(host->status, "free_cpus") : host->online;
	IdSet leased = status_lease_mask(job->lease), working = {};

	id_set_subtract(&cpus, &host->isolated);
	id_set_unite(&cpus, &leased);
	id_set_intersect(&cpus, &job->allowed);
	ID_SET_FOREACH(cpu, &host->online)
		if (host->sample.cpus[cpu].load > IDLE_LOAD)
			id_set_add(&working, cpu);
	for (size_t i = 0; i < job->busy_count; i++)
		id_set_add(&working, job->threads[i]->cpu);
	working = host_siblings_of(host, &working);
	id_set_subtract(&cpus, &working);
	return one_cpu_a_core(host, &cpus);
}

IdSet present_cpus(const SampledJob *job)
{
	IdSet cpus = {};

	if (job->lease || !id_set_contains(&job->cpus, &job->allowed))
		return job->own_cpus;
	for (size_t i = 0; i < job->busy_count; i++)
		id_set_add(&cpus, job->threads[i]->cpu);
	return cpus;
}

bool take_idle(const SampledJob *job, const IdSet *idle, IdSet *cpus)
{
	const Host *host = job->host;
	int home = host->node_of_cpu[job->threads[0]->cpu], best = -1, least = INT_MAX;
	IdSet taken = host_cores_of(host, cpus);

	ID_SET_FOREACH(cpu, idle) {
		int distance = host_distance(home, host->node_of_cpu[cpu]);

		if (distance < least && !id_set_has(&taken, host->core_of_cpu[cpu])) {
			least = distance;
			best = cpu;
		}
	}
	id_set_add(cpus, best);
	return best >= 0;
}

void say_idle(FILE *stream, const IdSet *idle)
{
	unsigned count = id_set_count(idle);

	fprintf(stream, ", while %u core%s idle (%s)", count, count == 1 ? " is" : "s are",
		CPUS_TEXT(idle));
}

bool are_siblings(const Host *host, const Thread *a, const Thread *b)
{
	IdSet masks = a->mask;

	if (host->core_of_cpu[a->cpu] != host->core_of_cpu[b->cpu] || a->cpu == b->cpu)
		return false;
	id_set_unite(&masks, &b->mask);
	return (!a->moved && !b->moved) || host_count_cores(host, &masks) == 1;
}

IdSet cpus_away_from(const SampledJob *job, const IdSet *contested, const IdSet *idle)
{
	IdSet cpus = present_cpus(job), cores = host_cores_of(job->host, contested);

	ID_SET_FOREACH(core, &cores) {
		IdSet rest, siblings = {};
		bool replaced = take_idle(job, idle, &cpus);

		id_set_add(&siblings, core);
		siblings = host_siblings_of(job->host, &siblings);
		rest = cpus;
		id_set_subtract(&rest, &siblings);
		/* A shared core is better than none. */
		if (replaced || id_set_count(&rest) >= job->busy_count)
			cpus = rest;
	}
	return cpus;
}
