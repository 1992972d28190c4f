/*
 * A lease's page: a file that numapind writes, and that libnumapin-follow.so reads in the job.
 * Jobs outlive upgrades, so the layout of a version never changes.
 */
#pragma once

#include <stddef.h>

#include "lib/id-set.h"

#define PAGE_VERSION 1

/* The path of the page. */
#define PAGE_VARIABLE "NUMAPIN_PAGE"
/* The word of --follow, the job's pid, and the variables that `run` has set or seen. */
#define FOLLOW_VARIABLE "NUMAPIN_FOLLOW"
/* A further word in it: the job was given no variable that only repeats its mask. */
#define FOLLOW_MASK_ALONE "mask"
/* The most threads that a worker can come to use. */
#define MAX_THREADS_VARIABLE "NUMAPIN_MAX_THREADS"
/*
 * A prefix that marks a thread count as set by numapin. A runtime that follows the lease may then
 * start with the maximum count.
 */
#define GROWING_MARK "0"

typedef struct Page {
	uint64_t checksum; /* of the rest, since a reader may meet a write */
	uint32_t version;
	uint32_t moves;   /* how often the CPUs have changed */
	uint32_t threads; /* for a worker that has its count from numapin; 0 once the lease ends */
	uint32_t most;    /* for a worker that has chosen its own */
	uint32_t total;   /* for all workers together */
	uint32_t workers; /* that have a part of the CPUs each; 0 where each process has its own
			     mask */
	uint16_t shared;  /* other jobs may run on these CPUs; the board tells more */
	uint16_t firm;    /* the CPUs and the thread count stay fixed */
	uint32_t starved; /* no core is left for the job, so it should wait */
	IdSet cpus;
} Page;

/* The whole file. The job's seat on the board never changes, so it needs no checksum. */
typedef struct PageFile {
	Page page;
	uint64_t seat;
} PageFile;

/* FNV-1a. */
static inline uint64_t checksum_of(const void *bytes, size_t size)
{
	uint64_t sum = UINT64_C(0xcbf29ce484222325);

	for (size_t i = 0; i < size; i++)
		sum = (sum ^ ((const uint8_t *)bytes)[i]) * UINT64_C(0x100000001b3);
	return sum;
}

static inline uint64_t page_checksum(const Page *page)
{
	return checksum_of(&page->version, sizeof(*page) - offsetof(Page, version));
}

static inline bool page_is_valid(const Page *page)
{
	return page->version == PAGE_VERSION && page->checksum == page_checksum(page);
}

/* Spaces part the words of `list`, which may be NULL. */
static inline bool list_has_word(const char *list, const char *word)
{
	const char *rest;

	for (; list && *list; list += strcspn(list, " "), list += *list == ' ')
		if ((rest = startswith(list, word)) && (!*rest || *rest == ' '))
			return true;
	return false;
}

static inline bool follow_lists(const char *word)
{
	return list_has_word(getenv(FOLLOW_VARIABLE), word);
}
