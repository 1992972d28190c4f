/* Pages on the wrong node, and a binding that is about to run out. */
#include "client/commands/doctor/finding.h"
#include "lib/budget.h"
#include "lib/node-memory.h"
#include "lib/text.h"

#define REMOTE_SHARE 0.2
#define REMOTE_BYTES_MIN (8 << 20)
#define FILES_NAMED 4
#define NEAR_FULL_SHARE 0.1

static bool is_remote(const Spread *spread)
{
	return spread->remote_bytes >= REMOTE_BYTES_MIN &&
	       (double)spread->remote_bytes >= REMOTE_SHARE * (double)spread->bytes;
}

static void say_spread(FILE *stream, const Spread *spread, const char *what)
{
	fprintf(stream, "; %d%% of %s (%s of %s) is on %s",
		(int)(100 * spread->remote_bytes / spread->bytes), what,
		SIZE_TEXT(spread->remote_bytes), SIZE_TEXT(spread->bytes),
		NODES_TEXT(&spread->remote_nodes));
}

static unsigned say_files(FILE *stream, const Pages *pages)
{
	unsigned count = 0;

	ARRAY_FOREACH(file, pages->files, pages->file_count) {
		char what[PATH_MAX + 32];

		if (!is_remote(&file->spread) || count++ >= FILES_NAMED)
			continue;
		snprintf(what, sizeof(what), "the mapped file %s", file->path);
		say_spread(stream, &file->spread, what);
	}
	if (count > FILES_NAMED)
		fprintf(stream, "; so are %u more files", count - FILES_NAMED);
	return count;
}

static void fix_remote(const SampledJob *job, const IdSet *nodes, Finding *finding)
{
	uint64_t remote = job->pages.own.remote_bytes;
	IdSet cpus = job->own_cpus;
	IdSet spanned = host_nodes_of(job->host, &cpus);
	pid_t pid = job->root->process->pid;
	NodeMemory memory;

	if (node_memory_read(nodes, &memory) == 0 && memory.bytes && memory.available < remote) {
		fprintf(finding->fix,
			"Only %s is free on %s. Free some there, or give the job cores on the "
			"other "
			"nodes too.",
			SIZE_TEXT(memory.available), NODES_TEXT(nodes));
		return;
	}
	if (job->lease || id_set_equal(&spanned, nodes)) {
		fix_by_repin(finding, job, &cpus);
		return;
	}
	finding->kind = FIX_COMMAND;
	fprintf(finding->fix, "%snumapin repin %d --on-nodes %s", sudo_for(pid), pid,
		ID_SET_TEXT(nodes));
}

bool check_remote_memory(const SampledJob *job, Finding *finding)
{
	const Pages *pages = &job->pages;
	Spread total = pages_total(pages);
	unsigned files;

	fprintf(finding->evidence, "its threads run on %s", NODES_TEXT(&job->nodes));
	if (is_remote(&pages->own))
		say_spread(finding->evidence, &pages->own, "its own memory");
	files = say_files(finding->evidence, pages);
	if (!files && !is_remote(&pages->own))
		return false;

	finding->harm = 0.5 * (double)total.remote_bytes / (double)total.bytes;
	fix_remote(job, &job->nodes, finding);
	if (pages->remote_by_policy >= REMOTE_BYTES_MIN)
		fputs("Its memory policy will go on putting new pages there, until it is restarted "
		      "without that policy.",
		      finding->advice);
	else if (files)
		fputs("A cached file stays where it was first read, and pages that other jobs map "
		      "do not move; numapin run --model FILE places it before the start.",
		      finding->advice);
	return true;
}

bool check_bind_near_full(const SampledJob *job, Finding *finding)
{
	const Host *host = job->host;
	IdSet nodes = job->pages.bound_nodes;
	bool by_cpuset = id_set_is_empty(&nodes);
	uint64_t held = by_cpuset ? job->pages.own.bytes : job->pages.bound_bytes;
	NodeMemory memory;
	Budget budget;

	if (by_cpuset && budget_of_process(job->root->process->pid, &budget) == 0)
		nodes = budget.mems;
	if (id_set_is_empty(&nodes) || id_set_contains(&nodes, &host->memory_nodes) ||
	    node_memory_read(&nodes, &memory) < 0 ||
	    (double)memory.available >= NEAR_FULL_SHARE * (double)memory.bytes)
		return false;

	finding->harm = 0.9;
	fprintf(finding->evidence,
		"its %s binds its memory to %s, where %s of %s is left: it will swap or be killed, "
		"whatever other nodes have free",
		by_cpuset ? "cpuset" : "policy", NODES_TEXT(&nodes), SIZE_TEXT(memory.available),
		SIZE_TEXT(memory.bytes));
	if (by_cpuset) {
		fputs("Add a node to its cpuset: AllowedMemoryNodes= for systemd, --cpuset-mems "
		      "for Docker.",
		      finding->fix);
		return true;
	}
	fix_begin_restart(finding, job, &(Restart){});
	fprintf(finding->fix, " --memory %juM", (uintmax_t)(held >> 20) + 1);
	fix_by_restart(finding, job, &(Restart){});
	fputs("A policy cannot be changed from outside. numapin run picks nodes that hold "
	      "--memory, and lets the rest spill.",
	      finding->advice);
	return true;
}
