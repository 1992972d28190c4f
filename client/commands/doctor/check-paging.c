/* Time in page faults: pages that come from a disk or from swap, and fresh ones. */
#include "client/commands/doctor/finding.h"
#include "lib/file.h"
#include "lib/text.h"

/*
 * Paging is a finding from this share of the job's time. The same share of one thread's time is
 * enough, since that thread holds up its team.
 */
#define PAGING_SHARE 0.25
#define SWAPPED_MIN (4 << 20)
#define NEAR_FULL_SHARE 0.1

static uint64_t swapped_bytes(const JobMember *member)
{
	char text[64];

	if (proc_status_field(member->process->pid, "VmSwap", text, sizeof(text)) < 0)
		return 0;
	return strtoull(text, NULL, 10) << 10;
}

/* Suggests the present limit plus the `missing` bytes (mapped or swapped), plus 25%. */
static void fix_limit(const MemoryLimit *limit, uint64_t missing, Finding *finding)
{
	const char *group = limit->directory.path + limit->directory.mount_length;
	char size[32];

	fprintf(finding->evidence, "; %s of cgroup %s allows only %s", limit->file,
		group[0] ? group : "/", SIZE_TEXT(limit->bytes));
	snprintf(size, sizeof(size), "%juM",
		 (uintmax_t)((limit->bytes + missing) >> 20) * 5 / 4 + 1);
	if (!fix_by_cgroup(
		    finding, &limit->directory,
		    &(CgroupChange){ limit->file, size,
				     streq(limit->file, "memory.high") ? "MemoryHigh" : "MemoryMax",
				     size }))
		fprintf(finding->fix, "Raise the container's memory limit to %s.", size);
}

static bool is_near_full(uint64_t room, uint64_t bytes)
{
	return (double)room < NEAR_FULL_SHARE * (double)bytes;
}

static void fix_paging(const JobMember *member, uint64_t swapped, Finding *finding)
{
	const Process *process = member->process;
	uint64_t missing = swapped + member->libraries.data_bytes, total, available;
	char text[512];
	MemoryLimit limit;

	(void)file_read_small(text, sizeof(text), "/proc/meminfo");
	total = text_number_after(text, "MemTotal:") << 10;
	available = text_number_after(text, "MemAvailable:") << 10;
	if (cgroup_memory_limit("", process->pid, &limit) == 0 &&
	    is_near_full(limit.bytes - MIN(limit.bytes, limit.used), limit.bytes)) {
		fix_limit(&limit, missing, finding);
	} else if (available < missing || is_near_full(available, total)) {
		fprintf(finding->evidence, "; the host has %s of %s available",
			SIZE_TEXT(available), SIZE_TEXT(total));
		fputs("Free memory on the host, or use a smaller model or a shorter context.",
		      finding->fix);
	} else {
		fputs("Memory is not short. Unless it is loading another model, something drops "
		      "its pages: a strict memory policy on a full node, a reclaim daemon, or the "
		      "program itself. Lock them, as with llama.cpp's --mlock.",
		      finding->fix);
	}
}

bool check_paging(const SampledJob *job, Finding *finding)
{
	const Losses *losses = &job->losses;
	const JobMember *member = NULL;
	uint64_t swapped;
	double worst = 0;

	ARRAY_FOREACH(other, job->members, job->member_count)
		ARRAY_FOREACH(thread, other->process->threads, other->process->thread_count)
			if (thread_paging(other->process, thread) > worst) {
				worst = thread_paging(other->process, thread);
				member = other;
			}
	if (!member ||
	    (worst < PAGING_SHARE && !losses_reach(losses, losses->paging, PAGING_SHARE)))
		return false;

	finding->harm = MIN(MAX(worst, losses->paging / losses->active), 1);
	swapped = swapped_bytes(member);
	fprintf(finding->evidence, "it waits for pages %.0f%% of the time, in %.0f major faults",
		100 * finding->harm, member->process->major_faults);
	if (member->process->disk_bytes > 0)
		fprintf(finding->evidence, " that read %s", SIZE_TEXT(member->process->disk_bytes));
	fputs(" a second", finding->evidence);
	if (swapped >= SWAPPED_MIN)
		fprintf(finding->evidence, "; %s of its memory is in swap", SIZE_TEXT(swapped));
	if (member->libraries.largest_path)
		fprintf(finding->evidence, "; it maps %s of %s",
			SIZE_TEXT(member->libraries.largest_bytes), member->libraries.largest_path);
	fix_paging(member, swapped, finding);
	return true;
}

bool check_page_faults(const SampledJob *job, Finding *finding)
{
	const JobMember *member = job->root;
	const Losses *losses = &job->losses;
	const Process *process;

	ARRAY_FOREACH(other, job->members, job->member_count)
		if (other->process->minor_faults > member->process->minor_faults)
			member = other;
	process = member->process;
	if (!job->busy_count || losses->faulting < LOST_SHARE * losses->ran ||
	    !losses_reach(losses, losses->faulting, 0))
		return false;

	finding->harm = losses->faulting / losses->ran;
	fprintf(finding->evidence,
		"it spends %.0f%% of its CPU time in the kernel, with %.0f page faults a second",
		100 * finding->harm, process->minor_faults);
	if (libraries_named(&member->libraries, "libtcmalloc") ||
	    libraries_named(&member->libraries, "libjemalloc") ||
	    words_variable(&member->environment, "MALLOC_MMAP_MAX_"))
		fprintf(finding->fix,
			"Have the program reuse its buffers; perf record -e faults -g -p %d shows "
			"which.",
			process->pid);
	else
		fputs("It gives memory back and takes it again. If that is malloc's doing, start "
		      "it "
		      "with MALLOC_MMAP_MAX_=0 MALLOC_TRIM_THRESHOLD_=4000000000, or with numapin "
		      "run --allocator tcmalloc.",
		      finding->fix);
	if (libraries_named(&member->libraries, "libtorch_cpu.") &&
	    !words_variable(&member->environment, "THP_MEM_ALLOC_ENABLE"))
		fputs("If those are PyTorch's tensors, THP_MEM_ALLOC_ENABLE=1 gives them huge "
		      "pages, "
		      "which fault far less often.",
		      finding->advice);
	return true;
}
