#include "follow/spin.h"

#include "follow/hooks.h"
#include "follow/lease.h"
#include "lib/runtime.h"

/* libgomp's default, which lasts some milliseconds. */
#define FREE_SPIN_COUNT 300000
/* Under a millisecond, as the bound of LLVM's is. */
#define BRIEF_SPIN_COUNT 30000
/* At LLVM's default of 200, the threads that a shrink has idled would spin on for that long. */
#define FREE_BLOCKTIME 20

/*
 * libgomp reads its spin count once, and has no call to change it. No one value will do. With
 * 1,000 rounds, MiniLM in PyTorch has 0.83 of its speed on cores of its own, and needs 30,000 for
 * all of it. But where it cannot follow a shrink, 30,000 leave it 0.21, and 1,000 leave it 0.80.
 * A job can come to either state at any time.
 *
 * So this is the one write to memory that has no name. The count is one of libgomp's zeroed
 * variables, and where only one of them has the value that numapin gave it, that is the one.
 */
static uint64_t *find_spin_count(const Object *object)
{
	uint64_t *found = NULL;
	unsigned count = 0;

	ARRAY_FOREACH(segment, object->segments, object->segment_count) {
		uintptr_t start = object->base + segment->p_vaddr;

		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W))
			continue;
		for (uint64_t *word = (uint64_t *)roundup(start + segment->p_filesz, sizeof(*word));
		     (uintptr_t)(word + 1) <= start + segment->p_memsz; word++)
			if (*word == BOUND_SPIN_COUNT && count++ == 0)
				found = word;
	}
	return count == 1 ? found : NULL;
}

static bool is_bound_by_numapin(const char *variable, const char *value)
{
	return follow_lists(variable) && streq(getenv(variable) ?: "", value);
}

Spin spin_find(const void *function)
{
	Spin spin = {};
	Object object;

	if (!function || !object_find(function, &object))
		return spin;
	if (object_symbol(&object, "kmp_get_blocktime")) {
		if (is_bound_by_numapin("KMP_BLOCKTIME", STRINGIFY(BOUND_BLOCKTIME)))
			spin = (Spin){ object_symbol(&object, "kmp_get_blocktime"),
				       object_symbol(&object, "kmp_set_blocktime") };
	} else if (startswith(object.name, "libgomp") &&
		   is_bound_by_numapin("GOMP_SPINCOUNT", STRINGIFY(BOUND_SPIN_COUNT))) {
		spin.spin_count = find_spin_count(&object);
	}
	return spin;
}

void spin_hook(const Object *object)
{
	if (object_symbol(object, "kmp_get_blocktime")
		    ? is_bound_by_numapin("KMP_BLOCKTIME", STRINGIFY(BOUND_BLOCKTIME))
		    : is_bound_by_numapin("GOMP_SPINCOUNT", STRINGIFY(BOUND_SPIN_COUNT)))
		lease_note_bounded_spinning();
}

void spin_allow(const Spin *spin, Spinning spinning)
{
	static PER_THREAD bool was_allowed;
	static const uint64_t counts[] = { BOUND_SPIN_COUNT, BRIEF_SPIN_COUNT, FREE_SPIN_COUNT };
	uint64_t count = counts[spinning];
	bool allowed = spinning == SPINNING_FREE;

	if (spin->spin_count && *spin->spin_count != count)
		__atomic_store_n(spin->spin_count, count, __ATOMIC_RELAXED);
	if (!spin->set_blocktime || allowed == was_allowed)
		return;
	was_allowed = allowed;
	/* Any other time is one that the program has set. */
	if (spin->get_blocktime() == (allowed ? BOUND_BLOCKTIME : FREE_BLOCKTIME))
		spin->set_blocktime(allowed ? FREE_BLOCKTIME : BOUND_BLOCKTIME);
}
