/*
 * PyTorch on OpenMP. Each Python binding sets a warning handler on entry and on exit, which is
 * between operations. Inside one the count must not change: buffers are sized by it, and a oneDNN
 * primitive needs the whole team that it was made for.
 */
#include <pthread.h>

#include "follow/hooks.h"
#include "follow/lease.h"
#include "follow/spin.h"

#define SET_WARNING_HANDLER "_ZN3c1012WarningUtils19set_warning_handlerEPNS_14WarningHandlerE"
#define GET_NUM_THREADS "_ZN2at15get_num_threadsEv"
#define SET_NUM_THREADS "_ZN2at15set_num_threadsEi"

typedef struct Count {
	int own;     /* as the program believes it to be */
	int applied; /* as it is */
} Count;

static struct {
	void (*set_warning_handler)(void *handler);
	int (*get_num_threads)(void);
	void (*set_num_threads)(int count);
	void (*omp_set_num_threads)(int count);
	int (*omp_in_parallel)(void);
	int (*mkl_set_num_threads_local)(int count); /* NULL without MKL */
	Spin spin;
	_Atomic bool never_raise, has_raised, has_kernels;
} torch;

/* at::set_num_threads() would do for all threads, but one born while shrunk would never grow. */
static PER_THREAD struct {
	Count count, former;
	bool inherited;
	bool holds_mkl;
	int own_mkl;
} thread;

/* Whoever has set OpenMP's count behind PyTorch's back may later restore what it found. */
static void note_count(int count)
{
	Count former = thread.count;

	thread.count = count == thread.former.applied ? thread.former : (Count){ count, count };
	thread.former = former;
	thread.inherited = lease_gave("OMP_NUM_THREADS", thread.count.own);
}

static void apply(int count)
{
	int before;

	torch.omp_set_num_threads(count);
	thread.count.applied = count;
	if (count > thread.count.own)
		torch.has_raised = true;
	if (!torch.mkl_set_num_threads_local)
		return;
	before = torch.mkl_set_num_threads_local(
		count == thread.count.own && thread.holds_mkl ? thread.own_mkl : count);
	thread.own_mkl = thread.holds_mkl ? thread.own_mkl : before;
	thread.holds_mkl = count != thread.count.own;
}

static void follow(void)
{
	int count = torch.get_num_threads();
	Allowance allowance;

	if (count != thread.count.applied)
		note_count(count);
	allowance =
		lease_allow(HOOK_PYTORCH, thread.count.own, thread.inherited && !torch.never_raise);
	if ((int)allowance.threads != count)
		apply((int)allowance.threads);
	/* A compiled kernel may keep the count that Python sees. */
	spin_allow(&torch.spin, allowance.may_spin && !(torch.has_kernels &&
							(int)allowance.threads < thread.count.own));
}

static void set_warning_handler(void *handler)
{
	torch.set_warning_handler(handler);
	if (!torch.omp_in_parallel())
		follow();
}

/* torch.compile would compile anew for each count. */
static int get_num_threads(void)
{
	int count = torch.get_num_threads();

	return count == thread.count.applied ? thread.count.own : count;
}

static void set_num_threads(int count)
{
	torch.set_num_threads(count);
	torch.never_raise = true;
	thread.count = thread.former = (Count){};
	thread.holds_mkl = false;
}

/* libgomp hangs in the child of a process with a team, so programs that fork ask for none. */
static void on_fork(void)
{
	if (torch.has_raised)
		torch.never_raise = true;
}

void pytorch_hook(const Object *object)
{
	Object aten;

	if (torch.set_warning_handler)
		return;
	torch.get_num_threads = object_import(object, GET_NUM_THREADS);
	torch.set_num_threads = object_import(object, SET_NUM_THREADS);
	if (!torch.get_num_threads || !torch.set_num_threads ||
	    !object_find(torch.get_num_threads, &aten))
		return;
	/* A process can hold several OpenMP runtimes. */
	torch.omp_set_num_threads = object_import(&aten, "omp_set_num_threads");
	torch.omp_in_parallel = object_import(&aten, "omp_in_parallel");
	torch.mkl_set_num_threads_local = object_import(&aten, "MKL_Set_Num_Threads_Local");
	torch.set_warning_handler = object_import(object, SET_WARNING_HANDLER);
	(void)pthread_atfork(NULL, NULL, on_fork);
	torch.spin = spin_find(torch.omp_set_num_threads);
	if (torch.omp_set_num_threads && torch.omp_in_parallel && torch.set_warning_handler &&
	    object_redirect(object, GET_NUM_THREADS, get_num_threads) &&
	    object_redirect(object, SET_NUM_THREADS, set_num_threads))
		(void)object_redirect(object, SET_WARNING_HANDLER, set_warning_handler);
}

/* A compiled reduction may have an array with room for the threads that Python sees, no more. */
void pytorch_note_kernel(const Object *object)
{
	if (!torch.set_warning_handler || !(object_symbol(object, "PyInit_kernel") ||
					    object_symbol(object, "PyInit_inductor_entry_cpp")))
		return;
	torch.never_raise = true;
	torch.has_kernels = true;
	if (thread.count.applied > thread.count.own)
		apply(thread.count.own);
}
