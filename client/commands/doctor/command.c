/* numapin doctor: why a job is slow. */
#include "client/cli/command.h"
#include "client/commands/doctor/finding.h"
#include "client/output/output.h"
#include "lib/parse.h"
#include "lib/text.h"

#define BUSIEST_JOBS 5
#define LABEL_WIDTH 11
#define SEVERE_WEIGHT 0.5
#define SHOWN_LOSS 0.1

/* A thread's id, as top -H shows it, stands for its process. */
static int find_target(const char *word, pid_t *ret_pid, ProcStat *ret_stat, Error *error)
{
	char text[32];
	unsigned group;
	pid_t pid;

	if (arguments_pid(word, &pid, error) < 0)
		return -EINVAL;
	if (proc_hides(pid)) {
		error_format(error, "/proc hides process %d: it is mounted with hidepid", pid);
		error_hint(error, "run doctor as the process's owner, or as root");
		return -EPERM;
	}
	if (proc_status_field(pid, "Tgid", text, sizeof(text)) < 0 ||
	    parse_unsigned(text, 1, INT_MAX, &group) < 0 ||
	    proc_stat_read((pid_t)group, 0, ret_stat) < 0)
		return error_set(error, -ESRCH, "there is no process %d", pid);
	if (proc_stat_is_dead(ret_stat))
		return error_set(error, -ESRCH, "process %d has exited", pid);
	if (ret_stat->kernel_thread)
		return error_set(error, -EOPNOTSUPP, "process %d is a kernel thread", pid);
	if ((pid_t)group == getpid())
		return error_set(error, -EOPNOTSUPP, "process %d is doctor itself", pid);
	*ret_pid = (pid_t)group;
	return 0;
}

static const Process *busiest_left(const Host *host, const SampledJobs *jobs)
{
	const Process *busiest = NULL;

	ARRAY_FOREACH(process, host->sample.processes, host->sample.process_count)
		if (process_activity(process) >= BUSY_DEMAND && process->thread_count &&
		    !process->stat.kernel_thread &&
		    (!busiest || process_activity(process) > process_activity(busiest)) &&
		    !jobs_have(jobs, process->pid))
			busiest = process;
	return busiest;
}

static int add_busiest(const Host *host, SampledJobs *jobs)
{
	const Process *process;
	const json_t *lease;
	int r = 0;
	size_t i;

	while (r >= 0 && jobs->count < BUSIEST_JOBS && (process = busiest_left(host, jobs)))
		r = jobs_add_tree(jobs, host, process->pid, false);
	/* A starved job sleeps, and is never among the busiest. */
	json_array_foreach(json_get(host->status, "leases"), i, lease)
		if (r >= 0 && status_is_starved(lease) && status_member(lease, 0))
			r = jobs_add_tree(jobs, host, status_member(lease, 0), false);
	return r;
}

static json_t *describe_runtimes(const SampledJob *job)
{
	json_t *names = json_array();
	const Runtime *runtime;
	unsigned driven = 0;

	for (size_t i = 0; (runtime = runtime_at(i)); i++) {
		if (!job_has_loaded(job, runtime))
			continue;
		/* A ggml program matches several rows of the runtime table. List only one. */
		if (!(runtime->is & driven & (POOL_GGML | POOL_LLAMA)))
			json_array_append_new(names, json_string(runtime->name));
		driven |= runtime->drives;
	}
	return names;
}

static json_t *describe(const SampledJob *job)
{
	const Process *root = job->root->process;
	const Library *hot = job_hot_file(job);

	return json_pack("{si so sO? so si si si so so sO* sO* sO* so*}", "pid", root->pid, "name",
			 json_text(root->stat.name), "lease", json_get(job->lease, "lease"), "cpus",
			 json_id_set(&job->cpus), "process_count", (int)job->member_count,
			 "thread_count", (int)job->thread_count, "busy_threads",
			 (int)job->busy_count, "runtimes", describe_runtimes(job), "lost",
			 losses_to_json(&job->losses), "follows", json_get(job->lease, "follows"),
			 "fixed_threads", json_get(job->lease, "fixed_threads"),
			 "follow_stopped_by", json_get(job->lease, "follow_stopped_by"), "hot_file",
			 hot ? json_text(hot->path) : NULL);
}

static int examine(const Host *host, pid_t pid, json_t *report)
{
	_cleanup_(jobs_clear) SampledJobs jobs = {};
	int r = pid ? jobs_add_tree(&jobs, host, pid, true) : add_busiest(host, &jobs);

	if (r < 0)
		return r;
	if (!pid && (json_object_set_new(report, "checks", json_array()) < 0 ||
		     checks_run(host, NULL, report) < 0))
		return -ENOMEM;
	ARRAY_FOREACH(job, jobs.items, jobs.count)
		if (checks_run(host, job, report) < 0 ||
		    json_array_append_new(json_get(report, "jobs"), describe(job)) < 0)
			return -ENOMEM;
	return 0;
}

static bool has_exited(const Host *host, pid_t pid, const ProcStat *stat)
{
	const Process *process = sample_find(&host->sample, pid);

	return !process || !process->thread_count || process->stat.start_time != stat->start_time;
}

/* Folds at spaces. `column` is where the cursor stands, and where later lines start. */
static void print_folded(const char *text, int column)
{
	_cleanup_(freep) char *escaped = text_escape(text);
	char *rest = escaped;
	int used = column;

	for (const char *word; (word = strsep(&rest, " "));) {
		if (used > column && used + 1 + (int)strlen(word) > SCREEN_WIDTH)
			used = printf("\n%*s", column, "") - 1;
		used += printf("%s%s", used > column ? " " : "", word);
	}
	putchar('\n');
}

static void print_part(const char *label, const char *text)
{
	printf("  %-*s", LABEL_WIDTH - 2, label);
	print_folded(text, LABEL_WIDTH);
}

static void print_losses(const json_t *lost)
{
	char text[256] = "";
	const char *name;
	json_t *share;

	json_object_foreach((json_t *)lost, name, share)
		if (json_number_value(share) >= SHOWN_LOSS)
			text_append(text, sizeof(text), "%s%.0f%% %s", text[0] ? ", " : "",
				    100 * json_number_value(share), name);
	if (text[0])
		print_part("lost", text);
}

static void print_job(const json_t *job)
{
	int processes = (int)json_get_integer(job, "process_count");
	int threads = (int)json_get_integer(job, "thread_count");
	IdSet cpus = json_get_id_set(job, "cpus");
	const json_t *runtime;
	char names[256] = "", stopped[512];
	size_t i;

	fputs(style(STYLE_BOLD), stdout);
	text_print(stdout, json_get_string(job, "name"));
	printf(" (%d)%s: ", (int)json_get_integer(job, "pid"), style(STYLE_RESET));
	if (processes > 1)
		printf("%d processes, ", processes);
	printf("%d thread%s, %d busy, on %s\n", threads, plural(threads),
	       (int)json_get_integer(job, "busy_threads"), CPUS_TEXT(&cpus));
	if (json_get(job, "lease"))
		print_part("lease", json_get_string(job, "lease"));
	snprintf(stopped, sizeof(stopped), "no: " FOLLOW_STOPPED_FORMAT,
		 json_get_string(job, "follow_stopped_by"));
	if (json_get(job, "follow_stopped_by"))
		print_part("follows", stopped);
	else if (json_array_size(json_get(job, "follows")))
		print_part("follows", FOLLOWS_TEXT(job));
	json_array_foreach(json_get(job, "runtimes"), i, runtime)
		text_append(names, sizeof(names), "%s%s", i ? ", " : "",
			    json_string_value(runtime));
	if (names[0])
		print_part("loaded", names);
	if (json_get(job, "hot_file"))
		print_part("works in", basename(json_get_string(job, "hot_file")));
	print_losses(json_get(job, "lost"));
}

static void print_checks(const json_t *checks)
{
	const json_t *check;
	size_t i;

	printf("%sthe host%s\n", style(STYLE_BOLD), style(STYLE_RESET));
	json_array_foreach(checks, i, check) {
		int column = printf("  %-16s", json_get_string(check, "id"));

		if (json_get_boolean(check, "ok"))
			print_folded(json_get_string(check, "evidence"), column);
		else
			printf("%ssee below%s\n", style(STYLE_YELLOW), style(STYLE_RESET));
	}
}

static void print_finding(const json_t *finding, bool with_pid)
{
	const char *kind = json_get_string(finding, "fix_kind");
	bool severe = json_get_number(finding, "weight") >= SEVERE_WEIGHT;

	printf("\n%s%s%s%s", style(STYLE_BOLD), style(severe ? STYLE_RED : STYLE_YELLOW),
	       json_get_string(finding, "id"), style(STYLE_RESET));
	if (with_pid && json_get(finding, "pid"))
		printf(" (%d)", (int)json_get_integer(finding, "pid"));
	putchar('\n');
	print_part("evidence", json_get_string(finding, "evidence"));
	if (streq(kind, "advice")) {
		print_part("fix", json_get_string(finding, "fix"));
	} else {
		/* On one line, so that it can be copied. */
		printf("  %-*s%s", LABEL_WIDTH - 2, streq(kind, "restart") ? "restart" : "fix",
		       style(STYLE_GREEN));
		text_print(stdout, json_get_string(finding, "fix"));
		puts(style(STYLE_RESET));
	}
	if (json_get(finding, "advice"))
		print_part("note", json_get_string(finding, "advice"));
}

/* For people, from the object that --json prints. */
static void print_report(const json_t *report, bool partial)
{
	const json_t *jobs = json_get(report, "jobs"), *checks = json_get(report, "checks");
	const json_t *findings = json_get(report, "findings"), *item;
	size_t i;

	if (checks)
		print_checks(checks);
	json_array_foreach(jobs, i, item) {
		if (checks && i == 0)
			putchar('\n');
		print_job(item);
	}
	json_array_foreach(findings, i, item)
		print_finding(item, checks || json_array_size(jobs) > 1);
	if (!json_array_size(findings))
		printf("\n%sno findings%s%s\n", style(STYLE_GREEN),
		       partial ? " in the processes that /proc shows" : "", style(STYLE_RESET));
	json_array_foreach(json_get(report, "unread"), i, item) {
		if (i == 0)
			printf("\n%scould not tell%s\n", style(STYLE_BOLD), style(STYLE_RESET));
		fputs("  ", stdout);
		print_folded(json_string_value(item), 2);
	}
}

static int run(const Arguments *arguments, Error *error)
{
	_cleanup_(json_decrefp) json_t *report = NULL;
	_cleanup_(host_clear) Host host = {};
	ProcStat stat = {};
	pid_t pid = 0;
	bool exited;
	int r;

	r = arguments->word_count ? find_target(arguments->words[0], &pid, &stat, error) : 0;
	if (r >= 0)
		r = host_observe(pid, &host, error);
	if (r < 0)
		return r;
	exited = pid && has_exited(&host, pid, &stat);
	report = json_pack("{s[] s[] sO sb}", "findings", "jobs", "unread", host.unread, "exited",
			   exited);
	r = !report ? -ENOMEM : exited ? 0 : examine(&host, pid, report);
	if (r < 0)
		return r;

	if (arguments_get(arguments, "json"))
		print_json(report);
	else if (!exited)
		print_report(report, !pid && host.hides_others);
	if (exited)
		return error_set(error, -ESRCH, "process %d exited while it was watched", pid);
	return json_array_size(json_get(report, "findings")) ? EXIT_FINDINGS : EXIT_SUCCESS;
}

const Command command_doctor = {
	.name = "doctor",
	.operands = "[PID]",
	.summary = "say why a job is slow, or check the host",
	.options = (const Option[]){ { OPTION_JSON }, {} },
	.words_max = 1,
	.run = run,
};
