/* Settings and services of the host that slow every job. */
#include <glob.h>
#include <numaif.h>
#include <sys/utsname.h>

#include "client/commands/doctor/finding.h"
#include "lib/file.h"
#include "lib/parse.h"
#include "lib/text.h"

#define GOVERNORS "/sys/devices/system/cpu/cpufreq/policy*/scaling_governor"
#define HUGE_PAGES "/sys/kernel/mm/transparent_hugepage/enabled"

static bool no_finding(Finding *finding, const char *text)
{
	fputs(text, finding->evidence);
	return false;
}

static bool fix_as_root(Finding *finding, double harm, const char *before, const char *command)
{
	finding->harm = harm;
	finding->kind = FIX_COMMAND;
	fprintf(finding->fix, "%s%s%s", before, sudo_for(0), command);
	return true;
}

bool check_amx(const Host *host, Finding *finding)
{
	if (!host->topology)
		return no_finding(finding, "not known without numapind");
	if (!json_get_boolean(host->topology, "has_amx"))
		return no_finding(finding, "the CPU has none");
	if (json_get_boolean(host->topology, "amx_allowed"))
		return no_finding(finding, "present, and allowed by the kernel");
	finding->harm = 0.7;
	fputs("the CPU has AMX, but the kernel does not grant it, so oneDNN does without",
	      finding->evidence);
	fputs("Boot Linux 5.16 or later; in a VM or a sandbox, have it pass AMX on.", finding->fix);
	return true;
}

bool check_governor(const Host *host, Finding *finding)
{
	char name[64] = "", slow[64] = "";
	size_t count = 0, all;
	glob_t found = {};

	all = glob(GOVERNORS, 0, NULL, &found) == 0 ? found.gl_pathc : 0;
	for (size_t i = 0; i < all; i++)
		if (file_read_small(name, sizeof(name), "%s", found.gl_pathv[i]) == 0 &&
		    !streq(name, "performance") && !streq(name, "schedutil")) {
			strcpy(slow, name);
			count++;
		}
	globfree(&found);
	if (!count)
		return no_finding(finding,
				  name[0] ? name : "the kernel does not set the frequency");
	fprintf(finding->evidence,
		"%zu of %zu frequency domain%s under the %s governor, which clocks down between "
		"requests",
		count, all, all == 1 ? " is" : "s are", slow);
	return fix_as_root(finding, 0.15, "echo performance | ", "tee " GOVERNORS);
}

bool check_numa_balancing(const Host *host, Finding *finding)
{
	char text[16];

	/* The bit of value 2 only promotes pages from slower memory. */
	if (file_read_small(text, sizeof(text), "/proc/sys/kernel/numa_balancing") < 0 ||
	    !(strtoul(text, NULL, 10) & 1))
		return no_finding(finding, "off");
	if (id_set_count(&host->memory_nodes) < 2)
		return no_finding(finding, "on, with one node");
	fputs("automatic NUMA balancing is on: it unmaps and moves the pages of jobs that have no "
	      "memory policy, re-pinned ones too",
	      finding->evidence);
	return fix_as_root(finding, 0.1, "", "sysctl -w kernel.numa_balancing=0");
}

bool check_huge_pages(const Host *host, Finding *finding)
{
	char text[128], *chosen;

	if (file_read_small(text, sizeof(text), HUGE_PAGES) < 0 || !(chosen = strchr(text, '[')))
		return no_finding(finding, "not in this kernel");
	chosen[strcspn(chosen, "]")] = '\0';
	if (!streq(chosen + 1, "never"))
		return no_finding(finding, chosen + 1);
	fputs("transparent huge pages are off, so large weights miss the TLB", finding->evidence);
	return fix_as_root(finding, 0.1, "echo always | ", "tee " HUGE_PAGES);
}

static const Process *find_named(const Host *host, const char *name)
{
	ARRAY_FOREACH(process, host->sample.processes, host->sample.process_count)
		if (streq(process->stat.name, name))
			return process;
	return NULL;
}

bool check_numad(const Host *host, Finding *finding)
{
	const Process *numad = find_named(host, "numad");

	if (!numad)
		return no_finding(finding, "not running");
	fprintf(finding->evidence,
		"numad (%d) is running, and re-pins large jobs by its own lights", numad->pid);
	return fix_as_root(finding, 0.3, "", "systemctl disable --now numad");
}

bool check_tuned(const Host *host, Finding *finding)
{
	/* The profiles that neither move threads nor save power. */
	static const char *const harmless[] = { "throughput-performance",  "latency-performance",
						"accelerator-performance", "hpc-compute",
						"virtual-guest",           "virtual-host" };
	const Process *tuned = find_named(host, "tuned");
	char profile[128];

	if (!tuned)
		return no_finding(finding, "not running");
	if (file_read_small(profile, sizeof(profile), "/etc/tuned/active_profile") < 0 ||
	    !profile[0])
		strcpy(profile, "unknown");
	fprintf(finding->evidence, "tuned (%d) is running with the profile %s", tuned->pid,
		profile);
	if (parse_word(profile, harmless, ELEMENTSOF(harmless)) >= 0)
		return false;
	fputs(", which may move threads or save power", finding->evidence);
	return fix_as_root(finding, 0.15, "", "tuned-adm profile throughput-performance");
}

/* Only the probe loads oneDNN, so the newest record tells the installed version. */
static const char *last_onednn(const json_t *records)
{
	const json_t *record, *newest = NULL;
	size_t i;

	json_array_foreach(records, i, record)
		if (json_get_string(record, "onednn")[0] &&
		    json_get_integer(record, "measured_at") >=
			    json_get_integer(newest, "measured_at"))
			newest = record;
	return json_get_string(newest, "onednn");
}

/* An empty field is unknown, and does not count as different. */
static bool differs(const json_t *record, const char *field, const char *present)
{
	return json_get_string(record, field)[0] && !json_has_text(record, field, present);
}

/* Without options, numapin probe measures every workload class, but no custom shape. */
static void fix_by_probe(const Host *host, const json_t *record, bool one_class, Finding *finding)
{
	const char *workload = json_get_string(record, "workload");

	finding->kind = FIX_COMMAND;
	fprintf(finding->fix, "%snumapin probe",
		json_get_boolean(host->status, "embedded") ? "" : sudo_for(0));
	if (one_class && streq(workload, "custom"))
		fprintf(finding->fix, " --shape %s", json_get_string(record, "shape"));
	else if (one_class)
		fprintf(finding->fix, " --workload %s", workload);
	fputs("Run it on a quiet host: a disturbed measurement replaces no clean one.",
	      finding->advice);
}

bool check_records(const Host *host, Finding *finding)
{
	const json_t *records = json_get(host->records, "measurements"), *record, *first = NULL;
	size_t count = json_array_size(records), stale = 0, i;
	const char *onednn = last_onednn(records);
	struct utsname system = {};
	bool one_class = true;

	if (!host->records)
		return no_finding(finding, "could not be read");
	if (!count)
		return no_finding(finding, "none yet: numapin probe makes them");
	(void)uname(&system);
	json_array_foreach(records, i, record) {
		if (!differs(record, "kernel", system.release) &&
		    !differs(record, "onednn", onednn))
			continue;
		stale++;
		first = first ?: record;
		one_class &= !differs(record, "workload", json_get_string(first, "workload"));
	}
	if (!stale) {
		fprintf(finding->evidence, "%zu, none stale", count);
		return false;
	}
	finding->harm = 0.05;
	fprintf(finding->evidence,
		"%zu of %zu record%s %s taken under another kernel or another oneDNN", stale, count,
		plural(count), stale == 1 ? "was" : "were");
	fix_by_probe(host, first, one_class, finding);
	return true;
}

bool check_memory_policy(const Host *host, Finding *finding)
{
	/* The call changes only this process, which is about to end. */
	if (set_mempolicy(MPOL_DEFAULT, NULL, 0) == 0)
		return no_finding(finding, "allowed");
	if (errno == ENOSYS && id_set_is_empty(&host->memory_nodes))
		return no_finding(finding, "not in this kernel");
	fprintf(finding->evidence,
		"memory-policy calls are refused (%m), so jobs get their CPUs and no policy");
	finding->harm = id_set_count(&host->memory_nodes) > 1 ? 0.2 : 0.01;
	fputs("Give the container CAP_SYS_NICE (docker run --cap-add SYS_NICE), or allow "
	      "set_mempolicy, mbind and move_pages in its seccomp filter.",
	      finding->fix);
	return true;
}

bool check_service(const Host *host, Finding *finding)
{
	const char *named = getenv_nonempty("NUMAPIN_SOCKET");
	bool embedded = json_get_boolean(host->status, "embedded");

	if (host->status && !embedded)
		return no_finding(finding, json_get_boolean(host->status, "paused")
						   ? "answers, and is paused"
						   : "answers");
	if (embedded && (getenv("NUMAPIN_STATE_DIR") || !service_is_installed()))
		return no_finding(finding, "none: numapin keeps only your own jobs apart");
	fputs(embedded ? "the service is installed but down, so users' jobs can collide"
		       : host->daemon_error.message,
	      finding->evidence);
	if (service_is_installed() && !named)
		return fix_as_root(finding, 0.2, "",
				   "systemctl restart numapind.socket numapind.service");
	finding->harm = 0.2;
	fputs(named ? "Start numapind for this host on that socket, or unset NUMAPIN_SOCKET."
		    : "Install numapind beside numapin, or name it in NUMAPIN_DAEMON.",
	      finding->fix);
	return true;
}
