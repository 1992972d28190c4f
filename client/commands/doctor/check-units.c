/* systemd units that do inference without a lease, and those whose sandbox is in the way. */
#include "client/commands/doctor/finding.h"
#include "client/job/programs.h"
#include "lib/text.h"
#include "lib/unit.h"

#define PROGRAM_WORDS_MAX 16

typedef struct RunningUnit {
	char name[UNIT_ID_MAX + 1];
	bool of_user;
} RunningUnit;

/* Of users' services, only the caller's can be managed from here. */
static bool find_service(pid_t pid, RunningUnit *ret_service)
{
	char cgroup[PATH_MAX], own[64];
	const char *name;

	if (cgroup_name_of(pid, cgroup) < 0)
		return false;
	name = basename(cgroup);
	snprintf(own, sizeof(own), "/user@%u" UNIT_SUFFIX "/", getuid());
	ret_service->of_user = strstr(cgroup, "/user@");
	if (!streq(strrchr(name, '.') ?: "", UNIT_SUFFIX) || strlen(name) > UNIT_ID_MAX ||
	    startswith(name, "numapin") || (ret_service->of_user && !strstr(cgroup, own)))
		return false;
	strcpy(ret_service->name, name);
	return true;
}

/* A known server, or a runtime other than those that NumPy or a compiler brings along. */
static bool does_inference(pid_t pid)
{
	_cleanup_(libraries_clear) Libraries libraries = {};
	_cleanup_(words_clear) Words arguments = {};
	char *words[PROGRAM_WORDS_MAX + 1] = {};
	size_t count = 0;

	(void)words_read(pid, "cmdline", &arguments);
	WORDS_FOREACH(word, &arguments)
		if (count < PROGRAM_WORDS_MAX)
			words[count++] = (char *)word;
	if (recognise_program(words, OWN_VARIABLES).workload)
		return true;
	(void)libraries_read(pid, &libraries);
	ARRAY_FOREACH(library, libraries.items, libraries.count)
		if (library->runtime && library->runtime->runs_models)
			return true;
	return false;
}

bool check_unmanaged(const Host *host, Finding *finding)
{
	_cleanup_(json_decrefp) json_t *named = json_object();
	RunningUnit service;

	ARRAY_FOREACH(process, host->sample.processes, host->sample.process_count) {
		bool is_first = json_object_size(named) == 0;

		if (process->stat.kernel_thread || !find_service(process->pid, &service) ||
		    json_get(named, service.name) ||
		    status_find_lease(host->status, process->pid) || !does_inference(process->pid))
			continue;
		json_object_set_new(named, service.name, json_true());
		fprintf(finding->evidence, "%s%s",
			is_first ? "inference runs without a lease in " : ", ", service.name);
		fprintf(finding->fix, "%s%snumapin manage %s--now ", is_first ? "" : "; ",
			service.of_user ? "" : sudo_for(0), service.of_user ? "--user " : "");
		text_print_shell(finding->fix, service.name);
	}
	if (json_object_size(named) == 0) {
		fputs(geteuid() == 0 ? "no service does inference without a lease"
				     : "none found; root can look into every service",
		      finding->evidence);
		return false;
	}
	finding->harm = 0.1;
	finding->kind = FIX_COMMAND;
	fputs("--now restarts the service. Without it, the placement begins at its next start.",
	      finding->advice);
	return true;
}

bool check_sandboxed(const SampledJob *job, Finding *finding)
{
	const char *hindered = words_variable(&job->root->environment, UNIT_HINDERED_VARIABLE);

	if (!hindered)
		return false;
	finding->harm = 0.1;
	fprintf(finding->evidence, "in its unit, %s", hindered);
	fputs("Relax that setting with systemctl edit: numapin-manage(1) says what it has to "
	      "allow.",
	      finding->fix);
	return true;
}
