// A PyTorch extension that keeps a slot for each thread, as vLLM's kernels do.
#include <ATen/Parallel.h>
#include <vector>

static std::vector<long> slots;

extern "C" int make_slots()
{
	slots.assign(at::get_num_threads(), 0);
	return int(slots.size());
}

// Returns `count`, less the items of threads that have no slot.
extern "C" long count_items(long count)
{
	long total = 0;

	at::parallel_for(0, count, 1, [](long first, long end) {
		if (size_t(at::get_thread_num()) < slots.size())
			slots[at::get_thread_num()] += end - first;
	});
	for (long &slot : slots) {
		total += slot;
		slot = 0;
	}
	return total;
}
