/*
 * ONNX Runtime. A parallel loop asks its pool for some helpers, which claim its iterations one
 * block at a time, so any number of them finishes it. Asking for fewer stops no worker, and queued
 * work (run_async, ORT_PARALLEL) runs as it always does.
 */
#include <pthread.h>
#include <stdatomic.h>

#include "follow/hooks.h"
#include "follow/lease.h"
#include "follow/onnxruntime-spin.h"

#define LOOP_PARAMETERS "std::function<void(unsigned int)>, unsigned int, std::ptrdiff_t)"
#define RUN_SIGNATURE ">::RunInParallel(" LOOP_PARAMETERS
#define RUN_IN_SECTION_SIGNATURE                                                                   \
	">::RunInParallelSection(onnxruntime::concurrency::ThreadPoolParallelSection&,"            \
	" " LOOP_PARAMETERS

/* In bytes: of a method's code, of the code that reports its failure, and of its signature. */
#define CHECK_SIZE 128
#define FAILURE_SIZE 128
#define SIGNATURE_SIZE 320

/* In the pool's table of virtual functions. */
enum {
	METHOD_RUN_IN_SECTION = 9,
	METHOD_RUN = 10,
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
	_Atomic bool hooked;
	void (*run)(void *pool, void *work, unsigned threads, ptrdiff_t block);
	void (*run_in_section)(void *pool, void *section, void *work, unsigned threads,
			       ptrdiff_t block);
} ort;

static void run(void *pool, void *work, unsigned threads, ptrdiff_t block)
{
	Allowance allowance =
		lease_allow_or_rest(HOOK_ONNX_RUNTIME, threads, onnxruntime_spin_stop, pool);

	onnxruntime_spin_allow(pool);
	ort.run(pool, work, allowance.threads, block);
	neighbours_end(allowance.operation);
}

static void run_in_section(void *pool, void *section, void *work, unsigned threads, ptrdiff_t block)
{
	Allowance allowance =
		lease_allow_or_rest(HOOK_ONNX_RUNTIME, threads, onnxruntime_spin_stop, pool);

	onnxruntime_spin_allow(pool);
	ort.run_in_section(pool, section, work, allowance.threads, block);
	neighbours_end(allowance.operation);
}

static bool is_inside(const Object *object, const void *start, size_t size)
{
	const ElfW(Phdr) *segment = object_segment(object, PT_LOAD, start);

	return segment && segment == object_segment(object, PT_LOAD, (const char *)start + size);
}

/* What the last four bytes of an x86 instruction point at. */
static const uint8_t *target_of(const uint8_t *displacement)
{
	int32_t distance;

	memcpy(&distance, displacement, sizeof(distance));
	return displacement + sizeof(distance) + distance;
}

static bool mentions(const Object *object, const uint8_t *code, const char *signature)
{
	for (size_t i = 0; i < FAILURE_SIZE; i++) {
		bool is_lea = (code[i] & 0xfb) == 0x48 && code[i + 1] == 0x8d &&
			      (code[i + 2] & 0xc7) == 0x05;
		const char *text = (const char *)target_of(code + i + 3);

		if (is_lea && is_inside(object, text, SIGNATURE_SIZE) &&
		    memmem(text, strnlen(text, SIGNATURE_SIZE), signature, strlen(signature)))
			return true;
	}
	return false;
}

/* Each method first checks its count, and jumps to an error that has its whole signature. */
static bool has_signature(const Object *object, const uint8_t *method, const char *signature)
{
	for (size_t i = 0; is_inside(object, method, 2 * CHECK_SIZE) && i < CHECK_SIZE; i++) {
		bool is_jump = method[i] == 0x0f && (method[i + 1] & 0xf0) == 0x80;
		const uint8_t *failure = target_of(method + i + 2);

		if (is_jump && is_inside(object, failure, 2 * FAILURE_SIZE) &&
		    mentions(object, failure, signature))
			return true;
	}
	return false;
}

/* The library is stripped, so a pool's first thread is what leads to the table. */
static void hook_pool(const void *argument)
{
	void **methods;
	ThreadStart start;
	Object object;

	if (!memory_peek(argument, &start, sizeof(start)) ||
	    !memory_peek(start.pool, &methods, sizeof(methods)) || !object_find(methods, &object) ||
	    !is_inside(&object, methods, (METHOD_RUN + 1) * sizeof(*methods)) ||
	    !has_signature(&object, methods[METHOD_RUN], RUN_SIGNATURE) ||
	    !has_signature(&object, methods[METHOD_RUN_IN_SECTION], RUN_IN_SECTION_SIGNATURE) ||
	    atomic_exchange(&ort.hooked, true))
		return;
	ort.run = methods[METHOD_RUN];
	ort.run_in_section = methods[METHOD_RUN_IN_SECTION];
	if (object_store(&object, &methods[METHOD_RUN_IN_SECTION], run_in_section))
		(void)object_store(&object, &methods[METHOD_RUN], run);
}

static int create_thread(pthread_t *thread, const pthread_attr_t *attributes,
			 void *(*start)(void *), void *argument)
{
	if (!ort.hooked)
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
