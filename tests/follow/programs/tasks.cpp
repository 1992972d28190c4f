// tasks [COMMAND]: oneTBB tasks that need other threads, after a loop and after COMMAND has run.
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <future>
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>
#include <tbb/task_group.h>
#include <thread>

int main(int argc, char **argv)
{
	int threads = tbb::this_task_arena::max_concurrency();

	if (argc > 1 && std::system(argv[1]) != 0)
		return 1;
	for (int round = 0; round < 20; round++) {
		std::atomic<int> arrived{ 0 };
		std::promise<void> done;
		tbb::task_group group;

		tbb::parallel_for(0, 1000, [](int) {});
		// The main thread waits outside oneTBB, so a worker has to run it.
		group.run([&] { done.set_value(); });
		done.get_future().wait();
		group.wait();
		// So programs give each thread its own state.
		tbb::parallel_for(0, threads, [&](int) {
			for (arrived++; arrived < threads;)
				std::this_thread::yield();
		});
	}
	std::printf("%d threads met\n", threads);
}
