#!/usr/bin/env bats
# Real runtimes give the results of an undisturbed run while their lease changes every few
# milliseconds. Each test does that for FOLLOW_SECONDS.

load ../cli/helpers
load ../cli/restless
load follow

setup() {
	follow_setup
	CHURN_SECONDS=${FOLLOW_SECONDS:-2}
}

# start_threads COUNT COMMAND...: two threads are an elastic job's. More are crowded, and must sleep.
start_threads() {
	if (($1 == 2)); then
		start_ready "${RUN[@]}" -- "${@:2}"
	else
		start_ready env OMP_WAIT_POLICY=passive MKL_DYNAMIC=false \
			"${RUN[@]}" --cores 2 --threads "$1" -- "${@:2}"
	fi
}

# churn_to_the_end THREADS RUNTIME: for the job that was started last.
churn_to_the_end() {
	lease_is "$PID" '.follows[0]' "$2"
	timeout $((CHURN_SECONDS + PATIENCE)) python3 "$PROGRAMS/churn.py" "$PID" "$1"
	wait "$PID"
	grep 'results are equal' "$LOG" | sed 's/^/# /' >&3
	grep -q 'results are equal' "$LOG"
}

# torch_is_exact THREADS [compiled]
torch_is_exact() {
	local expected=$BATS_FILE_TMPDIR/expected
	needs_modules torch sklearn
	export TORCHINDUCTOR_CACHE_DIR=$BATS_FILE_TMPDIR/inductor TORCHINDUCTOR_COMPILE_THREADS=1
	[ -e "$expected" ] || "$PYTHON" "$PROGRAMS/torch_operations.py" "$expected"
	start_threads "$1" "$PYTHON" "$PROGRAMS/torch_operations.py" "$expected" "$CHURN_SECONDS" "$@"
	if [ -n "${2-}" ]; then
		lease_is "$PID" '.follow_stopped_by | endswith(".so")' true
		churn_to_the_end "$1" null
	else
		churn_to_the_end "$1" PyTorch
	fi
}

onnx_is_exact() {
	needs_modules onnxruntime onnx
	start_threads "$1" "$PYTHON" "$PROGRAMS/onnx_queues.py" "$CHURN_SECONDS"
	churn_to_the_end "$1" 'ONNX Runtime'
}

# llama_is_exact FIRST MOST
llama_is_exact() {
	local server job
	needs_modules gguf
	server=("$PREFIX/bin/llama-server" -m "${FOLLOW_GGUF:-$T/model.gguf}" -c 256 -np 1 --log-disable)
	[ -x "${server[0]}" ] || skip "needs llama.cpp beside NUMAPIN_TEST_PYTHON"
	"$PYTHON" "$JOBS/write_gguf.py" "$T/model.gguf"
	background "${server[@]}" --host "$T/plain.sock" -t 2
	eventually answers "$T/plain.sock" 0 >"$T/expected"
	kill "$PID"

	start_threads "$1" sh -c 'echo ready; exec "$@"' - "${server[@]}" --host "$T/ours.sock"
	job=$PID
	eventually answers "$T/ours.sock" 0
	lease_is "$job" '.follows[0]' ggml
	background python3 "$PROGRAMS/churn.py" "$job" "$2"
	run -0 answers "$T/ours.sock" "$CHURN_SECONDS"
	[ "$output" = "$(<"$T/expected")" ]
	(($(grep -oE '[0-9]+' <<<"$output" | sort -u | wc -l) > 1))
	run ! is_gone "$PID"
}

answers() { timeout $(($2 + PATIENCE)) python3 "$PROGRAMS/llama_tokens.py" "$@" 2>/dev/null; }

@test "PyTorch after scikit-learn with up to 2 threads" { torch_is_exact 2; }
@test "PyTorch after scikit-learn with up to 8 threads" { torch_is_exact 8; }
@test "PyTorch keeps its count for torch.compile and scikit-learn" { torch_is_exact 2 compiled; }
@test "ONNX Runtime's run, run_async and ORT_PARALLEL with up to 2 threads" { onnx_is_exact 2; }
@test "ONNX Runtime's run, run_async and ORT_PARALLEL with up to 8 threads" { onnx_is_exact 8; }
@test "llama.cpp's tokens with up to 2 threads" { llama_is_exact 2 2; }
@test "llama.cpp's tokens with up to 8 threads" { llama_is_exact 8 8; }
