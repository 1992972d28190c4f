/*
 * OpenVINO on oneTBB. Its tasks need no particular number of threads. Those of other programs may
 * wait for each other, and would hang under a limit.
 */
#include <sched.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <time.h>

#include "follow/hooks.h"
#include "follow/lease.h"
#include "follow/start.h"
#include "follow/untested.h"

#define EXECUTE_AND_WAIT                                                                           \
	"_ZN3tbb6detail2r116execute_and_waitERNS0_2d14taskERNS2_18task_group_contextERNS2_12wait_" \
	"contextES6_"
#define WAIT "_ZN3tbb6detail2r14waitERNS0_2d112wait_contextERNS2_18task_group_contextE"
#define CREATE "_ZN3tbb6detail2r16createERNS0_2d114global_controlE"
#define DESTROY "_ZN3tbb6detail2r17destroyERNS0_2d114global_controlE"

/* A thread that waits for a task yields about 1,000 times, and then goes to sleep by itself. */
#define IDLE_WORKER_YIELDS 10000
#define IDLE_WORKER_PAUSE_NSEC 1000000

/* A tbb::global_control for max_allowed_parallelism. Of several, the lowest counts. */
typedef struct Control {
	size_t threads;
	intptr_t reserved;
	int parameter;
} Control;

static struct {
	void (*execute_and_wait)(void *task, void *context, void *waiter, void *waiter_context);
	void (*wait)(void *waiter, void *context);
	void (*create)(Control *control);
	void (*destroy)(Control *control);
	Hook hook;
	_Atomic(const char *) stopped_by;
	_Atomic unsigned own; /* it has a thread for each CPU of the mask that it first finds */

	_Atomic unsigned applied;
	_Atomic bool changing, has_reported;
	Control controls[2]; /* at most one has threads */
} tbb;

/*
 * How often this thread has yielded since it last began an operation. Where loops nest, workers
 * begin operations too, so only this count tells an idle worker from a caller.
 */
static PER_THREAD unsigned yields;

static void apply(unsigned threads)
{
	Control *former = &tbb.controls[tbb.controls[1].threads > 0];
	Control *next = &tbb.controls[former == &tbb.controls[0]];

	if (threads < tbb.own) {
		*next = (Control){ threads };
		tbb.create(next);
	}
	if (former->threads)
		tbb.destroy(former);
	former->threads = 0;
	tbb.applied = threads;
}

static void change(unsigned threads)
{
	if (atomic_exchange(&tbb.changing, true))
		return;
	apply(tbb.stopped_by ? tbb.own : threads);
	tbb.changing = false;
}

/* Applies the allowed count. The caller must hold none of oneTBB's locks. */
static Operation follow(void)
{
	Allowance allowance;

	yields = 0;
	if (!tbb.own)
		return (Operation){};
	if (tbb.stopped_by && !atomic_exchange(&tbb.has_reported, true))
		lease_stop_following(tbb.hook, tbb.stopped_by, tbb.own);
	allowance = lease_allow(tbb.hook, tbb.own);
	if (allowance.threads < tbb.own)
		untested_look_for_unseen();
	if (allowance.threads != tbb.applied)
		change(allowance.threads);
	return allowance.operation;
}

static bool owns(const void *function)
{
	Object object;

	return object_find(function, &object) && object_segment(&object, PT_LOAD, tbb.create);
}

static void stop(const char *library)
{
	if (!tbb.stopped_by)
		tbb.stopped_by = library;
	/* Another thread may be setting a limit. */
	while (tbb.changing || (tbb.applied && tbb.applied != tbb.own))
		change(tbb.own);
}

/* oneTBB asks for its process's mask once, and has a thread for each CPU in it. */
static int get_affinity(pid_t pid, size_t size, cpu_set_t *mask)
{
	int r = sched_getaffinity(pid, size, mask);
	unsigned most;

	if (r < 0 || pid == 0)
		return r;
	most = MIN(start_most_threads(), size * CHAR_BIT);
	for (size_t cpu = 0; (unsigned)CPU_COUNT_S(size, mask) < most; cpu++)
		CPU_SET_S(cpu, size, mask);
	tbb.own = CPU_COUNT_S(size, mask);
	return 0;
}

static void execute_and_wait(void *task, void *context, void *waiter, void *waiter_context)
{
	Operation operation = follow();

	tbb.execute_and_wait(task, context, waiter, waiter_context);
	neighbours_end(operation);
}

static void wait_for(void *waiter, void *context)
{
	Operation operation = follow();

	tbb.wait(waiter, context);
	neighbours_end(operation);
}

/* Some versions, once they are limited to one thread, keep a worker awake that only yields. */
static int yield(void)
{
	if (tbb.applied != 1 || tbb.own == 1 || yields++ < IDLE_WORKER_YIELDS)
		return sched_yield();
	return (int)syscall(SYS_nanosleep, &(struct timespec){ .tv_nsec = IDLE_WORKER_PAUSE_NSEC },
			    NULL);
}

/* Called whenever oneTBB is loaded. A program may unload it and load it again. */
void tbb_reset(const Object *object)
{
	static const Guard guard = { owns, stop };
	Object former;

	if (tbb.create && object_find(tbb.create, &former) && former.base != object->base &&
	    object_symbol(&former, CREATE) == tbb.create)
		return;
	memset(&tbb, 0, sizeof(tbb));
	tbb.execute_and_wait = object_symbol(object, EXECUTE_AND_WAIT);
	tbb.wait = object_symbol(object, WAIT);
	tbb.create = object_symbol(object, CREATE);
	tbb.destroy = object_symbol(object, DESTROY);
	tbb.hook = HOOK_ONETBB;
	(void)object_redirect(object, "sched_yield", yield);
	(void)object_redirect(object, "sched_getaffinity", get_affinity);
	untested_guard(FAMILY_TBB, &guard);
}

void tbb_hook(const Object *object)
{
	if (!tbb.create || !tbb.destroy || !tbb.execute_and_wait || !tbb.wait ||
	    !untested_trusts(FAMILY_TBB, object))
		return;
	if (startswith(object->name, "libopenvino"))
		tbb.hook = HOOK_OPENVINO;
	if (object_import(object, EXECUTE_AND_WAIT) == tbb.execute_and_wait)
		(void)object_redirect(object, EXECUTE_AND_WAIT, execute_and_wait);
	if (object_import(object, WAIT) == tbb.wait)
		(void)object_redirect(object, WAIT, wait_for);
}
