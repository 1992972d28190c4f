/* Phrases that several checks need. */
#include "client/commands/doctor/finding.h"
#include "lib/text.h"

void say_process(FILE *stream, const Process *process)
{
	fprintf(stream, "%s (%d)", process->stat.name, process->pid);
}

/* The oldest ancestor of the job that has the variable with the same value, or NULL. */
static const Process *find_source(const SampledJob *job, const RuntimeSetting *setting)
{
	ProcWalk ancestor = { job->root->process->pid };
	const Process *source = NULL;
	char name[NAME_MAX + 1];

	snprintf(name, sizeof(name), "%.*s", setting->name_length, setting->name);
	while (proc_ascend(&ancestor)) {
		_cleanup_(words_clear) Words environment = {};

		if (words_read(ancestor.pid, "environ", &environment) < 0 ||
		    !streq(words_variable(&environment, name) ?: "", setting->value))
			break;
		source = sample_find(&job->host->sample, ancestor.pid);
	}
	return source;
}

static void say_bare_setting(FILE *stream, const RuntimeSetting *setting)
{
	fprintf(stream, "%.*s%c%.80s", setting->name_length, setting->name,
		setting->is_option ? ' ' : '=', setting->value);
}

void say_setting(FILE *stream, const SampledJob *job, const RuntimeSetting *setting)
{
	const Process *source = setting->is_option ? NULL : find_source(job, setting);

	say_bare_setting(stream, setting);
	if (source) {
		fputs(", inherited from ", stream);
		say_process(stream, source);
	}
}

static void say_in_force(FILE *stream, const Pool *pool, unsigned threads)
{
	const Runtime *runtime = pool->runtime;

	if (pool->follows) {
		fprintf(stream, "%s follows its lease already, so the program", runtime->name);
	} else {
		say_bare_setting(stream, &pool->setting);
		fputs(" is in force, so the program", stream);
		if (runtime->api && !runtime->options)
			fprintf(stream, " overrides it with %s, or", runtime->api);
	}
	fprintf(stream,
		" runs several pools or threads of its own at once: keep them to %u a process.",
		threads);
}

static void say_variable(FILE *stream, const Pool *pool, unsigned threads)
{
	const Runtime *runtime = pool->runtime;

	fprintf(stream, "%s takes %s=%u", runtime->name, pool->setting.name ?: runtime->variable,
		threads);
	if (runtime->former_variable && !pool->setting.name)
		fprintf(stream, " (%s in older versions)", runtime->former_variable);
	if (runtime->api && !runtime->options)
		fprintf(stream, ", unless the program overrides that with %s", runtime->api);
	fputc('.', stream);
}

static void say_variables(FILE *stream, const Pool *pool, unsigned threads)
{
	const Runtime *runtime = pool->runtime;
	bool first = !setting_fits(&pool->setting, threads);

	if (first)
		say_variable(stream, pool, threads);
	if (runtime->second_variable && !setting_fits(&pool->second, threads))
		fprintf(stream, "%sFor the operations that it runs at once, %s takes %s=1.",
			first ? " " : "", runtime->name, runtime->second_variable);
}

static void say_change(FILE *stream, const SampledJob *job, const RuntimeSetting *setting,
		       unsigned threads)
{
	fputs("Change ", stream);
	say_bare_setting(stream, setting);
	fprintf(stream, " to %u", threads);
	if (setting->member != job->root) {
		fputs(", where the job starts ", stream);
		say_process(stream, setting->member->process);
	}
	fputc('.', stream);
}

static void say_pool(FILE *stream, const SampledJob *job, const Pool *pool, unsigned threads)
{
	const Runtime *runtime = pool->runtime;

	if (pool->follows || pool_fits(pool, threads))
		say_in_force(stream, pool, threads);
	else if (pool->setting.is_option || !setting_is_in_reach(job, &pool->setting))
		say_change(stream, job, &pool->setting, threads);
	else if (pool->reads_variable)
		say_variables(stream, pool, threads);
	else if (runtime->variable)
		fprintf(stream, "Set %s to %u: this version of %s can only be set through its API.",
			runtime->api, threads, runtime->name);
	else
		fprintf(stream, "Set %s to %u: no variable caps %s's threads here.", runtime->api,
			threads, runtime->name);
	if (runtime->unpin && !member_has_hooks(pool->member) && job_busy_processes(job) > 1)
		fprintf(stream, " Set %s, or all its processes pin themselves to the same cores.",
			runtime->unpin);
}

static void say_unknown(FILE *stream, const SampledJob *job, unsigned threads)
{
	const JobMember *member = job_member(job, job->threads[0]->pid);
	RuntimeSetting setting =
		member_matching_count(member, (unsigned)(member->process->demand + 0.5));

	if (setting.count > threads) {
		say_change(stream, job, &setting, threads);
		fputs(" That is the count of its busy threads.", stream);
		return;
	}
	fprintf(stream,
		"Have the program start %u thread%s; if an argument says how many, numapin run "
		"--expand fills in {threads}.",
		threads, plural(threads));
}

void say_how_to_size(FILE *stream, const SampledJob *job, unsigned threads)
{
	ThreadPools pools = pools_beyond(job, threads);

	if (!pools.count)
		say_unknown(stream, job, threads);
	for (size_t i = 0; i < pools.count; i++) {
		fputs(i ? " " : "", stream);
		say_pool(stream, job, &pools.items[i], threads);
	}
}
