# shellcheck shell=bash
# shellcheck disable=SC2034  # the tests use these variables

PROGRAMS=$SOURCE/tests/follow/programs
JOBS=$SOURCE/tests/bench/runtimes/jobs
LIBRARY=$(realpath "$BUILD/libnumapin-follow.so")
RUN=(numapin run --no-probe)

follow_setup() {
	common_setup
	use_two_cores
	ignore_load
	unset LD_PRELOAD GOMP_SPINCOUNT KMP_BLOCKTIME OMP_WAIT_POLICY
	export PYTHONDONTWRITEBYTECODE=1
	[[ $BATS_TEST_DESCRIPTION == embedded:* ]] || start_two_core_service
}

# needs_modules NAME...: sets PYTHON, and PREFIX to its environment.
needs_modules() {
	PYTHON=${NUMAPIN_TEST_PYTHON-} PATIENCE=300
	[ -n "$PYTHON" ] || skip "needs NUMAPIN_TEST_PYTHON"
	PREFIX=$(dirname "$(dirname "$PYTHON")")
	"$PYTHON" -c 'import importlib.util as i, sys; sys.exit(not all(map(i.find_spec, sys.argv[1:])))' \
		"$@" || skip "needs $* in NUMAPIN_TEST_PYTHON"
}

# build_on_tbb SOURCE: as $T/program, bound lazily.
build_on_tbb() {
	needs_modules numpy
	[ -e "$PREFIX/include/tbb/parallel_for.h" ] || skip "needs tbb-devel beside NUMAPIN_TEST_PYTHON"
	c++ -std=c++17 -pthread -o "$T/program" "$1" -I"$PREFIX/include" -L"$PREFIX/lib" \
		-Wl,-rpath,"$PREFIX/lib" -Wl,-z,lazy -ltbb
}

# shrinks_and_regrows PID RUNTIME: for an elastic job on both cores.
shrinks_and_regrows() {
	local job=$1
	eventually lease_is "$job" '.follows[0]' "$2"
	eventually working_threads_are "$job" 2
	start_job --on-cpus "$A"
	eventually working_threads_are "$job" 1
	session_has_mask "$job" "$B"
	kill "$PID"
	eventually working_threads_are "$job" 2
}

needs_llama() {
	needs_modules gguf
	[ -x "$PREFIX/bin/llama-bench" ] || skip "needs llama.cpp beside NUMAPIN_TEST_PYTHON"
	[ -e "$T/model.gguf" ] || "$PYTHON" "$JOBS/write_gguf.py" "$T/model.gguf"
}

start_llama() {
	needs_llama
	background "${RUN[@]}" "$@" -- "$PREFIX/bin/llama-bench" -m "$T/model.gguf" -t 2 -p 0 -n 256 -r 9999
}
