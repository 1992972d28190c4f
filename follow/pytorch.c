/*
 * PyTorch on OpenMP. Its Python bindings release the GIL for each operation. The calling thread's
 * count is lowered for just that long, so Python and whatever it calls see the program's own.
 * Inside an operation the count must not change: buffers are sized by it, and a oneDNN primitive
 * needs the whole team that it was made for. It is put back early only for untested code.
 */
#include "follow/hooks.h"
#include "follow/lease.h"
#include "follow/spin.h"
#include "follow/untested.h"

#define GET_NUM_THREADS "_ZN2at15get_num_threadsEv"
#define INIT_NUM_THREADS "_ZN2at16init_num_threadsEv"
#define SET_NUM_THREADS "_ZN2at15set_num_threadsEi"

static struct {
	void *(*release_gil)(void);
	void (*take_gil)(void *state);
	void (*borrow_gil)(void *state);
	int (*get_num_threads)(void);
	void (*set_num_threads)(int count);
	void (*init_num_threads)(void);
	int (*omp_get_max_threads)(void);
	void (*omp_set_num_threads)(int count);
	int (*omp_in_parallel)(void);
	int (*mkl_get_max_threads)(void); /* NULL without MKL */
	int (*mkl_set_num_threads_local)(int count);
	Spin spin;
	_Atomic bool stopped;
} torch;

static PER_THREAD struct {
	int releases;     /* of the GIL, less the times that it was taken */
	int own, lowered; /* `lowered` is 0 while the count is the program's */
	int interrupted;  /* the count of an operation that has called Python; else 0 */
	int own_mkl;
	bool holds_mkl;
	Operation operation;
} thread;

static void lower(int own, int count)
{
	untested_look_for_unseen();
	if (torch.stopped)
		return;
	thread.own = own;
	thread.lowered = count;
	torch.omp_set_num_threads(count);
	/* MKL takes OpenMP's count, unless it was given one. */
	thread.holds_mkl = torch.mkl_get_max_threads && torch.mkl_get_max_threads() > count;
	if (thread.holds_mkl)
		thread.own_mkl = torch.mkl_set_num_threads_local(count);
}

/* What is set inside a parallel region is lost at its end. */
static void put_back(void)
{
	if (!thread.lowered || torch.omp_in_parallel())
		return;
	/* Any other count is one that the program has set meanwhile. */
	if (torch.omp_get_max_threads() == thread.lowered)
		torch.omp_set_num_threads(thread.own);
	if (thread.holds_mkl)
		(void)torch.mkl_set_num_threads_local(thread.own_mkl);
	thread.lowered = 0;
}

static void begin_operation(void)
{
	int own = torch.omp_get_max_threads(), count = thread.interrupted;

	if (!count) {
		Allowance allowance = lease_allow(HOOK_PYTORCH, own);

		count = (int)allowance.threads;
		thread.operation = allowance.operation;
		spin_allow(&torch.spin, allowance.spinning);
	}
	if (count < own)
		lower(own, count);
}

static void *release_gil(void)
{
	void *state = torch.release_gil();

	if (++thread.releases == 1 && !torch.omp_in_parallel())
		begin_operation();
	return state;
}

static void take_gil(void *state)
{
	if (--thread.releases == 0) {
		put_back();
		thread.interrupted = 0;
		neighbours_end(thread.operation);
		thread.operation = (Operation){};
	}
	torch.take_gil(state);
}

/* C++ code calls Python, perhaps only to free an object, and then goes on with the same count. */
static void borrow_gil(void *state)
{
	if (--thread.releases == 0) {
		thread.interrupted = thread.lowered ?: torch.omp_get_max_threads();
		put_back();
	}
	torch.borrow_gil(state);
}

/* For Python code that an operation has called in some other way. */
static int get_num_threads(void)
{
	int count = torch.get_num_threads();

	return count == thread.lowered ? thread.own : count;
}

static void set_num_threads(int count)
{
	put_back();
	torch.set_num_threads(count);
}

/* PyTorch gives each thread its count at some first use, which may be inside an operation. */
static void init_num_threads(void)
{
	int count = thread.lowered;

	put_back();
	torch.init_num_threads();
	if (count && !thread.lowered && count < torch.omp_get_max_threads())
		lower(torch.omp_get_max_threads(), count);
}

static bool owns(const void *function)
{
	const void *parts[] = { torch.omp_set_num_threads, torch.get_num_threads };
	Object object;

	if (!object_find(function, &object))
		return false;
	ARRAY_FOREACH(part, parts, ELEMENTSOF(parts))
		if (object_segment(&object, PT_LOAD, *part))
			return true;
	/* MKL and oneDNN may run on it. Another OpenMP runtime has counts of its own. */
	return !object_symbol(&object, "omp_set_num_threads");
}

static void stop(const char *library)
{
	put_back();
	if (!torch.stopped) {
		torch.stopped = true;
		lease_stop_following(HOOK_PYTORCH, library, torch.omp_get_max_threads());
	}
	/* The job may never start another of PyTorch's operations. */
	if (!torch.omp_in_parallel())
		spin_allow(&torch.spin, lease_spinning(torch.omp_get_max_threads()));
}

void pytorch_hook(const Object *object)
{
	static const Guard guard = { owns, stop };
	Object aten;

	if (torch.release_gil)
		return;
	torch.get_num_threads = object_import(object, GET_NUM_THREADS);
	torch.set_num_threads = object_import(object, SET_NUM_THREADS);
	if (!torch.get_num_threads || !torch.set_num_threads ||
	    !object_find(torch.get_num_threads, &aten))
		return;
	/* A process can hold several OpenMP runtimes. */
	torch.omp_get_max_threads = object_import(&aten, "omp_get_max_threads");
	torch.omp_set_num_threads = object_import(&aten, "omp_set_num_threads");
	torch.init_num_threads = object_import(&aten, INIT_NUM_THREADS);
	torch.omp_in_parallel = object_import(&aten, "omp_in_parallel");
	torch.mkl_set_num_threads_local = object_import(&aten, "MKL_Set_Num_Threads_Local");
	if (torch.mkl_set_num_threads_local)
		torch.mkl_get_max_threads = object_import(&aten, "MKL_Get_Max_Threads");
	torch.release_gil = object_import(object, "PyEval_SaveThread");
	torch.take_gil = object_import(object, "PyEval_RestoreThread");
	torch.borrow_gil = object_import(object, "PyEval_AcquireThread");
	if (!torch.omp_get_max_threads || !torch.omp_set_num_threads || !torch.omp_in_parallel ||
	    !torch.init_num_threads || !torch.release_gil || !torch.take_gil || !torch.borrow_gil)
		return;
	torch.spin = spin_find(torch.omp_set_num_threads);
	untested_guard(FAMILY_OPENMP, &guard);
	(void)object_redirect(object, INIT_NUM_THREADS, init_num_threads);
	if (object_redirect(&aten, INIT_NUM_THREADS, init_num_threads) &&
	    object_redirect(object, GET_NUM_THREADS, get_num_threads) &&
	    object_redirect(object, SET_NUM_THREADS, set_num_threads) &&
	    object_redirect(object, "PyEval_AcquireThread", borrow_gil) &&
	    object_redirect(object, "PyEval_RestoreThread", take_gil))
		(void)object_redirect(object, "PyEval_SaveThread", release_gil);
}
