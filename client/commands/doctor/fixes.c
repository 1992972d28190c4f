/* Commands that mend a job while it runs. */
#include "client/commands/doctor/finding.h"
#include "lib/text.h"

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
	const char *sudo = "";

	ARRAY_FOREACH(pid, pids->pids, pids->count)
		if (!sudo[0])
			sudo = sudo_for(*pid);
	finding->kind = FIX_COMMAND;
	if (pids->count == 1) {
		fprintf(finding->fix, "%staskset -a -p -c %s %d", sudo, ID_SET_TEXT(cpus),
			pids->pids[0]);
		return;
	}
	fputs("for pid in", finding->fix);
	ARRAY_FOREACH(pid, pids->pids, pids->count)
		fprintf(finding->fix, " %d", *pid);
	fprintf(finding->fix, "; do %staskset -a -p -c %s $pid; done", sudo, ID_SET_TEXT(cpus));
}

void fix_by_repin(Finding *finding, const SampledJob *job, const IdSet *cpus)
{
	pid_t pid = job_leased_pid(job);
	unsigned cores = host_count_cores(job->host, cpus);

	if (!id_set_equal(cpus, &job->own_cpus) && fix_own_pinning(finding, job, cpus, false))
		return;
	finding->kind = FIX_COMMAND;
	/* No fix takes CPUs away, so one that needs --force is no tighter than the job is now. */
	fprintf(finding->fix, "%snumapin repin %d --on-cpus %s%s%s", sudo_for(pid), pid,
		ID_SET_TEXT(cpus), cores < id_set_count(cpus) ? " --smt" : "",
		job->busy_count > id_set_count(cpus) ? " --force" : "");
}

static bool is_systemd_unit(const char *name)
{
	const char *suffix = strrchr(name, '.') ?: "";

	return access("/run/systemd/system", F_OK) == 0 &&
	       (streq(suffix, ".service") || streq(suffix, ".scope") || streq(suffix, ".slice"));
}

static void change_unit(const char *path, const CgroupChange *change, FILE *fix)
{
	const char *name = strrchr(path, '/') + 1, *manager = strstr(path, "/user@");

	if (!manager || manager + 1 == name)
		fprintf(fix, "%ssystemctl", sudo_for(0));
	else if (strtoul(manager + strlen("/user@"), NULL, 10) == geteuid())
		fputs("systemctl --user", fix);
	else
		fprintf(fix, "%ssystemctl --user -M %lu@", sudo_for(0),
			strtoul(manager + strlen("/user@"), NULL, 10));
	fputs(" set-property --runtime ", fix);
	text_print_shell(fix, name);
	fprintf(fix, " %s=%s", change->property, change->value);
}

bool fix_by_cgroup(Finding *finding, const CgroupDirectory *directory, const CgroupChange *change)
{
	char path[PATH_MAX + 32];

	/* The top of the visible tree has a limit only in a container. */
	if (!directory->path[directory->mount_length])
		return false;
	finding->kind = FIX_COMMAND;
	if (is_systemd_unit(strrchr(directory->path, '/'))) {
		change_unit(directory->path, change, finding->fix);
		return true;
	}
	snprintf(path, sizeof(path), "%s/%s", directory->path, change->file);
	fprintf(finding->fix, "echo %s | %stee ", change->content, sudo_for(0));
	text_print_shell(finding->fix, path);
	return true;
}
