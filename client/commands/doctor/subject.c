#include "client/commands/doctor/subject.h"

#include "client/job/environment.h"

/* Firmware puts a socket's own HBM below this distance, and other sockets from it on. */
#define FAR_DISTANCE 20

const Member *subject_member(const Subject *subject, pid_t pid)
{
	ARRAY_FOREACH(member, subject->members, subject->member_count)
		if (member->process->pid == pid)
			return member;
	return NULL;
}

const char *member_binding(const Member *member, VariableRole role)
{
	const RuntimeVariable *variable;

	for (size_t i = 0; (variable = runtime_variable(i)); i++)
		if (variable->role == role &&
		    binding_is_on(words_variable(&member->environment, variable->name)))
			return variable->name;
	return NULL;
}

static void read_private_parts(Subject *subject)
{
	unsigned refused = 0;
	int cause = 0;

	ARRAY_FOREACH(member, subject->members, subject->member_count) {
		pid_t pid = member->process->pid;
		int r = libraries_add(&subject->libraries, pid);

		if (r >= 0)
			r = words_read(pid, "environ", &member->environment);
		if (r < 0 && r != -ENOENT && r != -ESRCH) {
			refused++;
			cause = -r;
		}
	}
	if (refused)
		host_note_unread(
			subject->host,
			"the libraries, variables and pages of %u process%s of job %d: %s%s",
			refused, refused == 1 ? "" : "es", subject->root->process->pid,
			strerror(cause),
			cause == EACCES ? "; run doctor as their owner, or as root" : "");
}

static int by_demand(const void *a, const void *b)
{
	const Thread *first = *(const Thread *const *)a, *second = *(const Thread *const *)b;

	return (first->demand < second->demand) - (first->demand > second->demand)
		       ?: first->tid - second->tid;
}

static int list_threads(Subject *subject)
{
	ARRAY_FOREACH(member, subject->members, subject->member_count) {
		const Process *process = member->process;

		subject->demand += process->demand;
		ARRAY_FOREACH(thread, process->threads, process->thread_count) {
			if (!ARRAY_GROW(subject->threads, subject->thread_count))
				return -ENOMEM;
			subject->threads[subject->thread_count++] = thread;
			subject->busy_count += thread_is_busy(thread);
			id_set_unite(&subject->cpus, &thread->mask);
		}
	}
	if (subject->thread_count)
		qsort(subject->threads, subject->thread_count, sizeof(Thread *), by_demand);
	return 0;
}

/*
 * OpenMP binds the main thread to one core as it loads, and the mask that the job started with is
 * then on record nowhere. The nearest ancestor with a wider one is the best guess.
 */
static void guess_first_mask(Subject *subject)
{
	ProcWalk ancestor = { subject->root->process->pid };
	const char *variable = member_binding(subject->root, VARIABLE_BINDS);
	IdSet mask;

	if (!variable || host_count_cores(subject->host, &subject->cpus) != 1)
		return;
	while (proc_ascend(&ancestor) && affinity_get(ancestor.pid, &mask) >= 0) {
		id_set_intersect(&mask, &subject->allowed);
		if (!id_set_contains(&subject->cpus, &mask)) {
			if (id_set_contains(&mask, &subject->cpus))
				subject->cpus = mask;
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

/* With the nearest memory of a node that has none, and with HBM. */
static IdSet local_memory(const Subject *subject, const IdSet *working)
{
	const Host *host = subject->host;
	IdSet local = json_get_id_set(subject->lease, "mems");

	ID_SET_FOREACH(from, working) {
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

static void read_pages(Subject *subject)
{
	ARRAY_FOREACH(member, subject->members, subject->member_count) {
		IdSet working = working_nodes(subject->host, member->process);
		IdSet local = local_memory(subject, &working);

		/* Whoever may not read this has been told so with the libraries. */
		(void)pages_add(&subject->pages, member->process->pid, &local);
		if (!subject->busy_count || member->process->demand >= BUSY_DEMAND)
			id_set_unite(&subject->nodes, &working);
	}
}

static int subject_complete(Subject *subject)
{
	IdSet leased = json_get_id_set(subject->lease, "cpus");
	pid_t pid;

	subject->root = subject->members;
	ARRAY_FOREACH(member, subject->members, subject->member_count)
		if (member->process->stat.start_time < subject->root->process->stat.start_time)
			subject->root = member;
	pid = subject->root->process->pid;
	read_private_parts(subject);
	if (list_threads(subject) < 0)
		return -ENOMEM;

	subject->quota = cgroup_cpu_quota("", pid, NULL);
	if (cgroup_cpuset("", pid, &subject->allowed) < 0)
		subject->allowed = subject->host->online;
	id_set_unite(&subject->cpus, &leased);
	if (!subject->lease)
		guess_first_mask(subject);
	subject->own_cpus = subject->lease ? leased : subject->cpus;
	if (id_set_count(&subject->host->memory_nodes) > 1)
		read_pages(subject);
	return 0;
}

bool subjects_have(const Subjects *subjects, pid_t pid)
{
	ARRAY_FOREACH(subject, subjects->items, subjects->count)
		if (subject_member(subject, pid))
			return true;
	return false;
}

static int add_member(Subjects *subjects, size_t first, const Subject *draft,
		      const Process *process)
{
	Subject *subject;
	size_t i = first;

	while (i < subjects->count && subjects->items[i].lease != draft->lease)
		i++;
	if (i == subjects->count) {
		if (!ARRAY_GROW(subjects->items, subjects->count))
			return -ENOMEM;
		subjects->items[subjects->count++] = *draft;
	}
	subject = &subjects->items[i];
	if (!ARRAY_GROW(subject->members, subject->member_count))
		return -ENOMEM;
	subject->members[subject->member_count++] = (Member){ process };
	return 0;
}

int subjects_add_tree(Subjects *subjects, const Host *host, pid_t pid, bool named)
{
	_cleanup_(pid_list_clear) PidList tree = {};
	const Sample *sample = &host->sample;
	size_t first = subjects->count;
	int r = host_list_job(host, pid, named, &tree);

	if (r < 0)
		return r;
	r = proc_add_descendants(&tree);
	if (r < 0)
		return r;

	ARRAY_FOREACH(process, sample->processes, sample->process_count) {
		Subject draft = { .host = host, .named = named };

		if (!process->thread_count || process->stat.kernel_thread ||
		    !pid_list_has(&tree, process->pid) || subjects_have(subjects, process->pid))
			continue;
		draft.lease = members_find_lease(host->status, process->pid);
		if (add_member(subjects, first, &draft, process) < 0)
			return -ENOMEM;
	}
	for (size_t i = first; i < subjects->count; i++)
		if (subject_complete(&subjects->items[i]) < 0)
			return -ENOMEM;
	return 0;
}

void subjects_clear(Subjects *subjects)
{
	ARRAY_FOREACH(subject, subjects->items, subjects->count) {
		ARRAY_FOREACH(member, subject->members, subject->member_count)
			words_clear(&member->environment);
		free(subject->members);
		free(subject->threads);
		libraries_clear(&subject->libraries);
		pages_clear(&subject->pages);
	}
	free(subjects->items);
	*subjects = (Subjects){};
}
