/* Phrases and commands that several checks need. */
#include "client/commands/doctor/finding.h"
#include "lib/text.h"

#define COMMAND_LINE_MAX 400

void say_how_to_size(FILE *stream, const SampledJob *job, unsigned threads)
{
	const Library *library = libraries_main(&job->libraries);
	const Runtime *runtime = library ? library->runtime : NULL;

	if (!runtime) {
		fprintf(stream,
			"Have the program start %u thread%s; if an argument says how many, numapin "
			"run --expand fills in {threads}.",
			threads, plural(threads));
	} else if (!runtime->variable) {
		fprintf(stream, "Set %s to %u: no variable caps %s's threads.", runtime->api,
			threads, runtime->name);
	} else if (!library_reads_variable(library)) {
		fprintf(stream, "Set %s to %u: this version of %s can only be set through its API.",
			runtime->api, threads, runtime->name);
	} else {
		fprintf(stream, "%s takes %s=%u", runtime->name, runtime->variable, threads);
		if (runtime->former_variable)
			fprintf(stream, " (%s in older versions)", runtime->former_variable);
		fprintf(stream, ", unless the program overrides that with %s.", runtime->api);
	}
}

const char *sudo_for(pid_t pid)
{
	struct stat status = {};
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d", pid);
	if (geteuid() == 0 || (pid && stat(path, &status) == 0 && status.st_uid == geteuid()))
		return "";
	return "sudo ";
}

void fix_by_taskset(Finding *finding, const PidList *pids, const IdSet *cpus)
{
	finding->kind = FIX_COMMAND;
	if (pids->count == 1) {
		fprintf(finding->fix, "%staskset -a -p -c %s %d", sudo_for(pids->pids[0]),
			ID_SET_TEXT(cpus), pids->pids[0]);
		return;
	}
	fputs("for pid in", finding->fix);
	ARRAY_FOREACH(pid, pids->pids, pids->count)
		fprintf(finding->fix, " %d", *pid);
	fprintf(finding->fix, "; do %staskset -a -p -c %s $pid; done",
		sudo_for(pids->count ? pids->pids[0] : 0), ID_SET_TEXT(cpus));
}

void fix_by_repin(Finding *finding, const SampledJob *job, const IdSet *cpus)
{
	pid_t pid = job_leased_pid(job);
	unsigned cores = host_count_cores(job->host, cpus);

	finding->kind = FIX_COMMAND;
	/* No fix takes CPUs away, so one that needs --force is no tighter than the job is now. */
	fprintf(finding->fix, "%snumapin repin %d --on-cpus %s%s%s", sudo_for(pid), pid,
		ID_SET_TEXT(cpus), cores < id_set_count(cpus) ? " --smt" : "",
		job->busy_count > id_set_count(cpus) ? " --force" : "");
}

static bool can_be_shown(const Words *words)
{
	/* A program that has written over its arguments leaves empty ones. */
	WORDS_FOREACH(word, words)
		if (!word[0] || !text_is_printable(word))
			return false;
	return words->size > 0 && words->size <= COMMAND_LINE_MAX;
}

void fix_by_restart(Finding *finding, const SampledJob *job)
{
	_cleanup_(words_clear) Words words = {};

	fputs(" --", finding->fix);
	if (words_read(job->root->process->pid, "cmdline", &words) < 0 || !can_be_shown(&words)) {
		fputs(" COMMAND, with the job's own command", finding->fix);
		return;
	}
	finding->kind = FIX_RESTART;
	WORDS_FOREACH(word, &words) {
		fputc(' ', finding->fix);
		text_print_shell(finding->fix, word);
	}
}
