#include "client/job/environment.h"

#include "client/output/output.h"
#include "lib/page.h"

typedef struct Merge {
	Variables *variables;
	const json_t *planned;
	IdSet cpus, mems;
	unsigned threads;
	unsigned ceiling; /* the most threads that the job can come to use */
	unsigned most;    /* the highest inherited count that is kept */
	bool threads_given;
} Merge;

static bool same_value(const Variables *variables, const char *name, const char *other)
{
	const char *first = variable_get(variables, name), *second = variable_get(variables, other);

	return first && second && streq(first, second);
}

unsigned environment_own_count(const Variables *variables, const char *name)
{
	const char *value = variable_get(variables, name) ?: "";

	return streq(startswith(value, GROWING_MARK) ?: value,
		     variable_get(variables, "NUMAPIN_THREADS") ?: "")
		       ? 0
		       : count_in_text(value);
}

void environment_withhold(Variables *variables, const json_t *placement, const char *name)
{
	if (environment_own_count(variables, name))
		return;
	json_object_del(json_get(placement, "env"), name);
	if (variable_count(variables, name))
		(void)variable_set(variables, name, NULL);
}

bool environment_leave_to_mask(Variables *variables, const json_t *placement)
{
	IdSet cpus = json_get_id_set(placement, "cpus");
	const RuntimeVariable *variable;

	if (json_has_text(placement, "kind", "firm") ||
	    (!json_get(placement, "spread") &&
	     (json_get_integer(placement, "workers") > 1 ||
	      json_get_integer(placement, "threads") != id_set_count(&cpus))) ||
	    environment_own_count(variables, "OMP_NUM_THREADS"))
		return false;
	for (size_t i = 0; (variable = runtime_variable(i)); i++)
		if (variable->repeats_mask)
			environment_withhold(variables, placement, variable->name);
	return true;
}

bool environment_has_own_bound(const Variables *variables, const RuntimeVariable *bound)
{
	const char *value = variable_get(variables, bound->name);
	bool is_ours = list_has_word(variable_get(variables, FOLLOW_VARIABLE), bound->name);

	return (bound->rival && variable_get(variables, bound->rival)) ||
	       (value && !(is_ours && streq(value, bound->value)));
}

static long take_number(const char **text)
{
	char *end;
	long number = strtol(*text, &end, 10);

	*text = end;
	return MIN(MAX(number, -ID_SET_SIZE), ID_SET_SIZE - 1);
}

static long take_after(const char **text, char separator, long fallback)
{
	if (**text != separator)
		return fallback;
	++*text;
	return take_number(text);
}

/* OpenMP's ":COUNT:STRIDE" repeats a number or a place. */
static void repeat_place(const char **text, const IdSet *place, IdSet *cpus)
{
	long count = take_after(text, ':', 1), stride = take_after(text, ':', 1);

	for (long i = 0; i < count; i++)
		ID_SET_FOREACH(cpu, place)
			id_set_add(cpus, (int)(cpu + i * stride));
}

static IdSet places_cpus(const char *text)
{
	IdSet cpus = {}, place = {};

	while (*text)
		if (isdigit((unsigned char)*text)) {
			IdSet one = {};

			id_set_add(&one, (int)take_number(&text));
			repeat_place(&text, &one, &place);
		} else if (*text++ == '}') {
			repeat_place(&text, &place, &cpus);
			place = (IdSet){};
		}
	id_set_unite(&cpus, &place);
	return cpus;
}

/* Numbers and FIRST-LAST:STRIDE, with anything between them. */
static IdSet ranges_cpus(const char *text)
{
	IdSet cpus = {};

	while (*(text += strcspn(text, "0123456789]")) && *text != ']') {
		long first = take_number(&text), last = take_after(&text, '-', first);
		long stride = take_after(&text, ':', 1);

		for (long cpu = first; cpu <= last; cpu += MAX(stride, 1))
			id_set_add(&cpus, (int)cpu);
	}
	return cpus;
}

IdSet binding_cpus(const char *name, const char *value)
{
	if (streq(name, "OMP_PLACES"))
		return strchr(value, '(') ? (IdSet){} : places_cpus(value);
	if (streq(name, "KMP_AFFINITY"))
		return ranges_cpus(strcasestr(value, "proclist") ?: "");
	return ranges_cpus(value);
}

static int set_planned(const Merge *merge, const char *name)
{
	const char *value = json_string_value(json_object_get(merge->planned, name));

	return value ? variable_set(merge->variables, name, value) : 0;
}

/* Unsets it where the plan has none. */
static int replace_by_planned(const Merge *merge, const char *name)
{
	return variable_set(merge->variables, name, variable_get(merge->planned, name));
}

static int merge_count(const Merge *merge, const RuntimeVariable *variable)
{
	const char *name = variable->name;
	bool outranks = variable->role == VARIABLE_OUTRANKS;
	unsigned count = outranks ? variable_count(merge->variables, name)
				  : environment_own_count(merge->variables, name);
	unsigned fitting = merge->threads_given ? merge->threads : merge->ceiling;
	char text[16];

	if (!count && variable->rival && variable_get(merge->variables, variable->rival))
		return 0;
	if (!count || (!outranks && merge->threads_given))
		return set_planned(merge, name);
	if (merge->threads_given ? count == merge->threads : count <= merge->most)
		return 0;

	snprintf(text, sizeof(text), "%u", fitting);
	/* The planner's own note covers OMP_NUM_THREADS, and any count that equals it. */
	if (count != variable_count(merge->variables, "OMP_NUM_THREADS") || merge->threads_given)
		note("%s is %s from %u to %s, to fit the job", name,
		     count > fitting ? "lowered" : "raised", count, text);
	return variable_set(merge->variables, name, text);
}

static int merge_cpu_count(const Merge *merge, const char *name)
{
	unsigned count = variable_count(merge->variables, name);
	const char *planned = json_get_string(merge->planned, name);
	bool stays = merge->most == UINT_MAX || count <= strtoul(planned, NULL, 10);

	return count && stays ? 0 : set_planned(merge, name);
}

static bool leaves_lease(const Merge *merge, const char *name)
{
	IdSet named = binding_cpus(name, variable_get(merge->variables, name));

	if (id_set_contains(&merge->cpus, &named))
		return false;
	note("%s=%.80s is dropped: it names CPUs outside the job's, which are %.200s", name,
	     variable_get(merge->variables, name), ID_SET_TEXT(&merge->cpus));
	return true;
}

bool binding_is_on(const char *value)
{
	return value && *value && !strcasestr(value, "false") && !strcasestr(value, "none") &&
	       !strcasestr(value, "disabled");
}

static int merge_binding(const Merge *merge, const char *name)
{
	const char *value = variable_get(merge->variables, name);

	if (!binding_is_on(value))
		return 0;
	if (leaves_lease(merge, name))
		return variable_set(merge->variables, name, NULL);
	if (id_set_count(&merge->cpus) > 1)
		warning("%s=%.80s binds the main thread to one CPU, and with it every other thread "
			"and child that it starts; unset it unless all the work is OpenMP's",
			name, value);
	return 0;
}

static unsigned cpus_of_one_worker(const char *lists)
{
	_cleanup_(freep) char *first = strndup(lists, strcspn(lists, "|"));
	IdSet cpus = ranges_cpus(first ?: "");

	return id_set_count(&cpus);
}

/*
 * Whether an outer numapin wrote these CPU lists. They then equal NUMAPIN_WORKER_CPUS, or are a
 * subset of it with NUMAPIN_THREADS CPUs for a worker.
 */
static bool is_outer_lists(const Merge *merge, const char *name)
{
	IdSet named = ranges_cpus(variable_get(merge->variables, name));
	IdSet parts = ranges_cpus(variable_get(merge->variables, "NUMAPIN_WORKER_CPUS") ?: "");

	return same_value(merge->variables, name, "NUMAPIN_WORKER_CPUS") ||
	       (!id_set_is_empty(&named) && id_set_contains(&parts, &named) &&
		cpus_of_one_worker(variable_get(merge->variables, name)) ==
			variable_count(merge->variables, "NUMAPIN_THREADS"));
}

static int merge_nodes(const Merge *merge, const char *name)
{
	const char *value = variable_get(merge->variables, name);

	if (value && id_set_has(&merge->mems, (int)count_in_text(value)))
		return 0;
	if (value && !variable_get(merge->variables, "NUMAPIN_LEASE"))
		note("%s=%.80s is dropped: the job is on node %.200s", name, value,
		     ID_SET_TEXT(&merge->mems));
	return replace_by_planned(merge, name);
}

static int merge_variable(const Merge *merge, const RuntimeVariable *variable)
{
	const char *name = variable->name;

	switch (variable->role) {
	case VARIABLE_THREADS:
	case VARIABLE_OUTRANKS:
		return merge_count(merge, variable);
	case VARIABLE_CPUS:
		return merge_cpu_count(merge, name);
	case VARIABLE_SPIN_BOUND:
		return environment_has_own_bound(merge->variables, variable)
			       ? 0
			       : set_planned(merge, name);
	case VARIABLE_WORKER_CPUS:
		if (variable_get(merge->variables, name) && !is_outer_lists(merge, name) &&
		    !leaves_lease(merge, name))
			return 0;
		return replace_by_planned(merge, name);
	case VARIABLE_NODES:
		return merge_nodes(merge, name);
	case VARIABLE_BINDS:
		return merge_binding(merge, name);
	}
	return 0;
}

int environment_apply(Variables *variables, const json_t *placement, OwnCounts own_counts)
{
	_cleanup_(json_decrefp) json_t *planned = json_copy(json_get(placement, "env"));
	json_t *value;
	Merge merge = {
		.variables = variables,
		.planned = planned,
		.cpus = json_get_id_set(placement, "cpus"),
		.mems = json_get_id_set(placement, "mems"),
		.threads = json_get_integer(placement, "threads"),
		.threads_given = own_counts == OWN_COUNTS_REPLACED,
	};
	const char *parts = json_get_string(planned, "NUMAPIN_WORKER_CPUS"), *name;
	size_t count = 0;

	if (!planned)
		return -ENOMEM;
	merge.ceiling = MAX(variable_count(planned, MAX_THREADS_VARIABLE), merge.threads);
	merge.most = own_counts == OWN_COUNTS_KEPT ? UINT_MAX
						   : MAX(cpus_of_one_worker(parts), merge.ceiling);
	while (runtime_variable(count))
		count++;

	/* OMP_NUM_THREADS and our own go last, as the others are judged by their old values. */
	while (count-- > 0) {
		const RuntimeVariable *variable = runtime_variable(count);

		if (merge_variable(&merge, variable) < 0)
			return -ENOMEM;
		json_object_del(planned, variable->name);
	}
	json_object_foreach(planned, name, value)
		if (set_planned(&merge, name) < 0)
			return -ENOMEM;
	return 0;
}

int environment_apply_own(Variables *variables, const json_t *placement)
{
	const char *name;
	json_t *value;

	json_object_foreach(json_get(placement, "env"), name, value)
		if (startswith(name, "NUMAPIN_") &&
		    variable_set(variables, name, json_string_value(value)) < 0)
			return -ENOMEM;
	return 0;
}
