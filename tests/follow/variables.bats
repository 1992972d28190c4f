#!/usr/bin/env bats
# A job's variables and descriptors change its thread counts, and nothing else.
# shellcheck disable=SC2016  # the jobs expand their own variables
# shellcheck disable=SC2030,SC2031  # each test sets its own READS

load ../cli/helpers
load ../cli/restless
load follow

setup() {
	common_setup
	use_two_cores
	ignore_load
}

# added OPTION...: the names of the variables that the job gains, but for numapin's own and the host's.
added() {
	comm -13 <(env | cut -d= -f1 | sort) <("${RUN[@]}" "$@" -- env | cut -d= -f1 | sort) |
		grep -v '^NUMAPIN_\|^LD_PRELOAD$\|^CPU_VISIBLE_MEMORY_NODES$' | LC_ALL=C sort | xargs
}

# stand_in FILE: a runtime of that name, which prints the variable in $READS. Sets READER.
stand_in() {
	READER=$T/$1
	if [[ $1 == lib* ]]; then
		cc -shared -fPIC -o "$READER" "$PROGRAMS/reader.c" "${@:2}"
		READER=$T/${1%%.*}
		cc -x c -o "$READER" - -x none -Wl,--no-as-needed "$T/$1" <<<'int main(void) {}'
	else
		cc -o "$READER" "$PROGRAMS/reader.c" -x c - -x none "${@:2}" <<<'int main(void) {}'
	fi
}

@test "a job without a size gets only the counts of runtimes that would take the host's" {
	unset GOMP_SPINCOUNT KMP_BLOCKTIME OMP_WAIT_POLICY OPENBLAS_THREAD_TIMEOUT
	[ "$(added)" = "DPCPP_CPU_NUM_CUS GOMP_SPINCOUNT JULIA_CPU_THREADS KMP_BLOCKTIME \
LLAMA_ARG_THREADS OPENBLAS_THREAD_TIMEOUT ORT_INTRA_OP_NUM_THREADS POCL_CPU_MAX_CU_COUNT POCL_MAX_PTHREAD_COUNT" ]
	[ "$("${RUN[@]}" --cores 2 -- "${RUN[@]}" -- sh -c 'echo "${OMP_NUM_THREADS:-own}"')" = own ]
	[ "$(RAYON_NUM_THREADS=1 "${RUN[@]}" -- printenv RAYON_NUM_THREADS)" = 1 ]
}

@test "NumPy's OpenBLAS takes the bound on its spinning, or the user's own" {
	NUMAPIN_TEST_PYTHON=${NUMAPIN_TEST_GNU_PYTHON-} needs_modules numpy
	local ask='import ctypes, numpy; print(ctypes.CDLL("libopenblas.so.0").openblas_thread_timeout())'
	unset OPENBLAS_THREAD_TIMEOUT
	[ "$(OMP_WAIT_POLICY=passive "${RUN[@]}" -- "$PYTHON" -c "$ask")" = 22 ]
	[ "$(OPENBLAS_THREAD_TIMEOUT=28 "${RUN[@]}" -- "$PYTHON" -c "$ask")" = 28 ]
	[ "$("${RUN[@]}" --cores 2 -- "$PYTHON" -c "$ask")" = 0 ]
}

@test "a job with a size gets every count, and no variable that others read for another purpose" {
	[ "$(added --cores 2)" = "DPCPP_CPU_NUM_CUS JULIA_CPU_THREADS LLAMA_ARG_THREADS LOKY_MAX_CPU_COUNT \
NUMBA_NUM_THREADS NUMEXPR_NUM_THREADS OMP_NUM_THREADS ORT_INTRA_OP_NUM_THREADS PJRT_NPROC \
POCL_CPU_MAX_CU_COUNT POCL_MAX_PTHREAD_COUNT RAYON_NUM_THREADS TF_NUM_INTEROP_THREADS TF_NUM_INTRAOP_THREADS" ]
	[ "$(NPROC=64 PYTHON_CPU_COUNT=64 "${RUN[@]}" --cores 1 -- printenv NPROC PYTHON_CPU_COUNT | xargs)" = '64 64' ]
	for options in '--workers 2' '--spare 1' '--threads 1 --elastic'; do
		# shellcheck disable=SC2086  # two words
		[ "$("${RUN[@]}" $options -- printenv OMP_NUM_THREADS)" = 1 ]
	done
	NUMEXPR_MAX_THREADS=1 run -1 "${RUN[@]}" --cores 2 -- printenv NUMEXPR_NUM_THREADS
}

@test "those who ask for the host's CPUs get the job's or a worker's, whatever the thread count" {
	local show=(printenv LOKY_MAX_CPU_COUNT PJRT_NPROC)
	[ "$(OMP_NUM_THREADS=1 "${RUN[@]}" -- "${show[@]}" | xargs)" = '2 2' ]
	[ "$("${RUN[@]}" --workers 2 -- "${show[@]}" | xargs)" = '2 1' ]
	[ "$(PJRT_NPROC=1 LOKY_MAX_CPU_COUNT=64 "${RUN[@]}" -- "${show[@]}" | xargs)" = '2 1' ]
}

@test "--threads beats a lower count that outranks it, and names it" {
	MKL_NUM_THREADS=1 run -0 "${RUN[@]}" --threads 2 -- printenv MKL_NUM_THREADS
	[[ $output == *"MKL_NUM_THREADS is raised from 1 to 2"* && ${lines[-1]} == 2 ]]
	[ "$(MKL_NUM_THREADS=1 "${RUN[@]}" -- printenv MKL_NUM_THREADS 2>&1)" = 1 ]
}

@test "on a large host numexpr gets 64 threads, and a server's rank one socket" {
	run -0 numapin plan --topology "$XEON" --cores 100 --workers 1 --json
	json_is '.placements[0].env | .NUMEXPR_NUM_THREADS == "64" and .OMP_NUM_THREADS == "100" and
		.SGLANG_CPU_OMP_THREADS_BIND == .VLLM_CPU_OMP_THREADS_BIND'
	local cpus
	mapfile -t cpus < <(expand_list "$(jq -r '.placements[0].env.VLLM_CPU_OMP_THREADS_BIND' <<<"$output")")
	((${#cpus[@]} >= 50 && cpus[0] / 112 == cpus[-1] / 112))
}

@test "a list of CPUs goes only to a job with known ranks, which then keeps those CPUs" {
	local has_list='.placements[0].env | has("VLLM_CPU_OMP_THREADS_BIND") or has("SGLANG_CPU_OMP_THREADS_BIND")'
	for words in '' '--cores 8' '--workers 2' '-- vllm serve m' '--workers 2 --elastic -- vllm serve m'; do
		# shellcheck disable=SC2086  # several words
		run -0 numapin plan --topology "$XEON" --json $words
		json_is "$has_list | not"
	done
	for server in 'vllm serve m' 'python -m sglang.launch_server'; do
		# shellcheck disable=SC2086  # several words
		run -0 numapin plan --topology "$XEON" --json --workers 2 -- $server
		json_is '.placements[0] | .kind == "firm" and (.env.SGLANG_CPU_OMP_THREADS_BIND | split("|") | length) == 2'
	done
	run -1 "${RUN[@]}" --cores 2 --workers 2 -- "${RUN[@]}" -- printenv VLLM_CPU_OMP_THREADS_BIND
	[ "$(VLLM_CPU_OMP_THREADS_BIND=nobind "${RUN[@]}" -- printenv VLLM_CPU_OMP_THREADS_BIND)" = nobind ]
}

@test "a server with several ranks finds a node for each, as without numapin" {
	for server in 'vllm serve m -tp 2' 'vllm serve m --tensor_parallel_size=2' 'vllm serve m -dp 2' \
		'python -m sglang.launch_server --tp 2' 'sglang serve --dp-size 2'; do
		# shellcheck disable=SC2086  # several words
		run -0 numapin plan --topology "$XEON" --json -- $server
		json_is '.placements[0] | .kind == "elastic" and .cores == 112'
	done
	for options in '--on-nodes 1' '--cores 56'; do
		# shellcheck disable=SC2086  # two words
		run -0 numapin plan --topology "$XEON" --json $options -- vllm serve m -tp 2
		json_is '.placements[0] | .kind == "firm" and (.env.VLLM_CPU_OMP_THREADS_BIND | split("|") | length) == 2'
	done
	for program in 'vllm serve m -tp 1 --data-parallel-rpc-port 9' 'other -tp 2'; do
		# shellcheck disable=SC2086  # several words
		run -0 numapin plan --topology "$XEON" --json -- $program
		json_is '.placements[0].cores == 56'
	done
}

@test "vLLM, which starts with the first node that it sees, sees the job's first" {
	run -0 numapin plan --topology 'pack:2 numa:2 core:4 pu:1' --json --on-nodes 2,3 --cores 8
	json_is '.placements[0].env.CPU_VISIBLE_MEMORY_NODES == "2,3,0,1"'
	run -0 numapin plan --topology "$XEON" --json
	json_is '.placements[0] | .mems == "0" and (.env | has("CPU_VISIBLE_MEMORY_NODES") | not)'
	CPU_VISIBLE_MEMORY_NODES=999 run -0 "${RUN[@]}" -- env
	[[ $output == *"CPU_VISIBLE_MEMORY_NODES=999 is dropped"* && $output != *$'\nCPU_VISIBLE_MEMORY_NODES=999'* ]]
}

@test "a pool that follows starts with the most threads, unless the user has written a count" {
	numapin reserve --cores 1 --ttl 10m
	stand_in libonnxruntime.so
	export READS=ORT_INTRA_OP_NUM_THREADS
	[ "$("${RUN[@]}" -- "$READER")" = 2 ]
	[ "$("${RUN[@]}" -- env "$READS=1" "$READER")" = 1 ]
	[ "$(OMP_NUM_THREADS=1 "${RUN[@]}" -- "$READER")" = 1 ]
	[ "$("${RUN[@]}" --follow none -- "$READER")" = 1 ]
	[ "$("${RUN[@]}" --cores 1 -- "$READER")" = 1 ]

	# A static ggml does not follow.
	stand_in llama-server
	(($(READS=LLAMA_ARG_THREADS "${RUN[@]}" -- "$READER") == 1))
}

@test "CTranslate2, which would take the host's count, is told the mask's" {
	stand_in libctranslate2.so
	export READS=OMP_NUM_THREADS
	[ "$("${RUN[@]}" -- "$READER")" = 2 ]
	[ "$("${RUN[@]}" -- env OMP_NUM_THREADS=3 "$READER")" = 3 ]
}

@test "llama.cpp's -t meets no variable, which a fork would prefer, and other options do" {
	stand_in llama-server
	export READS=LLAMA_ARG_THREADS
	[ "$("${RUN[@]}" --follow none -- "$READER" -t 1)" = unset ]
	[ "$("${RUN[@]}" -- sh -c '"$0" --threads 1' "$READER")" = unset ]
	[ "$("${RUN[@]}" -- "$READER" --threads-http 8)" = 2 ]
	[ "$(LLAMA_ARG_THREADS=1 "${RUN[@]}" -- "$READER" -t 2)" = 1 ]
}

@test "a script's descriptors are its own, under any limit" {
	local script='for fd in 9 99 100 200 201 255 256 999 1000; do
		flock -n "$fd" 2>/dev/null && echo "$fd"; done
		ls -l /proc/$$/fd | grep -c "\.hold$"'
	for limit in 1024 256 64; do
		[ "$(prlimit --nofile="$limit": "${RUN[@]}" -- bash -c "$script")" = 1 ]
	done
}
