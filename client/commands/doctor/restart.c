/* Commands that start a job anew, with the settings that were at fault changed. */
#include "client/commands/doctor/finding.h"
#include "lib/text.h"

#define COMMAND_LINE_MAX 400

/* Whether the restart must unset this count. numapin run lowers the variables that it knows. */
static bool drops_count(const Restart *restart, const RuntimeSetting *setting)
{
	if (restart->unlimit)
		return setting->count == 1;
	return restart->threads && setting->count > restart->threads &&
	       !runtime_variable_named(setting->name);
}

static void add_unset(char *list, size_t size, const char *name)
{
	char option[NAME_MAX];

	snprintf(option, sizeof(option), "-u %s ", name);
	if (!strstr(list, option))
		text_append(list, size, "%s", option);
}

void fix_begin_restart(Finding *finding, const SampledJob *job, const Restart *restart)
{
	ThreadPools pools = pools_of(job);
	char unset[1024] = "";
	const char *name;

	ARRAY_FOREACH(pool, pools.items, pools.count) {
		for (size_t i = 0; (name = runtime_count_variable(pool->runtime, i)); i++) {
			RuntimeSetting setting = setting_of_variable(job->root, name);

			if (drops_count(restart, &setting))
				add_unset(unset, sizeof(unset), name);
		}
		STRINGS_FOREACH(pin, pool->runtime->pins)
			if (restart->unpin && words_variable(&job->root->environment, *pin))
				add_unset(unset, sizeof(unset), *pin);
	}
	/* The planner sizes any job by OMP_NUM_THREADS, whatever its runtime. */
	STRINGS_FOREACH(limit, ((const char *const[]){ OPENMP_LIMIT, "OMP_NUM_THREADS", NULL }))
		if (restart->unlimit && setting_of_variable(job->root, *limit).count == 1)
			add_unset(unset, sizeof(unset), *limit);
	fprintf(finding->fix, "%s%snumapin run%s", unset[0] ? "env " : "", unset,
		job_is_background(job) ? " --background" : "");
}

void say_size_options(FILE *stream, const SampledJob *job, const IdSet *cpus)
{
	if (job->lease && id_set_equal(cpus, &job->own_cpus))
		fprintf(stream, " --cores %u", host_count_cores(job->host, cpus));
	else if (!id_set_contains(cpus, &job->allowed))
		fprintf(stream, " --on-cpus %s", ID_SET_TEXT(cpus));
}

static bool can_be_shown(const Words *words)
{
	/* A program that has written over its arguments leaves empty ones. */
	WORDS_FOREACH(word, words)
		if (!word[0] || !text_is_printable(word))
			return false;
	return words->size > 0 && words->size <= COMMAND_LINE_MAX;
}

/* Writes the corrected option at `word`, or drops it. Returns false if it needs no change. */
static bool rewrite_option(FILE *stream, const Runtime *runtime, const Restart *restart,
			   const char **word, const char *next)
{
	RuntimeSetting count = setting_of_option(runtime->options, *word, next);
	RuntimeSetting pin = setting_of_option(runtime->pins, *word, next);

	if (count.name && restart->threads && (!count.count || count.count > restart->threads))
		fprintf(stream, " %s %u", count.name, restart->threads);
	else if (count.count == 1 && restart->unlimit && runtime->serial_by_default)
		fprintf(stream, " %s auto", count.name);
	else if (!(count.count == 1 && restart->unlimit) && !(pin.name && restart->unpin))
		return false;
	if ((count.value ?: pin.value) == next)
		*word = next;
	return true;
}

void fix_by_restart(Finding *finding, const SampledJob *job, const Restart *restart)
{
	const Words *words = &job->root->arguments;
	ThreadPools pools = pools_of(job);

	fputs(" --", finding->fix);
	if (!can_be_shown(words)) {
		fputs(" COMMAND, with the job's own command", finding->fix);
		return;
	}
	finding->kind = FIX_RESTART;
	WORDS_FOREACH(word, words) {
		bool rewritten = false;

		ARRAY_FOREACH(pool, pools.items, pools.count)
			if (!rewritten && pool->member == job->root)
				rewritten = rewrite_option(finding->fix, pool->runtime, restart,
							   &word, words_after(words, word));
		if (!rewritten) {
			fputc(' ', finding->fix);
			text_print_shell(finding->fix, word);
		}
	}
}

static void fix_pin_setting(Finding *finding, const SampledJob *job, const RuntimeSetting *setting,
			    const IdSet *cpus)
{
	Restart restart = { host_count_cores(job->host, cpus), .unpin = true };
	bool restarts = setting_is_in_reach(job, setting);

	fputs("; it pins its threads itself, because of ", finding->evidence);
	say_setting(finding->evidence, job, setting);
	if (restarts) {
		fix_begin_restart(finding, job, &restart);
		say_size_options(finding->fix, job, cpus);
		fix_by_restart(finding, job, &restart);
	}
	fprintf(restarts ? finding->advice : finding->fix,
		"Drop %s: with it, a mask that is set from outside lasts for one operation.",
		setting->name);
}

static void fix_pin_default(Finding *finding, const SampledJob *job, const Pool *pool,
			    const IdSet *cpus, bool inside)
{
	bool restarts = pool->would_follow || !inside;

	fprintf(finding->evidence, "; %s pins its threads itself", pool->runtime->name);
	if (restarts) {
		fix_begin_restart(finding, job, &(Restart){});
		say_size_options(finding->fix, job, cpus);
		fix_by_restart(finding, job, &(Restart){});
	}
	if (inside)
		fprintf(restarts ? finding->advice : finding->fix, "Set %s.", pool->runtime->unpin);
	else
		fputs("With each operation it returns to the CPUs that it started on, so no mask "
		      "that "
		      "is set from outside lasts.",
		      finding->advice);
}

bool fix_own_pinning(Finding *finding, const SampledJob *job, const IdSet *cpus, bool inside)
{
	ThreadPools pools = pools_of(job);

	ARRAY_FOREACH(pool, pools.items, pools.count) {
		RuntimeSetting setting = member_pinning(pool->member);

		/* The hooks keep a runtime's pins inside the lease, but do not prevent pinning. */
		if (!inside && member_has_hooks(pool->member) &&
		    (pool->follows || pool->runtime->unpin))
			continue;
		if (setting.name)
			fix_pin_setting(finding, job, &setting, cpus);
		else if (pool->runtime->unpin)
			fix_pin_default(finding, job, pool, cpus, inside);
		else
			continue;
		return true;
	}
	if (!json_get_boolean(job->lease, "contested") || !id_set_equal(cpus, &job->own_cpus))
		return false;
	fputs("; numapind has put them back, and that was undone each time", finding->evidence);
	fputs("Turn off the program's own pinning, or whatever else sets its masks, such as numad.",
	      finding->fix);
	return true;
}
