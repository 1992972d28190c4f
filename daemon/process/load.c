#include "daemon/process/load.h"

#include "daemon/base/timer.h"
#include "lib/clock.h"
#include "lib/file.h"
#include "lib/node-memory.h"
#include "lib/proc.h"

#define SAMPLE_INTERVAL USEC_PER_SEC
#define BUSY_PERCENT 60
#define SCAN_TIME_LIMIT (3 * USEC_PER_MSEC)
/* Of the scheduler's 1024: a thread that shares its CPU with two others still counts. */
#define BUSY_UTILISATION 256

static void add_leased_cpus(const HostLoad *load, IdSet *cpus)
{
	LEASES_FOREACH(lease, lease_table_leases(load->table)) {
		id_set_unite(cpus, &lease->placement.cpus);
		id_set_unite(cpus, &lease->placement.borrowed_cpus);
	}
}

static void find_busy_cpus(HostLoad *load)
{
	_cleanup_(freep) char *text = NULL;
	CpuTimes now;

	if (cpu_times_read(&text) < 0)
		return;
	for (char *cursor = text; cpu_times_next(&cursor, &now);) {
		CpuTimes before = load->times[now.cpu];

		load->times[now.cpu] = now;
		if (before.all && now.all > before.all && now.busy >= before.busy &&
		    100 * (now.busy - before.busy) > BUSY_PERCENT * (now.all - before.all))
			id_set_add(&load->busy, now.cpu);
		if (2 * (now.niced - before.niced) > now.busy - before.busy)
			id_set_add(&load->niced, now.cpu);
	}
}

static int on_sample_due(sd_event_source *source, uint64_t usec, void *userdata)
{
	HostLoad *load = userdata;

	load->busy = load->niced = (IdSet){};
	if (load->config->avoid_busy_cpus)
		find_busy_cpus(load);
	id_set_subtract(&load->busy, &load->own);
	load->own = load->probe_cpus;
	add_leased_cpus(load, &load->own);
	timer_wake_in(source, SAMPLE_INTERVAL);
	return 0;
}

static void on_lease_changed(const LeaseChange *change, void *userdata)
{
	IdSet mask = placement_mask(&change->lease->placement);
	HostLoad *load = userdata;

	id_set_unite(&load->own, &mask);
	id_set_subtract(&load->busy, &mask);
}

int load_start_sampling(HostLoad *load, sd_event *event)
{
	Subscriber subscriber = { .changed = on_lease_changed, .userdata = load };

	load->times = calloc(ID_SET_SIZE, sizeof(CpuTimes));
	if (!load->times || lease_table_subscribe(load->table, subscriber) < 0)
		return -ENOMEM;
	return sd_event_add_time(event, &load->timer, CLOCK_MONOTONIC, 1, 0, on_sample_due, load);
}

void load_clear(HostLoad *load)
{
	sd_event_source_disable_unref(load->timer);
	free(load->times);
}

/* When strangers leave a CPU, ignore its current and next load samples, which include them. */
void load_set_strangers(HostLoad *load, const IdSet *cpus)
{
	id_set_subtract(&load->strangers, cpus);
	id_set_subtract(&load->busy, &load->strangers);
	id_set_unite(&load->own, &load->strangers);
	load->strangers = *cpus;
}

void load_set_probe_cpus(HostLoad *load, const IdSet *cpus)
{
	load->probe_cpus = *cpus;
	id_set_unite(&load->own, cpus);
}

unsigned long load_others_running(void)
{
	char text[128], *slash;

	if (file_read_small(text, sizeof(text), "/proc/loadavg") < 0 ||
	    !(slash = strchr(text, '/')))
		return ID_SET_SIZE;
	*slash = '\0';
	return MAX(strtoul(strrchr(text, ' ') ?: text, NULL, 10), 1) - 1;
}

/* Judges by the scheduler's running average, or else by the thread's lifetime CPU use. */
static bool thread_keeps_busy(pid_t pid, pid_t tid, const ProcStat *stat)
{
	uint64_t now = clock_usec(CLOCK_BOOTTIME) / usec_per_tick();
	char text[4096], *field;

	if (stat->state != 'R' || stat->cpu_ticks < 5)
		return false;
	if (file_read_small(text, sizeof(text), "/proc/%d/task/%d/sched", pid, tid) >= 0 &&
	    (field = strstr(text, "se.avg.util_avg")) && (field = strchr(field, ':')) &&
	    strtoul(field + 1, NULL, 10) >= BUSY_UTILISATION)
		return true;
	return 4 * stat->cpu_ticks >= now - stat->start_time;
}

static void scan_process(pid_t pid, uint64_t deadline, IdSet *busy, unsigned long *unseen)
{
	_cleanup_(pid_list_clear) PidList threads = {};
	ProcStat stat;

	if (pid == getpid() || proc_stat_read(pid, 0, &stat) < 0 ||
	    (stat.state != 'R' && (stat.thread_count == 1 || stat.cpu_ticks < 5)))
		return;
	/* A probe gives its cores up to a launch. */
	if (streq(stat.name, "numapin-probe") || proc_list_threads(pid, &threads) < 0)
		return;
	for (size_t i = 0; i < threads.count && *unseen && now_usec() < deadline; i++) {
		if (proc_stat_read(pid, threads.pids[i], &stat) < 0 || stat.state != 'R')
			continue;
		--*unseen;
		if (thread_keeps_busy(pid, threads.pids[i], &stat))
			id_set_add(busy, stat.last_cpu);
	}
}

/* An embedded daemon has no past to compare with, so it looks for the threads that run now. */
static IdSet scan_threads(unsigned long running)
{
	_cleanup_(pid_list_clear) PidList all = {};
	IdSet busy = {};
	uint64_t deadline;

	(void)proc_list_all(&all);
	deadline = now_usec() + SCAN_TIME_LIMIT;
	/* The highest pids are mostly users' programs. */
	for (size_t i = all.count; i-- > 0 && running && now_usec() < deadline;)
		scan_process(all.pids[i], deadline, &busy, &running);
	return busy;
}

IdSet load_busy_cpus(HostLoad *load)
{
	IdSet busy = {}, leased = {};

	if (!load->config->avoid_busy_cpus || load->topology->simulated)
		return busy;
	/*
	 * Cache the scan, or a launch might see other load later and grow the lease it just
	 * granted.
	 */
	if (!load->timer && now_usec() >= load->scan_expires) {
		unsigned long running = load_others_running();

		load->busy = running ? scan_threads(running) : busy;
		load->scan_expires = now_usec() + SAMPLE_INTERVAL;
	}
	/* What the service's last sample saw may have ended since. */
	if (id_set_is_empty(&load->busy) || (load->timer && !load_others_running()))
		return load->strangers;
	busy = load->busy;
	add_leased_cpus(load, &leased);
	id_set_subtract(&busy, &leased);
	id_set_unite(&busy, &load->strangers);
	return busy;
}

IdSet load_contested_cpus(HostLoad *load)
{
	IdSet busy = load_busy_cpus(load);

	id_set_subtract(&busy, &load->niced);
	id_set_unite(&busy, &load->strangers);
	return busy;
}

uint64_t *load_node_free(const Topology *topology)
{
	uint64_t *bytes = topology->simulated ? NULL : calloc(topology->node_count, sizeof(*bytes));

	for (unsigned i = 0; bytes && i < topology->node_count; i++) {
		NodeMemory memory;
		IdSet node = {};

		id_set_add(&node, topology->nodes[i].id);
		bytes[i] = node_memory_read(&node, &memory) < 0 ? UINT64_MAX : memory.available;
	}
	return bytes;
}
