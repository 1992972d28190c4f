/* The masks that a job's threads had at one time. */
#pragma once

#include <sys/types.h>

#include "lib/json.h"

typedef struct ThreadMask {
	pid_t tid;
	unsigned mask; /* index into ThreadMasks.masks */
} ThreadMask;

/* Zeroed, it is empty. */
typedef struct ThreadMasks {
	IdSet *masks; /* each once; the first is that of the job's first thread */
	size_t mask_count;
	ThreadMask *threads;
	size_t thread_count;
} ThreadMasks;

void thread_masks_clear(ThreadMasks *masks);
int thread_masks_add(ThreadMasks *masks, pid_t tid, const IdSet *cpus);

/* Into an empty one. */
int thread_masks_copy(const ThreadMasks *masks, ThreadMasks *copy);

/* Between the last addition and the first search. */
void thread_masks_sort(ThreadMasks *masks);
const ThreadMask *thread_masks_find(const ThreadMasks *masks, pid_t tid);

json_t *thread_masks_to_json(const ThreadMasks *masks);
int thread_masks_from_json(const json_t *array, ThreadMasks *masks);
