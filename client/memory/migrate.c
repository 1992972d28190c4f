#include "client/memory/migrate.h"

#include <numa.h>

#include "client/memory/pages.h"
#include "client/observe/memory.h"
#include "client/output/output.h"
#include "lib/text.h"

/* Of an entry in /proc/PID/pagemap. */
#define PAGE_PRESENT (UINT64_C(1) << 63)
#define PAGE_OF_FILE (UINT64_C(1) << 61)
#define PAGE_EXCLUSIVE (UINT64_C(1) << 56)

typedef struct MovedProcess {
	pid_t pid;
	IdSet nodes;
	Regions regions;
} MovedProcess;

typedef struct MovedJob {
	MovedProcess *processes;
	size_t process_count;
	IdSet mems;
	MigrateMode mode;
	bool forks_move; /* pages that it shares by fork() are shared with nobody else */
	uint64_t total, seen;
	Migration result;
	PageBatch own, shared;
} MovedJob;

json_t *migrate_measure(const PidList *job)
{
	_cleanup_(regions_clear) Regions regions = {};
	json_t *resident = json_object();

	ARRAY_FOREACH(pid, job->pids, job->count)
		(void)regions_read(*pid, &(IdSet){}, &regions);
	for (int node = 0; node < NODE_LIMIT; node++) {
		char key[16];

		snprintf(key, sizeof(key), "%d", node);
		json_set_count(resident, key, regions.private_bytes[node]);
	}
	return resident;
}

/* A worker that keeps to one of several nodes gets its pages there. */
static IdSet nodes_of_worker(pid_t pid, const IdSet *mems)
{
	_cleanup_(pid_list_clear) PidList threads = {};
	IdSet cpus = {}, nodes = {}, mask;

	(void)proc_list_threads(pid, &threads);
	ARRAY_FOREACH(tid, threads.pids, threads.count)
		if (affinity_get(*tid, &mask) >= 0)
			id_set_unite(&cpus, &mask);
	ID_SET_FOREACH(cpu, &cpus)
		id_set_add(&nodes, numa_node_of_cpu(cpu));
	return id_set_overlaps(&nodes, mems) && id_set_contains(mems, &nodes) ? nodes : *mems;
}

static void warn_of_policy(const MovedJob *job)
{
	ARRAY_FOREACH(process, job->processes, job->process_count) {
		const Regions *regions = &process->regions;

		if (!regions->policy || id_set_contains(&job->mems, &regions->policy_nodes))
			continue;
		warning("process %d has the memory policy %s, so it keeps allocating on node "
			"%.200s; only a restart changes that",
			process->pid, regions->policy, ID_SET_TEXT(&regions->policy_nodes));
		return;
	}
}

static int read_processes(MovedJob *job, const json_t *reply)
{
	const json_t *placement = json_array_get(json_get(reply, "placements"), 0);
	const json_t *pids = json_get(reply, "pids"), *pid;
	bool warned = false;
	size_t i;

	job->mems = json_get_id_set(placement, "mems");
	job->processes = calloc(json_array_size(pids) + 1, sizeof(MovedProcess));
	if (!job->processes)
		return -ENOMEM;
	json_array_foreach(pids, i, pid) {
		MovedProcess *process = &job->processes[job->process_count++];
		int r;

		process->pid = (pid_t)json_integer_value(pid);
		process->nodes = json_get_integer(placement, "workers") > 1
					 ? nodes_of_worker(process->pid, &job->mems)
					 : job->mems;
		r = regions_read(process->pid, &process->nodes, &process->regions);
		if (r < 0 && r != -ESRCH && job->mode != MIGRATE_NONE && !warned) {
			warning("cannot see the pages of process %d, so they stay: %s",
				process->pid, strerror(-r));
			warned = true;
		}
		job->total += process->regions.away;
	}
	return 0;
}

/* Sorts the pages from `start` on into the job's batches. Returns how many others must stay. */
static int sort_pages(MovedJob *job, const MovedProcess *process, const Region *region, int pagemap,
		      uintptr_t start, uintptr_t end)
{
	uint64_t entries[BATCH_PAGES];
	size_t page = getpagesize(), count = region->page_size > page ? 1 : (end - start) / page;
	ssize_t got = pread(pagemap, entries, count * sizeof(entries[0]),
			    (off_t)(start / page * sizeof(entries[0])));
	size_t kept = 0;
	int staying = 0, r;

	/* pagemap is tied to one address space, so a reused pid reads as empty. */
	if (got <= 0)
		return got < 0 ? -errno : -ESRCH;
	job->own.count = job->shared.count = 0;
	for (size_t i = 0; i < got / sizeof(entries[0]); i++)
		if (entries[i] & PAGE_PRESENT)
			job->own.addresses[job->own.count++] = (void *)(start + i * page);
	r = batch_keep_away(process->pid, &job->own, &process->nodes);
	if (r < 0)
		return r;
	for (size_t i = 0; i < job->own.count; i++) {
		void *address = job->own.addresses[i];
		uint64_t entry = entries[((uintptr_t)address - start) / page];

		if (entry & PAGE_EXCLUSIVE)
			job->own.addresses[kept++] = address;
		else if (!id_set_has(&job->mems, job->own.nodes[i]) &&
			 (job->mode == MIGRATE_SHARED_TOO ||
			  (job->forks_move && !(entry & PAGE_OF_FILE))))
			job->shared.addresses[job->shared.count++] = address;
		else
			staying++;
	}
	job->own.count = kept;
	return staying;
}

static int move_region(MovedJob *job, const MovedProcess *process, const Region *region,
		       int pagemap)
{
	size_t page = getpagesize();
	uintptr_t step = region->page_size > page ? region->page_size : BATCH_PAGES * page;
	uint64_t found = 0;
	int r = 0;

	for (uintptr_t start = region->start, end;
	     r >= 0 && start < region->end && found < region->away; start = end) {
		size_t tried, stuck;

		end = MIN(start - start % step + step, region->end);
		r = sort_pages(job, process, region, pagemap, start, end);
		if (r < 0)
			break;
		tried = job->own.count + job->shared.count;
		found += (r + tried) * region->page_size;
		job->result.shared += r * region->page_size;
		r = batch_move(process->pid, &job->own, &process->nodes, false);
		if (r >= 0)
			r = batch_move(process->pid, &job->shared, &job->mems, true);
		stuck = job->own.count + job->shared.count;
		job->result.moved += (tried - stuck) * region->page_size;
		if (tried)
			progress_show((double)(job->seen + MIN(found, region->away)) /
					      (double)job->total,
				      "moving pages: %s", SIZE_TEXT(job->result.moved));
	}
	job->seen += region->away;
	return r;
}

static int move_process(MovedJob *job, const MovedProcess *process)
{
	_cleanup_(fclosep) FILE *pagemap = proc_open(process->pid, "pagemap");
	int r = 0;

	if (!pagemap)
		return errno == ENOENT ? -ESRCH : -errno;
	for (size_t i = 0; r >= 0 && i < process->regions.count; i++)
		r = move_region(job, process, &process->regions.items[i], fileno(pagemap));
	return r;
}

/* After an exec, a process shares no anonymous page with its ancestors. */
static bool may_move_forked_pages(const MovedJob *job)
{
	ProcStat stat;

	return job->process_count > 1 && proc_stat_read(job->processes[0].pid, 0, &stat) >= 0 &&
	       !stat.forked && may_move_shared_pages();
}

/* Asks the kernel what is still on other nodes, since a move can fail silently. */
static void count_left(MovedJob *job)
{
	uint64_t away = 0;

	ARRAY_FOREACH(process, job->processes, job->process_count) {
		_cleanup_(regions_clear) Regions regions = {};

		(void)regions_read(process->pid, &process->nodes, &regions);
		away += regions.away;
	}
	job->result.left = away - MIN(away, job->result.shared);
}

static void move_processes(MovedJob *job)
{
	job->forks_move = may_move_forked_pages(job);
	ARRAY_FOREACH(process, job->processes, job->process_count) {
		int r = process->regions.away ? move_process(job, process) : 0;

		if (r == -ENOMEM)
			warning("node %.200s is full, so the other pages stay",
				ID_SET_TEXT(&process->nodes));
		else if (r < 0 && r != -ESRCH)
			warning("cannot move the pages of process %d: %s", process->pid,
				strerror(-r));
		if (r == -ENOMEM || r == -ENOSYS)
			break;
	}
	progress_end();
	count_left(job);
}

Migration migrate_job(const json_t *reply, MigrateMode mode)
{
	MovedJob job = { .mode = mode };

	if (!host_has_several_nodes())
		return (Migration){};
	if (read_processes(&job, reply) < 0) {
		warning("out of memory, so the job's pages stay");
		return (Migration){};
	}
	warn_of_policy(&job);
	if (mode == MIGRATE_NONE)
		job.result.left = job.total;
	else if (job.total)
		move_processes(&job);
	ARRAY_FOREACH(process, job.processes, job.process_count)
		regions_clear(&process->regions);
	free(job.processes);
	return job.result;
}
