/*
 * /proc and cgroup text: the input is a stat line and then each of `files`, parted by "~" and with
 * "|" for a NUL. Then come the counters once more, for the end of doctor's sample.
 * The whole is also read as numa_maps, maps and /proc/stat. An input that begins with "<" is
 * hwloc's XML instead, and one with "=" a synthetic topology.
 */
#include <fcntl.h>
#include <ftw.h>

#include "client/commands/doctor/finding.h"
#include "daemon/process/load.h"
#include "lib/budget.h"
#include "lib/cgroup.h"
#include "lib/cpu-times.h"
#include "lib/proc.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/redirect.h"

/* No real process has that number. Its one thread is the fuzzer, so that it has a mask. */
#define PATIENT 5000000
#define PROCESS "proc/" STRINGIFY(PATIENT)
#define THREAD PROCESS "/task/self"

static const char *const files[] = {
	"proc/self/cgroup",
	"proc/self/mountinfo",
	"g/a/cpu.max",
	"g/cpu.max",
	"g/cpuset.cpus.effective",
	"g/a/cpu.cfs_quota_us",
	"g/a/cpu.cfs_period_us",
	"g/a/cpuset.effective_cpus",
	"proc/stat",
	"proc/loadavg",
	PROCESS "/stat",
	THREAD "/stat",
	THREAD "/schedstat",
	THREAD "/status",
	PROCESS "/io",
	THREAD "/sched",
	PROCESS "/status",
	PROCESS "/maps",
	PROCESS "/cmdline",
	PROCESS "/environ",
	"proc/meminfo",
};

/* Those that a sample compares. */
#define COUNTERS_FIRST 8
#define COUNTERS_END 15

static char root[256];
static int descriptors[ELEMENTSOF(files)];

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
	return remove(path);
}

static void remove_root(void)
{
	(void)nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static void make_root(void)
{
	char name[PATH_MAX];

	snprintf(root, sizeof(root), "%s/numapin-fuzz-XXXXXX", getenv("TMPDIR") ?: "/tmp");
	REQUIRE(mkdtemp(root) && atexit(remove_root) == 0);
	for (size_t i = 0; i < ELEMENTSOF(files); i++) {
		char path[PATH_MAX], *slash;

		snprintf(path, sizeof(path), "%s/%s", root, files[i]);
		slash = strrchr(path, '/');
		*slash = '\0';
		REQUIRE(directory_create(path, 0700) >= 0);
		*slash = '/';
		descriptors[i] = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	}
	snprintf(name, sizeof(name), "%s/" PROCESS "/task/%d", root, getpid());
	REQUIRE(symlink("self", name) == 0);
}

static void write_files(char **cursor, size_t first, size_t end)
{
	for (size_t i = first; i < end; i++) {
		char *content = strsep(cursor, "~") ?: (char[]){ "" };
		ssize_t length = (ssize_t)strlen(content);

		for (char *bar = content; (bar = strchr(bar, '|'));)
			*bar++ = '\0';
		REQUIRE(pwrite(descriptors[i], content, length, 0) == length &&
			ftruncate(descriptors[i], length) == 0);
	}
}

static void read_mappings(char *text)
{
	_cleanup_(fclosep) FILE *numa_maps = fmemopen(text, strlen(text) + 1, "r");
	_cleanup_(fclosep) FILE *maps = fmemopen(text, strlen(text) + 1, "r");
	_cleanup_(regions_clear) Regions regions = {};
	_cleanup_(pages_clear) Pages pages = {};
	IdSet local = {};

	id_set_add(&local, 0);
	REQUIRE(numa_maps && maps && regions_parse(numa_maps, maps, &local, &regions) == 0);
	ARRAY_FOREACH(region, regions.items, regions.count)
		REQUIRE(region->page_size > 0 && (!region->end || region->start < region->end));
	REQUIRE(fseek(numa_maps, 0, SEEK_SET) == 0 &&
		pages_add_stream(&pages, numa_maps, 1, "/program", &local) == 0);
	REQUIRE(!id_set_has(&pages.own.remote_nodes, 0));
}

static void read_cpu_times(char *text)
{
	CpuTimes times;

	while (cpu_times_next(&text, &times))
		REQUIRE(times.cpu >= 0 && times.cpu < ID_SET_SIZE);
}

static void read_topology(const char *source)
{
	_cleanup_(topology_freep) Topology *topology = NULL;
	Error error = {};

	if (topology_load(source, &topology, &error) < 0) {
		REQUIRE(error.message[0]);
		return;
	}
	REQUIRE(topology->core_count > 0 && topology->node_count > 0);
	ARRAY_FOREACH(core, topology->cores, topology->core_count)
		REQUIRE(core->node < topology->node_count && core->l3 < topology->l3_count &&
			core->cpu_count > 0 && id_set_has(&topology->cpus, core->cpus[0]));
}

/* As an embedded daemon does, and then as the service does. */
static void read_load(void)
{
	static Topology topology;
	_cleanup_(sd_event_unrefp) sd_event *event = NULL;
	Config config = { .avoid_busy_cpus = true };
	HostLoad load = { &config, &topology };

	REQUIRE(sd_event_new(&event) >= 0 && lease_table_new(event, &topology, &load.table) >= 0);
	(void)load_busy_cpus(&load);
	REQUIRE(load_start_sampling(&load, event) >= 0 && sd_event_run(event, UINT64_MAX) >= 0);
	(void)load_busy_cpus(&load);
	load_clear(&load);
	lease_table_free(load.table);
}

/* One thread is never too many, so no check would ask for these. */
static void advise(const SampledJob *job)
{
	_cleanup_(fclosep) FILE *sink = fopen("/dev/null", "we");
	Finding finding = { sink, sink, sink };
	Restart restart = { 1, .unpin = true };

	say_how_to_size(sink, job, 1);
	fix_begin_restart(&finding, job, &restart);
	fix_by_restart(&finding, job, &restart);
	(void)fix_own_pinning(&finding, job, &job->cpus, false);
}

static void diagnose(char **cursor)
{
	_cleanup_(json_decrefp) json_t *report = json_pack("{s[]}", "findings");
	_cleanup_(host_clear) Host host = { .unread = json_array(), .sample.thorough = true };
	_cleanup_(jobs_clear) SampledJobs jobs = {};

	REQUIRE(affinity_get(0, &host.online) >= 0 &&
		pid_list_add(&host.sample.roots, PATIENT) >= 0);
	ID_SET_FOREACH(cpu, &host.online)
		host.core_of_cpu[cpu] = (int16_t)cpu;
	REQUIRE(sample_begin(&host.sample) >= 0);
	write_files(cursor, COUNTERS_FIRST, COUNTERS_END);
	REQUIRE(sample_finish(&host.sample) >= 0 &&
		jobs_add_tree(&jobs, &host, PATIENT, true) >= 0);
	ARRAY_FOREACH(job, jobs.items, jobs.count) {
		REQUIRE(checks_run(&host, job, report) == 0);
		advise(job);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	_cleanup_(freep) char *text = fuzz_text(data, size);
	char *cursor = text;
	_cleanup_(freep) char *line = NULL;
	CgroupDirectory directory;
	Budget budget = {};
	ProcStat stat;

	/* With a slash, it would name a file. */
	if (text[0] == '<' || (text[0] == '=' && !strchr(text, '/'))) {
		read_topology(text[0] == '<' ? fuzz_file(data, size) : text + 1);
		return 0;
	}
	read_mappings(text);
	read_cpu_times(text);
	line = strdup(strsep(&cursor, "~"));
	if (proc_stat_parse(line, &stat) == 0)
		REQUIRE(strlen(stat.name) < sizeof(stat.name));
	if (!root[0])
		make_root();
	write_files(&cursor, 0, ELEMENTSOF(files));
	budget.quota = cgroup_cpu_quota(root, 0, &directory);
	REQUIRE(budget.quota >= 0 && budget_cpu_limit(&budget) >= 1);
	if (budget.quota > 0)
		REQUIRE(startswith(directory.path, root));
	(void)cgroup_cpuset(root, 0, &budget.cpus);

	redirect_root = root;
	read_load();
	diagnose(&cursor);
	redirect_root = NULL;
	return 0;
}
