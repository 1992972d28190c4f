#!/usr/bin/env bats
# The thread counts of real runtimes. A test without "embedded:" uses the service.
# shellcheck disable=SC2016  # the jobs expand their own variables

load ../cli/helpers
load ../cli/restless
load follow

setup() { follow_setup; }

# start_torch HOW [OPTION...]: sets JOB.
start_torch() {
	needs_modules torch
	start_ready "${RUN[@]}" "${@:2}" -- "$PYTHON" "$PROGRAMS/torch_counts.py" "$T" "$1"
	JOB=$PID
}

# counts_are PID 'REAL SEEN'
counts_are() { grep -qs "^$2 " "$T/$1"; }
blocktime_is() { grep -qsE " ($2|-)$" "$T/$1"; }

# The second file is from work that began after the call.
has_worked_anew() {
	for _ in 1 2; do
		rm -f "$T/$1"
		eventually test -e "$T/$1"
	done
}

# start_llama_server NAME ARGUMENT...: from a script, on $T/NAME.sock.
start_llama_server() {
	needs_llama
	background "${RUN[@]}" -- sh -c 'exec "$@"' - "$PREFIX/bin/llama-server" -m "$T/model.gguf" \
		-c 256 -np 1 --host "$T/$1.sock" "${@:2}" &>"$T/$1.log"
	eventually python3 "$PROGRAMS/llama_tokens.py" "$T/$1.sock" 0 &>/dev/null
}

@test "PyTorch shrinks and grows across a restart, loses its bound, and is its own at the end" {
	start_torch ''
	eventually blocktime_is "$JOB" 20
	kill -KILL "$SERVICE_PID"
	wait "$SERVICE_PID" || true
	start_service
	shrinks_and_regrows "$JOB" PyTorch
	eventually lease_is "$JOB" .fixed_threads 0

	# No --force: its threads will not crowd the one core.
	eventually numapin repin "$JOB" --cores 1
	eventually counts_are "$JOB" '1 2'
	lease_is "$JOB" .threads 1
	run -0 numapin status
	[[ $output == *"follows its lease: PyTorch"* ]]
	run numapin doctor "$JOB"
	[[ $output == *follows*PyTorch* ]]

	numapin repin "$JOB" --lease "$(numapin reserve --cores 1 --json | jq -r '.placements[0].lease')"
	lease_is "$JOB" '.follows[0]' PyTorch
	numapin unpin "$JOB"
	eventually counts_are "$JOB" '2 2'
	eventually blocktime_is "$JOB" 1
}

@test "embedded: PyTorch follows a shrink, and a user's own bound stays" {
	KMP_BLOCKTIME=1 start_torch ''
	eventually counts_are "$JOB" '2 2'
	start_job --cores 1
	eventually counts_are "$JOB" '1 2'
	blocktime_is "$JOB" 1
	lease_is "$JOB" '.follows[0]' PyTorch
}

@test "PyTorch grows past the core that it started on" {
	start_job --cores 1
	local neighbour=$PID
	start_torch ''
	eventually counts_are "$JOB" '1 2'
	kill "$neighbour"
	eventually counts_are "$JOB" '2 2'
	eventually working_threads_are "$JOB" 2
}

@test "a firm job's count never rises" {
	start_torch '' --cores 1
	numapin repin "$JOB" --cores 2
	has_worked_anew "$JOB"
	counts_are "$JOB" '1 1'
}

@test "a count that the user has set is not lowered for life by a start on one core" {
	start_job --cores 1
	local neighbour=$PID
	OMP_NUM_THREADS=2 start_torch ''
	eventually counts_are "$JOB" '1 2'
	kill "$neighbour"
	eventually counts_are "$JOB" '2 2'
}

@test "embedded: a job runs on when its page is truncated, with its own count" {
	start_torch ''
	start_job --cores 1
	eventually counts_are "$JOB" '1 2'
	: >"$(variable_of "$JOB" NUMAPIN_PAGE)"
	eventually counts_are "$JOB" '2 2'
}

@test "a job finds its page again after the lease folder was deleted" {
	start_torch '' --cores 2
	rm -r "$T/service/leases"
	numapin repin "$JOB" --cores 1 --force
	eventually counts_are "$JOB" '1 2'
	eventually lease_is "$JOB" '.follows[0]' PyTorch
	run find "/proc/$JOB/fd" -ignore_readdir_race -lname '*.page*' -printf '%l\n'
	[[ ${#lines[@]} == 1 && $output == *.page ]]
}

@test "a count that the program or the user has set lower stays" {
	start_torch 1 --on-cpus "$A"
	local first=$JOB
	OMP_NUM_THREADS=1 start_torch '' --on-cpus "$B"
	for job in "$first" "$JOB"; do
		eventually lease_is "$job" '.follows[0]' PyTorch
		eventually lease_count_is "$((job == first ? 2 : 1))"
		numapin repin "$job" --cores 2 --elastic
		[ "$job" = "$first" ] || eventually has_mask "$job" "$AB"
		has_worked_anew "$job"
		counts_are "$job" '1 1'
		kill "$job"
	done
}

@test "a job with another busy pool does not count as following" {
	start_torch pool
	eventually lease_is "$JOB" '.fixed_threads > 0' true
	run -0 numapin status
	[[ $output == *"PyTorch, but not "*" of another pool"* ]]
	run -1 numapin repin "$JOB" --cores 2 --threads 1 --on-cpus "$A"
}

@test "embedded: two busy workers split the cores, and one alone has both" {
	start_torch fork
	local second
	second=$(pgrep -P "$JOB")
	eventually counts_are "$JOB" '1 2'
	eventually counts_are "$second" '1 2'
	kill -STOP "$second"
	eventually counts_are "$JOB" '2 2'
}

@test "with --follow none, PyTorch keeps its threads" {
	start_torch '' --follow none
	start_job --cores 1
	has_worked_anew "$JOB"
	counts_are "$JOB" '2 2'
	lease_is "$JOB" '.follows | length' 0
}

@test "ONNX Runtime shrinks and grows, and its pinned workers stay in the lease" {
	needs_modules onnxruntime onnx
	start_ready "${RUN[@]}" -- "$PYTHON" "$SOURCE/tests/cli/programs/infer-forever.py" onnx
	local job=$PID
	session_has_mask "$job" "$AB"
	shrinks_and_regrows "$job" 'ONNX Runtime'
	lease_is "$job" .repairs 0
}

@test "embedded: a firm job's worker does not pin its threads" {
	needs_modules onnxruntime onnx
	local job=(env -u ORT_INTRA_OP_NUM_THREADS "$PYTHON" "$SOURCE/tests/cli/programs/infer-forever.py" onnx)
	start_ready "${RUN[@]}" --cores 2 -- sh -c '"$@"; true' - "${job[@]}"
	session_has_mask "$PID" "$AB"
}

@test "oneTBB shrinks and grows with --follow all" {
	build_on_tbb "$JOBS/tbb_loop.cpp"
	background "${RUN[@]}" --follow all -- "$T/program"
	shrinks_and_regrows "$PID" oneTBB
}

runnable_threads_are() { [ "$(cat "/proc/$1"/task/*/status | grep -c '^State:.R')" = "$2" ]; }

# Version 2021.13 keeps it yielding, which costs a neighbour's core but shows little CPU time.
@test "oneTBB's spare worker sleeps after a shrink, though it has run nested loops" {
	NUMAPIN_TEST_PYTHON=${NUMAPIN_TEST_GNU_PYTHON-} build_on_tbb "$JOBS/tbb_loop.cpp"
	background "${RUN[@]}" --follow all -- "$T/program"
	local shrunk=$PID
	eventually lease_is "$shrunk" '.follows[0]' oneTBB
	eventually working_threads_are "$shrunk" 2
	start_job --on-cpus "$A"
	eventually working_threads_are "$shrunk" 1
	eventually runnable_threads_are "$shrunk" 1
}

@test "llama-server grows past the core that it started on, unless it is given a count" {
	start_job --cores 1
	local neighbour=$PID grows stays
	start_llama_server grows --threads-http 2
	grows=$PID
	start_llama_server stays -t 1
	stays=$PID
	grep -q 'n_threads = 2 ' "$T/grows.log"
	grep -q 'n_threads = 1 ' "$T/stays.log"
	kill "$stays"
	background python3 "$PROGRAMS/llama_tokens.py" "$T/grows.sock" 600
	eventually working_threads_are "$grows" 1
	kill "$neighbour"
	eventually working_threads_are "$grows" 2
}

@test "llama-bench shrinks and grows" {
	start_llama
	shrinks_and_regrows "$PID" ggml
}

@test "a lasting pool of a ggml without OpenMP shrinks and grows, and no spare worker polls" {
	NUMAPIN_TEST_PYTHON=${NUMAPIN_TEST_GNU_PYTHON-} needs_modules
	local folder=$PREFIX/lib/ollama
	[ -e "$folder/libggml-cpu-x64.so" ] || skip "needs ollama beside NUMAPIN_TEST_GNU_PYTHON"
	cc -o "$T/program" "$PROGRAMS/lasting-pool.c" -L"$folder" -Wl,-rpath,"$folder" -lggml-cpu-x64 -lggml-base
	background "${RUN[@]}" -- "$T/program"
	shrinks_and_regrows "$PID" ggml
}

@test "during a pause, PyTorch has its own count" {
	start_torch ''
	start_job --on-cpus "$A"
	eventually counts_are "$JOB" '1 2'
	numapin pause
	eventually counts_are "$JOB" '2 2'
	numapin resume
	eventually counts_are "$JOB" '1 2'
}

@test "embedded: ggml has one thread on one core, whatever it was told" {
	start_llama --cores 1
	eventually lease_is "$PID" '.follows[0]' ggml
	eventually working_threads_are "$PID" 1
}

@test "embedded: the workers of joblib and torchrun get their pool's limit, with a size or without" {
	needs_modules joblib torch
	local ask='import os, joblib
print(os.getenv("OMP_NUM_THREADS"), *joblib.Parallel(2)(map(joblib.delayed(os.getenv), (
    "OMP_NUM_THREADS", "NUMEXPR_NUM_THREADS", "ORT_INTRA_OP_NUM_THREADS"))))'
	run -0 "${RUN[@]}" -- "$PYTHON" -c "$ask"
	[ "$output" = "None 1 1 1" ]
	run -0 "${RUN[@]}" --cores 2 -- "$PYTHON" -c "$ask"
	[ "$output" = "2 1 1 1" ]
	run -0 --separate-stderr "${RUN[@]}" --cores 2 -- "$PYTHON" -m torch.distributed.run \
		--nproc-per-node 2 --no-python printenv OMP_NUM_THREADS
	[ "${lines[*]}" = "1 1" ]
}

@test "PyTorch gives way to a job without hooks while that works steadily" {
	start_ready "${RUN[@]}" -- "$RESTLESS" --busy 2
	local owner=$PID
	start_torch ''
	eventually counts_are "$JOB" '1 2'
	kill -STOP "$owner"
	eventually counts_are "$JOB" '2 2'
	kill -CONT "$owner"
	eventually counts_are "$JOB" '1 2'
}

is_asleep() { grep -qs '^State:.S' "/proc/$1/status" && grep -qs nanosleep "/proc/$1/wchan"; }

@test "PyTorch in the background waits without a core, and creeps on beside a dead service" {
	start_torch '' --background
	start_ready "${RUN[@]}" --cores 2 -- "$RESTLESS" --busy 2
	local server=$PID
	eventually is_asleep "$JOB"
	run -0 numapin status
	[[ $output == *"has no core left, and waits"* ]]
	kill -STOP "$server"
	eventually counts_are "$JOB" '2 2'

	kill -CONT "$server"
	eventually is_asleep "$JOB"
	kill -KILL "$SERVICE_PID" "$server"
	has_worked_anew "$JOB"
	counts_are "$JOB" '1 2'
}

@test "embedded: forked workers take a part each when they start to work, and so does a new one" {
	needs_modules torch
	run -0 --separate-stderr "${RUN[@]}" --workers 2 -- "$PYTHON" "$PROGRAMS/forking_server.py"
	[ "${lines[*]}" = "$A $B $A $A,$B" ]
}
