/*
 * An idle worker spins for tens of milliseconds, unless a flag of its pool says that the session is
 * idle. That flag is what the option session.force_spinning_stop sets, and may change at any time.
 */
#include "follow/onnxruntime-spin.h"

#include "follow/lease.h"

#define POOL_SIZE_MAX 256
/* For the workers that a lower count leaves out to get a CPU, and see the flag. */
#define QUIET_TIME (10 * USEC_PER_MSEC)

/* How a pool ends, from version 1.16 to 1.32 at least. */
typedef struct PoolEnd {
	struct {
		size_t room, count;
		void *items;
	} workers, coprimes;
	uint32_t blocked;
	uint8_t done;
	uint32_t spins;
} PoolEnd;

static struct {
	_Atomic int
		offset; /* of a pool's end; 0 until it was looked for, and -1 if there is none */
	_Atomic unsigned limit;
	_Atomic uint64_t quiet_until;
	void *(*release_gil)(void);
	void (*take_gil)(void *state);
} spin;

static PER_THREAD void *pool_of_request;

static bool has_end_at(const void *pool, int offset)
{
	PoolEnd end;

	return memory_peek((const char *)pool + offset, &end,
			   offsetof(PoolEnd, spins) + sizeof(end.spins)) &&
	       end.workers.count > 0 && end.workers.count <= ID_SET_SIZE &&
	       end.workers.room == end.workers.count && end.coprimes.room == end.workers.count &&
	       end.coprimes.count == end.workers.count && end.workers.items && end.coprimes.items &&
	       end.blocked <= end.workers.count && !end.done && end.spins <= 1;
}

static int find_end(const void *pool)
{
	for (int offset = sizeof(void *); offset < POOL_SIZE_MAX; offset += sizeof(void *))
		if (has_end_at(pool, offset))
			return offset;
	return -1;
}

static void set_flag(void *pool, bool spins)
{
	PoolEnd *end = (PoolEnd *)((char *)pool + spin.offset);

	if (__atomic_load_n(&end->spins, __ATOMIC_RELAXED) != spins)
		__atomic_store_n(&end->spins, spins, __ATOMIC_RELAXED);
}

void onnxruntime_spin_allow(void *pool)
{
	unsigned limit = lease_limit(UINT_MAX);

	if (limit != spin.limit) {
		if (limit < spin.limit)
			spin.quiet_until = now_usec() + QUIET_TIME;
		spin.limit = limit;
	}
	if (spin.quiet_until && now_usec() > spin.quiet_until)
		spin.quiet_until = 0;
	if (!spin.offset)
		spin.offset = find_end(pool);
	if (spin.offset < 0)
		return;
	set_flag(pool, !spin.quiet_until && neighbours_moment().spinning != SPINNING_BOUND);
	pool_of_request = pool;
}

void onnxruntime_spin_stop(void *pool)
{
	if (spin.offset > 0)
		set_flag(pool, false);
}

static void *release_gil(void)
{
	pool_of_request = NULL;
	return spin.release_gil();
}

/* The pool may have ended within the call, so it is checked. */
static void take_gil(void *state)
{
	void *pool = TAKE_PTR(pool_of_request);
	int saved = errno;

	if (pool && neighbours_moment().spinning != SPINNING_FREE && has_end_at(pool, spin.offset))
		set_flag(pool, false);
	errno = saved;
	spin.take_gil(state);
}

void onnxruntime_spin_hook(const Object *object)
{
	spin.release_gil = object_import(object, "PyEval_SaveThread");
	spin.take_gil = object_import(object, "PyEval_RestoreThread");
	if (spin.release_gil && spin.take_gil &&
	    object_redirect(object, "PyEval_SaveThread", release_gil))
		(void)object_redirect(object, "PyEval_RestoreThread", take_gil);
}
