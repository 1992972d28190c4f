#include "daemon/model/thread-masks.h"

void thread_masks_clear(ThreadMasks *masks)
{
	free(masks->masks);
	free(masks->threads);
	*masks = (ThreadMasks){};
}

/* Adds a mask that is new. */
static int index_of(ThreadMasks *masks, const IdSet *cpus)
{
	size_t index = 0;

	while (index < masks->mask_count && !id_set_equal(&masks->masks[index], cpus))
		index++;
	if (index == masks->mask_count && ARRAY_APPEND(masks->masks, masks->mask_count, *cpus) < 0)
		return -ENOMEM;
	return (int)index;
}

int thread_masks_add(ThreadMasks *masks, pid_t tid, const IdSet *cpus)
{
	int index = index_of(masks, cpus);

	if (index < 0)
		return index;
	return ARRAY_APPEND(masks->threads, masks->thread_count, (ThreadMask){ tid, index });
}

int thread_masks_copy(const ThreadMasks *masks, ThreadMasks *copy)
{
	ARRAY_FOREACH(cpus, masks->masks, masks->mask_count)
		if (ARRAY_APPEND(copy->masks, copy->mask_count, *cpus) < 0)
			return -ENOMEM;
	ARRAY_FOREACH(thread, masks->threads, masks->thread_count)
		if (ARRAY_APPEND(copy->threads, copy->thread_count, *thread) < 0)
			return -ENOMEM;
	return 0;
}

static int by_tid(const void *a, const void *b)
{
	pid_t first = ((const ThreadMask *)a)->tid, second = ((const ThreadMask *)b)->tid;

	return (first > second) - (first < second);
}

void thread_masks_sort(ThreadMasks *masks)
{
	if (masks->thread_count)
		qsort(masks->threads, masks->thread_count, sizeof(ThreadMask), by_tid);
}

const ThreadMask *thread_masks_find(const ThreadMasks *masks, pid_t tid)
{
	return masks->thread_count ? bsearch(&(ThreadMask){ tid }, masks->threads,
					     masks->thread_count, sizeof(ThreadMask), by_tid)
				   : NULL;
}

json_t *thread_masks_to_json(const ThreadMasks *masks)
{
	json_t *array = json_array();

	ARRAY_FOREACH(cpus, masks->masks, masks->mask_count)
		json_array_append_new(array,
				      json_pack("{s:o,s:[]}", "cpus", json_id_set(cpus), "tids"));
	ARRAY_FOREACH(thread, masks->threads, masks->thread_count)
		json_array_append_new(json_object_get(json_array_get(array, thread->mask), "tids"),
				      json_integer(thread->tid));
	return array;
}

int thread_masks_from_json(const json_t *array, ThreadMasks *masks)
{
	const json_t *group, *tid;
	size_t i, j;

	json_array_foreach(array, i, group) {
		IdSet cpus = json_get_id_set(group, "cpus");

		json_array_foreach(json_get(group, "tids"), j, tid)
			if (thread_masks_add(masks, (pid_t)json_integer_value(tid), &cpus) < 0)
				return -ENOMEM;
	}
	thread_masks_sort(masks);
	return 0;
}
