#include "client/commands/doctor/host.h"

#include <numa.h>

#include "client/observe/members.h"
#include "lib/clock.h"
#include "lib/file.h"
#include "lib/text.h"

#define SYSTEM "/sys/devices/system"
#define SAMPLE_TIME USEC_PER_SEC
/* A service that hangs must not keep doctor from looking at the job. */
#define DAEMON_TIMEOUT "5s"
/* Of the busiest thread's CPU time, and together of the process's. */
#define IDLE_SHARE 0.1

void host_note_unread(const Host *host, const char *format, ...)
{
	char text[1024];

	FORMAT_INTO(text, format);
	json_array_append_new(host->unread, json_text(text));
}

IdSet host_cores_of(const Host *host, const IdSet *cpus)
{
	IdSet cores = {};

	ID_SET_FOREACH(cpu, cpus)
		id_set_add(&cores, host->core_of_cpu[cpu]);
	return cores;
}

unsigned host_count_cores(const Host *host, const IdSet *cpus)
{
	IdSet cores = host_cores_of(host, cpus);

	return id_set_count(&cores);
}

IdSet host_siblings_of(const Host *host, const IdSet *cpus)
{
	IdSet cores = host_cores_of(host, cpus), siblings = {};

	ID_SET_FOREACH(cpu, &host->online)
		if (id_set_has(&cores, host->core_of_cpu[cpu]))
			id_set_add(&siblings, cpu);
	return siblings;
}

IdSet host_nodes_of(const Host *host, const IdSet *cpus)
{
	IdSet nodes = {};

	ID_SET_FOREACH(cpu, cpus)
		id_set_add(&nodes, host->node_of_cpu[cpu]);
	return nodes;
}

int host_distance(int from_node, int to_node)
{
	if (from_node == to_node)
		return 10;
	return numa_distance(from_node, to_node) ?: 20;
}

static void read_layout(Host *host)
{
	char path[128];
	IdSet cpus;

	if (file_read_id_set(SYSTEM "/cpu/online", &host->online) < 0) {
		host_note_unread(host, "the host's cores and nodes: there is no " SYSTEM "/cpu");
		(void)affinity_get(0, &host->online);
	}
	(void)file_read_id_set(SYSTEM "/cpu/isolated", &host->isolated);
	(void)file_read_id_set(SYSTEM "/node/has_cpu", &host->cpu_nodes);
	(void)file_read_id_set(SYSTEM "/node/has_memory", &host->memory_nodes);

	for (int cpu = 0; cpu < ID_SET_SIZE; cpu++)
		host->core_of_cpu[cpu] = (int16_t)cpu;
	ID_SET_FOREACH(cpu, &host->online) {
		snprintf(path, sizeof(path), SYSTEM "/cpu/cpu%d/topology/thread_siblings_list",
			 cpu);
		if (file_read_id_set(path, &cpus) == 0 && id_set_has(&cpus, cpu))
			host->core_of_cpu[cpu] = (int16_t)id_set_first(&cpus);
	}
	ID_SET_FOREACH(node, &host->cpu_nodes) {
		snprintf(path, sizeof(path), SYSTEM "/node/node%d/cpulist", node);
		if (file_read_id_set(path, &cpus) < 0)
			continue;
		ID_SET_FOREACH(cpu, &cpus)
			host->node_of_cpu[cpu] = (int16_t)node;
	}
}

static void ask_daemon(Client *client, Host *host)
{
	Error *error = &host->daemon_error, records_error = {};
	int r;

	(void)setenv("NUMAPIN_TIMEOUT", DAEMON_TIMEOUT, false);
	r = client_call(client, "GetTopology", NULL, &host->topology, error);
	if (r >= 0 && json_get_boolean(host->topology, "simulated")) {
		json_decref(TAKE_PTR(host->topology));
		r = error_set(error, -EOPNOTSUPP, "the service simulates another machine");
	}
	if (r >= 0)
		r = client_call(client, "GetStatus", NULL, &host->status, error);
	if (r < 0) {
		error_format(error, "%s", error_message(error, r));
		host_note_unread(host, "leases and records: %s", error->message);
		return;
	}
	r = client_call(client, "ListRecords", NULL, &host->records, &records_error);
	if (r < 0)
		host_note_unread(host, "the records: %s", error_message(&records_error, r));
}

/* The first call stores the counters, and the second their growth. */
static void count_periods(Quota *quota)
{
	uint64_t periods, throttled;
	char text[1024];

	(void)file_read_small(text, sizeof(text), "%s/cpu.stat", quota->directory.path);
	periods = text_number_after(text, "nr_periods ");
	throttled = text_number_after(text, "nr_throttled ");
	quota->periods = periods - MIN(periods, quota->periods);
	quota->throttled_periods = throttled - MIN(throttled, quota->throttled_periods);
}

static int join_quota(Host *host, const CgroupDirectory *directory, double cpus, pid_t pid)
{
	Quota *added;

	ARRAY_FOREACH(quota, host->quotas, host->quota_count)
		if (streq(quota->directory.path, directory->path))
			return pid_list_add(&quota->pids, pid);
	if (!ARRAY_GROW(host->quotas, host->quota_count))
		return -ENOMEM;
	added = &host->quotas[host->quota_count++];
	*added = (Quota){ *directory, cpus };
	count_periods(added);
	return pid_list_add(&added->pids, pid);
}

/* A quota at any level can stall the process: others may use up a looser one further up. */
static int find_quotas(Host *host, pid_t pid)
{
	CgroupDirectory directory;

	if (cgroup_find("", pid, "cpu", &directory) < 0)
		return 0;
	do {
		double cpus = cgroup_own_quota(&directory);

		if (cpus > 0 && join_quota(host, &directory, cpus, pid) < 0)
			return -ENOMEM;
	} while (cgroup_ascend(&directory));
	return 0;
}

int host_list_job(const Host *host, pid_t pid, bool named, PidList *list)
{
	const json_t *lease = status_find_lease(host->status, pid);

	if (lease && (!named || json_get_integer(lease, "pid") == pid))
		return status_list_members(lease, list);
	return pid_list_add(list, pid);
}

static int take_sample(Host *host, pid_t pid)
{
	Sample *sample = &host->sample;
	int r;

	sample->duration = SAMPLE_TIME;
	sample->thorough = true;
	if (pid && host_list_job(host, pid, true, &sample->roots) < 0)
		return -ENOMEM;
	r = sample_begin(sample);
	for (size_t i = 0; r >= 0 && i < sample->process_count; i++)
		if (sample->processes[i].watched)
			r = find_quotas(host, sample->processes[i].pid);
	if (r >= 0)
		r = sample_finish(sample);
	ARRAY_FOREACH(quota, host->quotas, host->quota_count)
		count_periods(quota);
	return r;
}

/* Workers that a hook has taken off the work may yield in a loop, and lose nothing by waiting. */
static void forget_idle_waits(Process *process)
{
	double busiest = 0, idle = 0, all = 0;

	ARRAY_FOREACH(thread, process->threads, process->thread_count)
		busiest = MAX(busiest, thread->usage);
	ARRAY_FOREACH(thread, process->threads, process->thread_count) {
		all += thread->usage;
		idle += thread->usage < IDLE_SHARE * busiest ? thread->usage : 0;
	}
	ARRAY_FOREACH(thread, process->threads, process->thread_count)
		if (idle < IDLE_SHARE * all && thread->usage < IDLE_SHARE * busiest) {
			process->demand -= thread_waited(thread);
			thread->demand = thread->usage;
		}
}

int host_observe(pid_t pid, Host *host, Error *error)
{
	_cleanup_(client_close) Client client = { .no_new_state = true };
	int r;

	host->unread = json_array();
	if (!host->unread)
		return -ENOMEM;
	read_layout(host);
	ask_daemon(&client, host);
	host->sample.ignored = client.child;
	r = take_sample(host, pid);
	if (r < 0)
		return error_set(error, -EIO, "cannot watch the processes in /proc: %s",
				 strerror(-r));
	if (host->status)
		status_refresh(&client, &host->status);
	ARRAY_FOREACH(process, host->sample.processes, host->sample.process_count)
		if (process->thread_count > 1 &&
		    json_array_size(
			    json_get(status_find_lease(host->status, process->pid), "follows")))
			forget_idle_waits(process);
	host->hides_others = proc_hides_others();
	if (host->hides_others)
		host_note_unread(host, "other users' processes: /proc hides them, as it is mounted "
				       "with hidepid; run doctor as root");
	return 0;
}

void host_clear(Host *host)
{
	json_decref(host->status);
	json_decref(host->topology);
	json_decref(host->records);
	json_decref(host->unread);
	sample_clear(&host->sample);
	ARRAY_FOREACH(quota, host->quotas, host->quota_count)
		pid_list_clear(&quota->pids);
	free(host->quotas);
}
