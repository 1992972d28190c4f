/* oneTBB, and OpenVINO on it. Its tasks need no particular number of threads. */
#include <sched.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <time.h>

#include "follow/hooks.h"
#include "follow/lease.h"

#define EXECUTE_AND_WAIT                                                                           \
	"_ZN3tbb6detail2r116execute_and_waitERNS0_2d14taskERNS2_18task_group_contextERNS2_12wait_" \
	"contextES6_"
#define WAIT "_ZN3tbb6detail2r14waitERNS0_2d112wait_contextERNS2_18task_group_contextE"
#define CREATE "_ZN3tbb6detail2r16createERNS0_2d114global_controlE"
#define DESTROY "_ZN3tbb6detail2r17destroyERNS0_2d114global_controlE"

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
	_Atomic unsigned own; /* it has a thread for each CPU of the mask that it first finds */

	_Atomic unsigned applied;
	atomic_flag changing;
	Control controls[2]; /* at most one has threads */
} tbb;

static PER_THREAD bool is_caller;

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

static void note_mask(void)
{
	IdSet mask = {};

	(void)syscall(SYS_sched_getaffinity, 0, sizeof(mask), &mask);
	tbb.own = MAX(MAX(tbb.own, id_set_count(&mask)), 1U);
}

/* Before a parallel algorithm, where the caller holds none of oneTBB's locks. */
static void follow(void)
{
	unsigned threads;

	is_caller = true;
	if (!tbb.applied)
		note_mask();
	threads = lease_allow(tbb.hook, tbb.own, false).threads;
	if (threads == tbb.applied || atomic_flag_test_and_set(&tbb.changing))
		return;
	apply(threads);
	atomic_flag_clear(&tbb.changing);
}

static void execute_and_wait(void *task, void *context, void *waiter, void *waiter_context)
{
	follow();
	tbb.execute_and_wait(task, context, waiter, waiter_context);
}

static void wait_for(void *waiter, void *context)
{
	follow();
	tbb.wait(waiter, context);
}

/* Some versions, once they are limited to one thread, keep a worker awake that only yields. */
static int yield(void)
{
	return tbb.applied == 1 && tbb.own > 1 && !is_caller
		       ? (int)syscall(SYS_nanosleep,
				      &(struct timespec){ .tv_nsec = IDLE_WORKER_PAUSE_NSEC }, NULL)
		       : sched_yield();
}

/* It has been loaded, perhaps not for the first time. */
void tbb_reset(const Object *object)
{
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
	note_mask();
}

void tbb_hook(const Object *object)
{
	if (!tbb.create || !tbb.destroy || !tbb.execute_and_wait || !tbb.wait)
		return;
	if (startswith(object->name, "libopenvino"))
		tbb.hook = HOOK_OPENVINO;
	if (object_import(object, EXECUTE_AND_WAIT) == tbb.execute_and_wait)
		(void)object_redirect(object, EXECUTE_AND_WAIT, execute_and_wait);
	if (object_import(object, WAIT) == tbb.wait)
		(void)object_redirect(object, WAIT, wait_for);
}
