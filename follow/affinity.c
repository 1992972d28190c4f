/*
 * Keeps a runtime's own affinity calls inside the lease. Runtimes choose CPUs from the host's, or
 * from a mask that they read once, and the workers of one job all choose the same.
 */
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>

#include "follow/hooks.h"
#include "follow/lease.h"

/* A mask of no more CPUs than a core has is a pin. */
#define CORE_CPUS 2

static IdSet first_mask;
static bool started_bound; /* by a script's taskset, say */
static int (*real_pthread_setaffinity)(pthread_t thread, size_t size, const cpu_set_t *mask);

/* Of a job's processes only one may choose its CPUs, since all would choose the same. */
static bool is_first_process(void)
{
	char pid[16];

	snprintf(pid, sizeof(pid), "%d", getpid());
	return follow_lists(pid);
}

/* The service ends a binding whose CPUs a firm job takes. */
static bool is_still_bound(void)
{
	IdSet mask = {};

	return started_bound && syscall(SYS_sched_getaffinity, getpid(), sizeof(mask), &mask) > 0 &&
	       id_set_contains(&first_mask, &mask);
}

/* Returns false where the call may stand as it is. */
static bool clamp(size_t size, const void *mask, bool pins_are_users, IdSet *ret_mask)
{
	IdSet asked = {};
	bool is_pin, is_bound = is_still_bound();
	Page page;

	if (!mask || !lease_read(&page))
		return false;
	memcpy(&asked, mask, MIN(size, sizeof(asked)));
	if (id_set_is_empty(&asked))
		return false;
	/* After a fork, LLVM's OpenMP goes back to the mask that the parent started with. */
	if (id_set_equal(&asked, &page.cpus) && page.workers != 1 && !lease_has_moved(&page) &&
	    parts_own(ret_mask))
		return true;
	is_pin = id_set_count(&asked) <= CORE_CPUS && !id_set_equal(&asked, &first_mask);
	if (is_bound && id_set_contains(&first_mask, &asked) && (!is_pin || pins_are_users))
		return false;
	if (is_pin && !is_bound && id_set_contains(&page.cpus, &asked) &&
	    (pins_are_users || (page.firm && is_first_process())))
		return false;
	/* A worker's first thread has its part. OpenMP pins it for a moment, and restores it. */
	if ((page.workers != 1 || is_bound) &&
	    !(pins_are_users && syscall(SYS_gettid) == getpid())) {
		*ret_mask = (IdSet){};
		return syscall(SYS_sched_getaffinity, getpid(), sizeof(*ret_mask), ret_mask) > 0;
	}
	if (!is_pin && id_set_contains(&page.cpus, &asked) && !lease_has_moved(&page))
		return false;
	if (is_bound) {
		*ret_mask = first_mask;
		return true;
	}
	/* The scheduler spreads threads that have room, which no choice of single CPUs would. */
	*ret_mask = page.cpus;
	if (!lease_has_moved(&page) && !started_bound)
		id_set_intersect_unless_empty(ret_mask, &first_mask);
	return true;
}

static long set_mask(pid_t tid, size_t size, const void *mask, bool pins_are_users)
{
	IdSet clamped;

	return clamp(size, mask, pins_are_users, &clamped)
		       ? syscall(SYS_sched_setaffinity, tid, sizeof(clamped), &clamped)
		       : syscall(SYS_sched_setaffinity, tid, size, mask);
}

static int set_affinity(pid_t tid, size_t size, const cpu_set_t *mask)
{
	return (int)set_mask(tid, size, mask, false);
}

static int pthread_setaffinity(pthread_t thread, size_t size, const cpu_set_t *mask)
{
	IdSet clamped;

	return clamp(size, mask, false, &clamped)
		       ? real_pthread_setaffinity(thread, sizeof(clamped), (cpu_set_t *)&clamped)
		       : real_pthread_setaffinity(thread, size, mask);
}

/* It pins only when the user says so. But it gives each new thread the mask that it started on. */
static long openmp_syscall(long number, long a, long b, long c, long d, long e, long f)
{
	return number == SYS_sched_setaffinity ? set_mask((pid_t)a, b, (const void *)c, true)
					       : syscall(number, a, b, c, d, e, f);
}

static void note_first_mask(void)
{
	Page page;

	if (!id_set_is_empty(&first_mask))
		return;
	(void)syscall(SYS_sched_getaffinity, 0, sizeof(first_mask), &first_mask);
	started_bound =
		lease_read(&page) && !page.firm && !id_set_contains(&page.cpus, &first_mask);
}

void affinity_hook(const Object *object)
{
	void *real = object_import(object, "pthread_setaffinity_np");

	note_first_mask();
	(void)object_redirect(object, "sched_setaffinity", set_affinity);
	if (!real)
		return;
	real_pthread_setaffinity = real;
	(void)object_redirect(object, "pthread_setaffinity_np", pthread_setaffinity);
}

void affinity_hook_openmp(const Object *object)
{
	note_first_mask();
	(void)object_redirect(object, "syscall", openmp_syscall);
}
