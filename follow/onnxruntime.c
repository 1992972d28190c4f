/*
 * ONNX Runtime. A parallel loop asks its pool for some helpers, which claim its iterations one
 * block at a time, so any number of them finishes it. Asking for fewer stops no worker, and queued
 * work (run_async, ORT_PARALLEL) runs as it always does.
 */
#include <pthread.h>
#include <sys/uio.h>

#include "follow/hooks.h"
#include "follow/lease.h"

#define POOL_TYPE "N11onnxruntime11concurrency15ThreadPoolTemplINS_3Env"
#define RUN_SIGNATURE                                                                              \
	">::RunInParallel(std::function<void(unsigned int)>, unsigned int, std::ptrdiff_t)"

/* In the pool's table of virtual functions. */
enum {
	METHOD_RUN_IN_SECTION = 9,
	METHOD_RUN = 10,
	METHODS_MAX = 32,
};

/* The kinds of pool that have been tested, from 1.20 to 1.32. */
static const struct {
	char type[96];
	unsigned methods;
} known_pools[] = {
	{ POOL_TYPE "EEE", 13 },
	{ POOL_TYPE "ENS0_20WorkNoCallbackPolicyEEE", 15 },
};

/* What it passes to a new thread. */
typedef struct ThreadStart {
	const char *name;
	int index;
	void *loop;
	void *pool;
} ThreadStart;

static struct {
	int (*pthread_create)(pthread_t *thread, const pthread_attr_t *attributes,
			      void *(*start)(void *), void *argument);
	_Atomic(void **) methods; /* of the one table that has been looked at */
	void (*run)(void *pool, void *work, unsigned threads, ptrdiff_t block);
	void (*run_in_section)(void *pool, void *section, void *work, unsigned threads,
			       ptrdiff_t block);
} ort;

static void run(void *pool, void *work, unsigned threads, ptrdiff_t block)
{
	ort.run(pool, work, lease_allow(HOOK_ONNX_RUNTIME, threads, false).threads, block);
}

static void run_in_section(void *pool, void *section, void *work, unsigned threads, ptrdiff_t block)
{
	ort.run_in_section(pool, section, work,
			   lease_allow(HOOK_ONNX_RUNTIME, threads, false).threads, block);
}

/* The address is a guess, and must not fault. */
static bool peek(const void *address, void *buffer, size_t size)
{
	return process_vm_readv(getpid(), &(struct iovec){ buffer, size }, 1,
				&(struct iovec){ (void *)address, size }, 1, 0) == (ssize_t)size;
}

static bool is_code(const Object *object, const void *address)
{
	const ElfW(Phdr) *segment = object_segment(object, PT_LOAD, address);

	return segment && (segment->p_flags & PF_X);
}

static bool is_known_pool(const Object *object, void **methods)
{
	const ElfW(Phdr) * strings;
	const char *type;
	unsigned count = 0;

	/* Before a table stands its type_info, whose second word is the name. */
	if (!object_segment(object, PT_LOAD, methods - 1) ||
	    !object_segment(object, PT_LOAD, methods + METHODS_MAX) ||
	    !object_segment(object, PT_LOAD, (char **)methods[-1] + 1))
		return false;
	type = ((char **)methods[-1])[1];
	strings = object_segment(object, PT_LOAD, type);
	while (count < METHODS_MAX && is_code(object, methods[count]))
		count++;
	ARRAY_FOREACH(known, known_pools, strings ? ELEMENTSOF(known_pools) : 0)
		if (streq(type, known->type) && count == known->methods)
			return memmem((void *)(object->base + strings->p_vaddr), strings->p_filesz,
				      RUN_SIGNATURE, strlen(RUN_SIGNATURE));
	return false;
}

/* The library is stripped, so a pool's first thread is what leads to the table. */
static void hook_pool(const void *argument)
{
	void **methods, **none = NULL;
	ThreadStart start;
	Object object;

	if (!peek(argument, &start, sizeof(start)) ||
	    !peek(start.pool, &methods, sizeof(methods)) || !object_find(methods, &object) ||
	    !is_code(&object, start.loop) || !is_known_pool(&object, methods) ||
	    !__atomic_compare_exchange_n((void ***)&ort.methods, &none, methods, false,
					 __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
		return;
	ort.run = methods[METHOD_RUN];
	ort.run_in_section = methods[METHOD_RUN_IN_SECTION];
	if (object_store(&object, &methods[METHOD_RUN_IN_SECTION], run_in_section))
		(void)object_store(&object, &methods[METHOD_RUN], run);
}

static int create_thread(pthread_t *thread, const pthread_attr_t *attributes,
			 void *(*start)(void *), void *argument)
{
	if (!ort.methods)
		hook_pool(argument);
	return ort.pthread_create(thread, attributes, start, argument);
}

void onnxruntime_hook(const Object *object)
{
	void *create = object_import(object, "pthread_create");

	if (!create || (ort.pthread_create && create != ort.pthread_create))
		return;
	ort.pthread_create = create;
	(void)object_redirect(object, "pthread_create", create_thread);
}
