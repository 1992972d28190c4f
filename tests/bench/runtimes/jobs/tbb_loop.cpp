// tbb_loop [THREADS]: a parallel loop in oneTBB. It nests, as OpenVINO's do.
#include <chrono>
#include <cmath>
#include <cstdio>
#include <optional>
#include <string>
#include <tbb/global_control.h>
#include <tbb/parallel_for.h>
#include <vector>

int main(int argc, char **argv)
{
	auto end = std::chrono::steady_clock::now() + std::chrono::minutes(3);
	std::optional<tbb::global_control> limit;
	std::vector<double> values(1 << 20, 1);

	if (argc > 1)
		limit.emplace(tbb::global_control::max_allowed_parallelism, std::stoul(argv[1]));
	std::puts("working");
	std::fflush(stdout);
	while (std::chrono::steady_clock::now() < end)
		tbb::parallel_for(0, 16, [&](int row) {
			tbb::parallel_for(row << 16, (row + 1) << 16,
					  [&](int i) { values[i] = std::cos(values[i]); });
		});
}
