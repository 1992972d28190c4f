/* Cores that are shared, with other programs or between siblings, while others stand idle. */
#include "client/commands/doctor/finding.h"
#include "lib/text.h"

#define WAITING_SHARE 0.2
#define RIVAL_DEMAND 0.25
#define RIVALS_NAMED 4
#define SIBLING_HARM 0.35

static IdSet one_cpu_a_core(const Host *host, const IdSet *cpus)
{
	IdSet seen = {}, chosen = {};

	ID_SET_FOREACH(cpu, cpus)
		if (!id_set_has(&seen, host->core_of_cpu[cpu])) {
			id_set_add(&seen, host->core_of_cpu[cpu]);
			id_set_add(&chosen, cpu);
		}
	return chosen;
}

/* One CPU of each idle core that the job could be given. */
static IdSet idle_cpus(const SampledJob *job)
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

/* The CPUs that a move starts from: the job's, or where it is not pinned, those that it uses. */
static IdSet present_cpus(const SampledJob *job)
{
	IdSet cpus = {};

	if (job->lease || !id_set_contains(&job->cpus, &job->allowed))
		return job->own_cpus;
	for (size_t i = 0; i < job->busy_count; i++)
		id_set_add(&cpus, job->threads[i]->cpu);
	return cpus;
}

/* Adds the idle CPU that is nearest to the busiest thread. Returns false when none is left. */
static bool take_idle(const SampledJob *job, const IdSet *idle, IdSet *cpus)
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

static void say_idle(FILE *stream, const IdSet *idle)
{
	unsigned count = id_set_count(idle);

	fprintf(stream, ", while %u core%s idle (%s)", count, count == 1 ? " is" : "s are",
		CPUS_TEXT(idle));
}

/* A thread that was seen on a sibling once may only have been passing. */
static bool are_siblings(const Host *host, const Thread *a, const Thread *b)
{
	IdSet masks = a->mask;

	if (host->core_of_cpu[a->cpu] != host->core_of_cpu[b->cpu] || a->cpu == b->cpu)
		return false;
	id_set_unite(&masks, &b->mask);
	return (!a->moved && !b->moved) || host_count_cores(host, &masks) == 1;
}

/* The share of a thread's speed that another one takes. */
static double slowdown_by(const Host *host, const Thread *thread, const Thread *rival)
{
	double waited = thread->demand - thread->usage;

	if (rival->demand < RIVAL_DEMAND)
		return 0;
	if (rival->cpu == thread->cpu)
		return waited >= WAITING_SHARE ? waited : 0;
	return thread_is_busy(rival) && are_siblings(host, thread, rival) ? SIBLING_HARM : 0;
}

/* Adds the CPUs on which a process is in the job's way, and returns the worst that it does. */
static double add_contested_cpus(const SampledJob *job, const Process *process, IdSet *contested)
{
	double worst = 0;

	ARRAY_FOREACH(rival, process->threads, process->thread_count)
		for (size_t i = 0; i < job->busy_count; i++) {
			double lost = slowdown_by(job->host, job->threads[i], rival);

			if (lost > 0)
				id_set_add(contested, job->threads[i]->cpu);
			worst = MAX(worst, lost);
		}
	return worst;
}

static IdSet cpus_away_from(const SampledJob *job, const IdSet *contested, const IdSet *idle)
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

bool check_overlap(const SampledJob *job, Finding *finding)
{
	const Sample *sample = &job->host->sample;
	IdSet idle = idle_cpus(job), contested = {}, cpus;
	unsigned rivals = 0;

	if (id_set_is_empty(&idle))
		return false;
	ARRAY_FOREACH(process, sample->processes, sample->process_count) {
		double lost;

		if (process->demand < RIVAL_DEMAND || job_member(job, process->pid))
			continue;
		lost = add_contested_cpus(job, process, &contested);
		finding->harm = MAX(finding->harm, lost);
		if (lost > 0 && rivals++ < RIVALS_NAMED)
			fprintf(finding->evidence, "%s%s (%d)", rivals > 1 ? ", " : "",
				process->stat.name, process->pid);
	}
	if (!rivals)
		return false;
	if (rivals > RIVALS_NAMED)
		fprintf(finding->evidence, " and %u more", rivals - RIVALS_NAMED);
	fprintf(finding->evidence, " %s busy on the core%s of its %s", rivals == 1 ? "is" : "are",
		plural(id_set_count(&contested)), CPUS_TEXT(&contested));
	say_idle(finding->evidence, &idle);
	cpus = cpus_away_from(job, &contested, &idle);
	fix_by_repin(finding, job, &cpus);
	return true;
}

bool check_crowded_node(const SampledJob *job, Finding *finding)
{
	unsigned cores = json_get_integer(job->lease, "cores"),
		 best = json_get_integer(job->lease, "best_cores");
	int node = (int)json_get_integer(job->lease, "better_node");
	pid_t pid = job_leased_pid(job);

	if (!json_get(job->lease, "better_node") || !job->busy_count)
		return false;
	finding->harm = MAX(1 - (double)cores / MAX(best, 1U), WAITING_SHARE);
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
