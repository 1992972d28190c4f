/* Masks that are narrower than the job's, and masks that leave it. */
#include "client/commands/doctor/finding.h"
#include "lib/text.h"

#define EXCESS_THREADS 0.6
/* How much tighter than the job as a whole a mask must be, for it to be the fault. */
#define TIGHTER 1.25

/* The threads that can run nowhere but in one mask. */
typedef struct ThreadStack {
	const Thread *thread; /* whose mask it is */
	double demand, excess;
	unsigned count;
} ThreadStack;

static ThreadStack stack_of(const SampledJob *job, const Thread *thread)
{
	ThreadStack stack = { thread };

	ARRAY_FOREACH(other, job->threads, job->thread_count)
		if ((*other)->demand >= ACTIVE_DEMAND &&
		    id_set_contains(&thread->mask, &(*other)->mask)) {
			stack.demand += (*other)->demand;
			stack.count++;
		}
	stack.excess = stack.demand - id_set_count(&thread->mask);
	return stack;
}

static bool mask_came_earlier(const SampledJob *job, size_t index)
{
	for (size_t i = 0; i < index; i++)
		if (id_set_equal(&job->threads[i]->mask, &job->threads[index]->mask))
			return true;
	return false;
}

static ThreadStack worst_stack(const SampledJob *job)
{
	double evenly = job->demand / id_set_count(&job->cpus);
	ThreadStack worst = { .excess = EXCESS_THREADS };

	for (size_t i = 0; i < job->busy_count; i++) {
		const Thread *thread = job->threads[i];
		ThreadStack stack;

		if (mask_came_earlier(job, i))
			continue;
		stack = stack_of(job, thread);
		if (stack.excess > worst.excess &&
		    stack.demand / id_set_count(&thread->mask) > TIGHTER * evenly)
			worst = stack;
	}
	return worst;
}

static void add_once(PidList *pids, pid_t pid)
{
	if (!pid_list_has(pids, pid))
		(void)pid_list_add(pids, pid);
}

bool check_stacked(const SampledJob *job, Finding *finding)
{
	_cleanup_(pid_list_clear) PidList pids = {};
	ThreadStack stack = worst_stack(job);
	IdSet cpus = job->own_cpus;
	const JobMember *member;
	const char *variable;

	if (!stack.thread || id_set_contains(&stack.thread->mask, &cpus) ||
	    job->losses.waiting < stack.excess / 2)
		return false;
	/* Every narrow mask is widened, so that one command also undoes the other stacks. */
	for (size_t i = 0; i < job->thread_count; i++) {
		const Thread *thread = job->threads[i];

		if (thread->demand >= ACTIVE_DEMAND && !id_set_contains(&thread->mask, &cpus))
			add_once(&pids, thread->pid);
	}

	finding->harm = stack.excess / stack.demand;
	fprintf(finding->evidence, "%u busy threads are confined to %s, though the job has %s",
		stack.count, CPUS_TEXT(&stack.thread->mask), CPUS_TEXT(&cpus));
	if (fix_own_pinning(finding, job, &cpus, true))
		return true;
	fix_by_taskset(finding, &pids, &cpus);

	member = job_member(job, stack.thread->pid);
	variable = member_binding(member, VARIABLE_BINDS);
	if (variable) {
		fprintf(finding->evidence, "; the cause is %s=%.80s", variable,
			words_variable(&member->environment, variable));
		fprintf(finding->advice,
			"Unset %s for the next start: OpenMP binds the main thread with it, and "
			"every later thread and child inherits that.",
			variable);
	}
	return true;
}

static const Runtime *runtime_that_leaves(const SampledJob *job, pid_t pid)
{
	const Libraries *libraries = &job_member(job, pid)->libraries;

	ARRAY_FOREACH(library, libraries->items, libraries->count)
		if (library->runtime && library->runtime->leaves_mask)
			return library->runtime;
	return NULL;
}

/*
 * Without a lease, the main thread's mask stands for the one that the process was given. That is
 * wrong for a program which pins every thread to a core of its own, the main one too. Where an
 * option has it do so, a thread that takes no part in the work still has the first mask.
 */
static const IdSet *given_mask(const SampledJob *job, const JobMember *member, double *ret_demand)
{
	const Process *process = member->process;
	const Thread *first = NULL;
	bool pins = member_pinning(member).name;

	ARRAY_FOREACH(thread, process->threads, process->thread_count)
		if (!first && (pins ? thread->tid != process->pid && thread->demand < ACTIVE_DEMAND
				    : thread->tid == process->pid))
			first = thread;
	if (!first || member_binding(member, VARIABLE_BINDS) ||
	    member_binding(member, VARIABLE_WORKER_CPUS))
		return NULL;
	*ret_demand = 0;
	if (pins || runtime_that_leaves(job, process->pid) || member_was_started_pinned(member))
		return &first->mask;
	*ret_demand = ACTIVE_DEMAND;
	return host_count_cores(job->host, &first->mask) > 1 ? &first->mask : NULL;
}

/* A loan may have ended between the sample and the lease's reading, and the mask with it. */
static bool is_outside(const Thread *thread, const IdSet *home, bool leased)
{
	IdSet mask = thread->mask;

	if (leased && !id_set_contains(home, &mask))
		(void)affinity_get(thread->tid, &mask);
	return !id_set_contains(home, &mask);
}

typedef struct EscapedThreads {
	IdSet home, outside;
	PidList pids;
	unsigned count;
} EscapedThreads;

static void find_escapes(const SampledJob *job, const JobMember *member, EscapedThreads *escaped)
{
	double least = 0;
	const IdSet *home = job->lease ? &job->own_cpus : given_mask(job, member, &least);

	/* A fix sets one mask, so a process with another mask waits for the next run. */
	if (!home || (escaped->count && !id_set_equal(home, &escaped->home)))
		return;
	ARRAY_FOREACH(thread, member->process->threads, member->process->thread_count)
		if (thread->demand >= least && is_outside(thread, home, job->lease)) {
			escaped->home = *home;
			escaped->count++;
			id_set_unite(&escaped->outside, &thread->mask);
			add_once(&escaped->pids, thread->pid);
		}
}

bool check_escaped(const SampledJob *job, Finding *finding)
{
	const Runtime *runtime;
	EscapedThreads escaped = {};

	ARRAY_FOREACH(member, job->members, job->member_count)
		find_escapes(job, member, &escaped);
	if (!escaped.pids.count)
		return false;
	id_set_subtract(&escaped.outside, &escaped.home);
	runtime = runtime_that_leaves(job, escaped.pids.pids[0]);

	finding->harm = 0.3;
	fprintf(finding->evidence, "%u thread%s may run on %s, outside %s %s", escaped.count,
		plural(escaped.count), CPUS_TEXT(&escaped.outside),
		job->lease ? "its lease of" : "the mask that it was given,",
		CPUS_TEXT(&escaped.home));
	if (fix_own_pinning(finding, job, &escaped.home, false))
		runtime = NULL;
	else
		fix_by_taskset(finding, &escaped.pids, &escaped.home);
	if (runtime) {
		fprintf(finding->evidence, "; %s can pin its workers to any of the host's cores",
			runtime->name);
		say_how_to_size(finding->advice, job, host_count_cores(job->host, &escaped.home));
	}
	pid_list_clear(&escaped.pids);
	return true;
}
