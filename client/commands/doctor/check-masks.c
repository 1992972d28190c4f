/* Masks that are narrower than the job's, and masks that leave it. */
#include "client/commands/doctor/wording.h"
#include "lib/text.h"

#define EXCESS_THREADS 0.6
/* How much tighter than the job as a whole a mask must be, for it to be the fault. */
#define TIGHTER 1.25
#define ACTIVE_DEMAND 0.05

/* The threads that can run nowhere but in one mask. */
typedef struct Pile {
	const Thread *thread; /* whose mask it is */
	double demand, excess;
	unsigned count;
} Pile;

static bool is_in_pile(const Thread *thread, const IdSet *mask)
{
	return thread->demand >= ACTIVE_DEMAND && id_set_contains(mask, &thread->mask);
}

static Pile pile_of(const Subject *subject, const Thread *thread)
{
	Pile pile = { thread };

	ARRAY_FOREACH(other, subject->threads, subject->thread_count)
		if (is_in_pile(*other, &thread->mask)) {
			pile.demand += (*other)->demand;
			pile.count++;
		}
	pile.excess = pile.demand - id_set_count(&thread->mask);
	return pile;
}

static bool mask_came_earlier(const Subject *subject, size_t index)
{
	for (size_t i = 0; i < index; i++)
		if (id_set_equal(&subject->threads[i]->mask, &subject->threads[index]->mask))
			return true;
	return false;
}

static Pile worst_pile(const Subject *subject)
{
	double evenly = subject->demand / id_set_count(&subject->cpus);
	Pile worst = { .excess = EXCESS_THREADS };

	for (size_t i = 0; i < subject->busy_count; i++) {
		const Thread *thread = subject->threads[i];
		Pile pile;

		if (mask_came_earlier(subject, i))
			continue;
		pile = pile_of(subject, thread);
		if (pile.excess > worst.excess &&
		    pile.demand / id_set_count(&thread->mask) > TIGHTER * evenly)
			worst = pile;
	}
	return worst;
}

static void add_once(PidList *pids, pid_t pid)
{
	if (!pid_list_has(pids, pid))
		(void)pid_list_add(pids, pid);
}

bool check_stacked(const Subject *subject, Finding *finding)
{
	_cleanup_(pid_list_clear) PidList pids = {};
	Pile pile = worst_pile(subject);
	IdSet cpus = subject->own_cpus;
	const Member *member;
	const char *variable;

	if (!pile.thread || id_set_contains(&pile.thread->mask, &cpus))
		return false;
	/* Every narrow mask is widened, so that one command also undoes the other piles. */
	for (size_t i = 0; i < subject->thread_count; i++) {
		const Thread *thread = subject->threads[i];

		if (thread->demand >= ACTIVE_DEMAND && !id_set_contains(&thread->mask, &cpus))
			add_once(&pids, thread->pid);
	}

	finding->harm = pile.excess / pile.demand;
	fprintf(finding->evidence, "%u busy threads are confined to ", pile.count);
	say_cpus(finding->evidence, &pile.thread->mask);
	fputs(", though the job has ", finding->evidence);
	say_cpus(finding->evidence, &cpus);
	fix_by_taskset(finding, &pids, &cpus);

	member = subject_member(subject, pile.thread->pid);
	variable = member_binding(member, VARIABLE_BINDS);
	if (variable) {
		fprintf(finding->evidence, "; the cause is %s=%.80s", variable,
			words_variable(&member->environment, variable));
		fprintf(finding->advice,
			"Unset %s for the next start: OpenMP binds the main thread with it, and "
			"every "
			"later thread and child inherits that.",
			variable);
	}
	return true;
}

static const Runtime *runtime_that_leaves(const Subject *subject, pid_t pid)
{
	ARRAY_FOREACH(library, subject->libraries.items, subject->libraries.count)
		if (library->pid == pid && library->runtime->leaves_mask)
			return library->runtime;
	return NULL;
}

/* A shell puts the program that it starts into "_", and a launcher passes that on. */
static bool was_started_pinned(const Member *member)
{
	const char *name = basename(words_variable(&member->environment, "_") ?: "");

	return streq(name, "taskset") || streq(name, "numactl");
}

/*
 * Without a lease, the main thread's mask stands for the one that the process was given. That is
 * wrong for a program which pins every thread to a core of its own, the main one too.
 */
static const IdSet *given_mask(const Subject *subject, const Member *member, double *ret_demand)
{
	const Process *process = member->process;
	const Thread *first = NULL;

	ARRAY_FOREACH(thread, process->threads, process->thread_count)
		if (thread->tid == process->pid)
			first = thread;
	if (!first || member_binding(member, VARIABLE_BINDS) ||
	    member_binding(member, VARIABLE_WORKER_CPUS))
		return NULL;
	*ret_demand = 0;
	if (runtime_that_leaves(subject, process->pid) || was_started_pinned(member))
		return &first->mask;
	*ret_demand = ACTIVE_DEMAND;
	return host_count_cores(subject->host, &first->mask) > 1 ? &first->mask : NULL;
}

typedef struct Escape {
	IdSet home, outside;
	PidList pids;
	unsigned count;
} Escape;

static void find_escapes(const Subject *subject, const Member *member, Escape *escape)
{
	double least = 0;
	const IdSet *home =
		subject->lease ? &subject->own_cpus : given_mask(subject, member, &least);

	/* One fix sets one mask. A process with another one is named once these are mended. */
	if (!home || (escape->count && !id_set_equal(home, &escape->home)))
		return;
	ARRAY_FOREACH(thread, member->process->threads, member->process->thread_count)
		if (thread->demand >= least && !id_set_contains(home, &thread->mask)) {
			escape->home = *home;
			escape->count++;
			id_set_unite(&escape->outside, &thread->mask);
			add_once(&escape->pids, thread->pid);
		}
}

bool check_escaped(const Subject *subject, Finding *finding)
{
	const Runtime *runtime;
	Escape escape = {};

	ARRAY_FOREACH(member, subject->members, subject->member_count)
		find_escapes(subject, member, &escape);
	if (!escape.pids.count)
		return false;
	id_set_subtract(&escape.outside, &escape.home);
	runtime = runtime_that_leaves(subject, escape.pids.pids[0]);

	finding->harm = 0.3;
	fprintf(finding->evidence, "%u thread%s may run on ", escape.count, plural(escape.count));
	say_cpus(finding->evidence, &escape.outside);
	fputs(subject->lease ? ", outside its lease of " : ", outside the mask that it was given, ",
	      finding->evidence);
	say_cpus(finding->evidence, &escape.home);
	fix_by_taskset(finding, &escape.pids, &escape.home);
	if (runtime) {
		fprintf(finding->evidence, "; %s can pin its workers to any of the host's cores",
			runtime->name);
		say_how_to_size(finding->advice, subject,
				host_count_cores(subject->host, &escape.home));
	}
	pid_list_clear(&escape.pids);
	return true;
}
