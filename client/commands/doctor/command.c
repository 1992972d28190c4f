/* numapin doctor: why a job is slow. */
#include "client/cli/command.h"
#include "client/commands/doctor/finding.h"
#include "client/commands/doctor/report.h"
#include "client/output/output.h"
#include "lib/parse.h"

#define BUSIEST_JOBS 5

/* A thread's id, as top -H shows it, stands for its process. */
static int find_target(const char *word, pid_t *ret_pid, ProcStat *ret_stat, Error *error)
{
	char text[32];
	unsigned group;
	pid_t pid;

	if (arguments_pid(word, &pid, error) < 0)
		return -EINVAL;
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
		if (process->demand >= BUSY_DEMAND && process->thread_count &&
		    !process->stat.kernel_thread &&
		    (!busiest || process->demand > busiest->demand) &&
		    !jobs_have(jobs, process->pid))
			busiest = process;
	return busiest;
}

static int add_busiest(const Host *host, SampledJobs *jobs)
{
	const Process *process;
	int r = 0;

	while (r >= 0 && jobs->count < BUSIEST_JOBS && (process = busiest_left(host, jobs)))
		r = jobs_add_tree(jobs, host, process->pid, false);
	return r;
}

static json_t *describe(const SampledJob *job)
{
	const Process *root = job->root->process;
	json_t *runtimes = json_array();
	const Runtime *runtime;

	for (size_t i = 0; (runtime = runtime_at(i)); i++)
		if (libraries_find(&job->libraries, runtime))
			json_array_append_new(runtimes, json_string(runtime->name));
	return json_pack("{si so sO? so si si si so}", "pid", root->pid, "name",
			 json_text(root->stat.name), "lease", json_get(job->lease, "lease"), "cpus",
			 json_id_set(&job->cpus), "process_count", (int)job->member_count,
			 "thread_count", (int)job->thread_count, "busy_threads",
			 (int)job->busy_count, "runtimes", runtimes);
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

static int run(const Arguments *arguments, Error *error)
{
	_cleanup_(json_decrefp) json_t *report = NULL;
	_cleanup_(host_freep) Host *host = NULL;
	ProcStat stat = {};
	pid_t pid = 0;
	bool exited;
	int r;

	r = arguments->word_count ? find_target(arguments->words[0], &pid, &stat, error) : 0;
	if (r >= 0)
		r = host_observe(pid, &host, error);
	if (r < 0)
		return r;
	exited = pid && has_exited(host, pid, &stat);
	report = json_pack("{s[] s[] sO sb}", "findings", "jobs", "unread", host->unread, "exited",
			   exited);
	r = !report ? -ENOMEM : exited ? 0 : examine(host, pid, report);
	if (r < 0)
		return r;

	if (arguments_get(arguments, "json"))
		print_json(report);
	else if (!exited)
		report_print(report);
	if (exited)
		return error_set(error, -ESRCH, "process %d exited while it was watched", pid);
	return json_array_size(json_get(report, "findings")) ? EXIT_FINDINGS : EXIT_SUCCESS;
}

const Command command_doctor = {
	.name = "doctor",
	.operands = "[PID]",
	.summary = "say why a job is slow, or check the host",
	.options = (const Option[]){ OPTION_JSON, {} },
	.words_max = 1,
	.run = run,
};
