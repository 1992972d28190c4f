#include "client/commands/doctor/job.h"

#include "client/commands/doctor/settings.h"
#include "client/job/environment.h"
#include "client/observe/code.h"

/* Firmware reports a socket's own HBM as nearer than this, and other sockets as this or more. */
#define FAR_DISTANCE 20

const JobMember *job_member(const SampledJob *job, pid_t pid)
{
	ARRAY_FOREACH(member, job->members, job->member_count)
		if (member->process->pid == pid)
			return member;
	return NULL;
}

const char *member_binding(const JobMember *member, VariableRole role)
{
	const RuntimeVariable *variable;

	for (size_t i = 0; (variable = runtime_variable(i)); i++)
		if (variable->role == role &&
		    binding_is_on(words_variable(&member->environment, variable->name)))
			return variable->name;
	return NULL;
}

bool job_has_loaded(const SampledJob *job, const Runtime *runtime)
{
	ARRAY_FOREACH(member, job->members, job->member_count)
		if (libraries_find(&member->libraries, runtime))
			return true;
	return false;
}

const Runtime *job_runtime(const SampledJob *job)
{
	const Runtime *runtime;

	for (size_t i = 0; (runtime = runtime_at(i)); i++)
		if (job_has_loaded(job, runtime))
			break;
	return runtime;
}

/* A shell puts the program that it starts into "_", and a launcher passes that on. */
bool member_was_started_pinned(const JobMember *member)
{
	const char *name = basename(words_variable(&member->environment, "_") ?: "");

	return streq(name, "taskset") || streq(name, "numactl");
}

unsigned job_busy_processes(const SampledJob *job)
{
	unsigned count = 0;

	ARRAY_FOREACH(member, job->members, job->member_count)
		count += member->process->demand >= BUSY_DEMAND;
	return count;
}

bool member_has_hooks(const JobMember *member)
{
	return libraries_named(&member->libraries, "libnumapin-follow");
}

static void read_private_parts(SampledJob *job)
{
	unsigned refused = 0;
	int cause = 0;

	ARRAY_FOREACH(member, job->members, job->member_count) {
		pid_t pid = member->process->pid;
		int r = libraries_read(pid, &member->libraries);

		(void)words_read(pid, "cmdline", &member->arguments);
		if (r >= 0)
			r = words_read(pid, "environ", &member->environment);
		if (r < 0 && r != -ENOENT && r != -ESRCH) {
			refused++;
			cause = -r;
		}
	}
	if (refused)
		host_note_unread(
			job->host,
			"the libraries, variables and pages of %u process%s of job %d: %s%s",
			refused, refused == 1 ? "" : "es", job->root->process->pid, strerror(cause),
			cause == EACCES ? "; run doctor as their owner, or as root" : "");
}

static int by_demand(const void *a, const void *b)
{
	const Thread *first = *(const Thread *const *)a, *second = *(const Thread *const *)b;

	return (first->demand < second->demand) - (first->demand > second->demand)
		       ?: first->tid - second->tid;
}

static int list_threads(SampledJob *job)
{
	ARRAY_FOREACH(member, job->members, job->member_count) {
		const Process *process = member->process;

		job->demand += process->demand;
		ARRAY_FOREACH(thread, process->threads, process->thread_count) {
			if (ARRAY_APPEND(job->threads, job->thread_count, thread) < 0)
				return -ENOMEM;
			job->busy_count += thread_is_busy(thread);
			id_set_unite(&job->cpus, &thread->mask);
		}
	}
	if (job->thread_count)
		qsort(job->threads, job->thread_count, sizeof(Thread *), by_demand);
	return 0;
}

/*
 * Guesses the mask that the job started with. OpenMP binds the main thread to one core as it loads,
 * and llama.cpp binds it to the mask in its options. The original mask is then lost, so use that of
 * the nearest ancestor with a wider one.
 */
static void guess_first_mask(SampledJob *job)
{
	ProcWalk ancestor = { job->root->process->pid };
	bool bound = member_binding(job->root, VARIABLE_BINDS) &&
		     host_count_cores(job->host, &job->cpus) == 1;
	bool pinned = member_pinning(job->root).name && !member_was_started_pinned(job->root) &&
		      job->busy_count > id_set_count(&job->cpus);
	IdSet mask;

	if (!bound && !pinned)
		return;
	while (proc_ascend(&ancestor) && affinity_get(ancestor.pid, &mask) >= 0) {
		id_set_intersect(&mask, &job->allowed);
		if (!id_set_contains(&job->cpus, &mask)) {
			if (id_set_contains(&mask, &job->cpus))
				job->cpus = mask;
			return;
		}
	}
}

/* The nodes on which a process works: for a busy thread that is not pinned, where it is now. */
static IdSet working_nodes(const Host *host, const Process *process)
{
	IdSet busy = {}, all = {};

	ARRAY_FOREACH(thread, process->threads, process->thread_count) {
		IdSet nodes = host_nodes_of(host, &thread->mask);

		id_set_unite(&all, &nodes);
		if (thread_is_busy(thread) && id_set_contains(&nodes, &host->cpu_nodes))
			id_set_add(&busy, host->node_of_cpu[thread->cpu]);
		else if (thread_is_busy(thread))
			id_set_unite(&busy, &nodes);
	}
	return id_set_is_empty(&busy) ? all : busy;
}

/*
 * The nodes that count as local: the lease's memory nodes, the nodes nearest to the job's threads
 * and leased cores, and their sockets' HBM.
 */
static IdSet local_memory(const SampledJob *job, const IdSet *working)
{
	const Host *host = job->host;
	IdSet leased = status_lease_mask(job->lease), homes = host_nodes_of(host, &leased);
	IdSet local = status_meant_nodes(job->lease, &host->cpu_nodes);

	id_set_unite(&homes, working);
	ID_SET_FOREACH(from, &homes) {
		int least = INT_MAX;

		ID_SET_FOREACH(node, &host->memory_nodes)
			least = MIN(least, host_distance(from, node));
		ID_SET_FOREACH(node, &host->memory_nodes)
			if (host_distance(from, node) == least ||
			    (!id_set_has(&host->cpu_nodes, node) &&
			     host_distance(from, node) < FAR_DISTANCE))
				id_set_add(&local, node);
	}
	return local;
}

static void read_pages(SampledJob *job)
{
	ARRAY_FOREACH(member, job->members, job->member_count) {
		IdSet working = working_nodes(job->host, member->process);
		IdSet local = local_memory(job, &working);

		/* read_private_parts() has reported a refusal already. */
		(void)pages_add(&job->pages, member->process->pid, &local);
		if (!job->busy_count || member->process->demand >= BUSY_DEMAND)
			id_set_unite(&job->nodes, &working);
	}
}

static void count_hit(pid_t pid, uintptr_t address, void *userdata)
{
	JobMember *member = (JobMember *)job_member(userdata, pid);
	Library *library = libraries_at(&member->libraries, address);

	member->hits++;
	if (library)
		library->hits++;
}

static void find_hot_code(SampledJob *job)
{
	size_t active = 0;

	while (active < job->thread_count && job->threads[active]->demand >= ACTIVE_DEMAND)
		active++;
	if (!code_sample(job->threads, active, count_hit, job) && job_runtime(job) &&
	    job->busy_count > 1)
		host_note_unread(job->host,
				 "which pools of job %d work, and whether they spin: "
				 "perf_event_open is refused; run doctor as root",
				 job->root->process->pid);
}

static int job_complete(SampledJob *job)
{
	IdSet leased = job_is_placed(job) ? status_lease_mask(job->lease) : (IdSet){};
	pid_t pid;

	job->root = job->members;
	ARRAY_FOREACH(member, job->members, job->member_count)
		if (member->process->stat.start_time < job->root->process->stat.start_time)
			job->root = member;
	pid = job->root->process->pid;
	read_private_parts(job);
	if (list_threads(job) < 0)
		return -ENOMEM;

	job->quota = cgroup_cpu_quota("", pid, NULL);
	if (cgroup_cpuset("", pid, &job->allowed) < 0)
		job->allowed = job->host->online;
	id_set_unite(&job->cpus, &leased);
	if (!job->lease)
		guess_first_mask(job);
	job->own_cpus = job_is_placed(job) ? leased : job->cpus;
	if (id_set_count(&job->host->memory_nodes) > 1)
		read_pages(job);
	find_hot_code(job);
	job->losses = losses_of(job);
	if (losses_are_loading(&job->losses))
		host_note_unread(job->host,
				 "how job %d will run: it is still filling its memory; "
				 "look again afterwards",
				 pid);
	return 0;
}

bool jobs_have(const SampledJobs *jobs, pid_t pid)
{
	ARRAY_FOREACH(job, jobs->items, jobs->count)
		if (job_member(job, pid))
			return true;
	return false;
}

static int add_member(SampledJobs *jobs, size_t first, const SampledJob *blank,
		      const Process *process)
{
	SampledJob *job;
	size_t i = first;

	while (i < jobs->count && jobs->items[i].lease != blank->lease)
		i++;
	if (i == jobs->count && ARRAY_APPEND(jobs->items, jobs->count, *blank) < 0)
		return -ENOMEM;
	job = &jobs->items[i];
	return ARRAY_APPEND(job->members, job->member_count, (JobMember){ process });
}

int jobs_add_tree(SampledJobs *jobs, const Host *host, pid_t pid, bool named)
{
	_cleanup_(pid_list_clear) PidList tree = {};
	const Sample *sample = &host->sample;
	size_t first = jobs->count;
	int r = host_list_job(host, pid, named, &tree);

	if (r < 0)
		return r;
	r = proc_add_descendants(&tree);
	if (r < 0)
		return r;
	/* Add children that have ended since the sample, or they would look like other jobs. */
	ARRAY_FOREACH(process, sample->processes, sample->process_count)
		if (pid_list_has(&tree, process->stat.parent) &&
		    !pid_list_has(&tree, process->pid) && pid_list_add(&tree, process->pid) < 0)
			return -ENOMEM;

	ARRAY_FOREACH(process, sample->processes, sample->process_count) {
		SampledJob blank = { .host = host, .named = named };

		if (!process->thread_count || process->stat.kernel_thread ||
		    !pid_list_has(&tree, process->pid) || jobs_have(jobs, process->pid))
			continue;
		blank.lease = status_find_lease(host->status, process->pid);
		if (add_member(jobs, first, &blank, process) < 0)
			return -ENOMEM;
	}
	for (size_t i = first; i < jobs->count; i++)
		if (job_complete(&jobs->items[i]) < 0)
			return -ENOMEM;
	return 0;
}

void jobs_clear(SampledJobs *jobs)
{
	ARRAY_FOREACH(job, jobs->items, jobs->count) {
		ARRAY_FOREACH(member, job->members, job->member_count) {
			words_clear(&member->arguments);
			words_clear(&member->environment);
			libraries_clear(&member->libraries);
		}
		free(job->members);
		free(job->threads);
		pages_clear(&job->pages);
	}
	free(jobs->items);
	*jobs = (SampledJobs){};
}

pid_t job_leased_pid(const SampledJob *job)
{
	const Process *holder =
		sample_find(&job->host->sample, (pid_t)json_get_integer(job->lease, "pid"));

	return (holder ?: job->root->process)->pid;
}

const Library *job_hot_file(const SampledJob *job)
{
	const JobMember *member =
		job->thread_count ? job_member(job, job->threads[0]->pid) : job->root;

	ARRAY_FOREACH(library, member->libraries.items, member->libraries.count)
		if (member->hits >= HITS_MIN && 2 * library->hits > member->hits)
			return library;
	return NULL;
}
