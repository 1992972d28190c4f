#!/usr/bin/env bats
# numapin doctor on real PyTorch, ONNX Runtime, llama.cpp and PoCL.
# shellcheck disable=SC2034,SC2153  # doctor.bash uses READY and PATIENCE, and sets PATIENT

load helpers
load doctor
load restless
load ../follow/follow

setup() {
	common_setup
	use_two_cores
	INFER=("${NUMAPIN_TEST_PYTHON-}" "$SOURCE/tests/cli/programs/infer-forever.py")
}

needs_python() { [ -n "${NUMAPIN_TEST_PYTHON-}" ] || skip "needs NUMAPIN_TEST_PYTHON"; }

@test "an OpenCL program that compiles on one thread is serial, and PoCL is named" {
	[ -e /etc/OpenCL/vendors/pocl.icd ] || skip "needs pocl-opencl-icd"
	admit env OCL_ICD_VENDORS=/etc/OpenCL/vendors/pocl.icd POCL_CACHE_DIR="$T" \
		python3 "$SOURCE/tests/cli/programs/compile-opencl.py"
	eventually finds serial "$PID"
	[[ $EVIDENCE == *"the limit is in the program or in PoCL"* && $ADVICE == "PoCL compiles kernels"* ]]
	json_is '.jobs[0].runtimes == ["PoCL"]'
}

@test "PyTorch with too many threads, and healthy after the printed restart" {
	needs_python
	admit env OMP_NUM_THREADS=6 MKL_DYNAMIC=false taskset -c "$A" "${INFER[@]}" torch
	finds oversubscribed "$PID"
	[[ $ADVICE == "PyTorch takes OMP_NUM_THREADS=1"*torch.set_num_threads* ]]
	apply_restart OMP_NUM_THREADS=6 MKL_DYNAMIC=false
	is_healthy "$PID"
	json_is '.jobs[0] | .runtimes[0] == "PyTorch" and .thread_count > 40'
}

@test "PyTorch is healthy as it comes" {
	needs_python
	admit env OMP_NUM_THREADS=2 "${INFER[@]}" torch
	is_healthy "$PID"
}

@test "ONNX Runtime is healthy with a count that fits" {
	needs_python
	admit "${INFER[@]}" onnx 2
	is_healthy "$PID"
	json_is '.jobs[0] | .runtimes[0] == "ONNX Runtime" and .thread_count > 40'
}

@test "ONNX Runtime leaves the mask of taskset, and the advice suits its version" {
	needs_python
	admit taskset -c "$A" "${INFER[@]}" onnx
	[ "$(sed -n 's/^Cpus_allowed_list:\t//p' "/proc/$PID"/task/*/status | sort -u)" != "$A" ] ||
		skip "this ONNX Runtime keeps to the mask"
	finds escaped "$PID"
	[[ $EVIDENCE == *"ONNX Runtime can pin"* ]]
	library=$(grep -m1 -o '/.*onnxruntime_pybind11_state.*' "/proc/$PID/maps")
	if grep -q ORT_INTRA_OP_NUM_THREADS "$library"; then
		[[ $ADVICE == *"takes ORT_INTRA_OP_NUM_THREADS=1"* ]]
	else
		[[ $ADVICE == *"this version of ONNX Runtime can only be set through its API." ]]
	fi
	apply_fix
	finds_no escaped "$PID"
}

@test "PyTorch's advice names the variable that beats OMP_NUM_THREADS" {
	needs_python
	admit env OMP_NUM_THREADS=1 MKL_NUM_THREADS=4 MKL_DYNAMIC=false taskset -c "$A" "${INFER[@]}" torch
	finds_that oversubscribed "$PID" "*it started with MKL_NUM_THREADS=4"
	[[ $ADVICE == "PyTorch takes MKL_NUM_THREADS=1"* ]]
}

@test "run --openmp intel is no duplicate of the OpenMP that it stands in for" {
	needs_python
	LD_LIBRARY_PATH=$T/lib
	mkdir "$T/lib"
	cp -L "${NUMAPIN_TEST_PYTHON%/bin/*}/lib/libiomp5.so" "$T/lib" || skip "needs libiomp5"
	export LD_LIBRARY_PATH
	admit "${RUN[@]}" --openmp intel -- "$PATIENT" --load libgomp.so.1
	is_healthy "$PID"
	json_is '.jobs[0].runtimes == ["Intel OpenMP", "GNU OpenMP"]'
}

@test "PyTorch that follows is healthy when whole, narrowed when shrunk, and starved in the background" {
	needs_python
	start_two_core_service
	admit "${RUN[@]}" -- "${INFER[@]}" torch
	job=$PID
	eventually lease_is "$job" '.follows[0]' PyTorch
	is_healthy "$job"
	start_job --cores 1
	eventually working_threads_are "$job" 1
	eventually finds narrowed "$job"
	json_is '[.findings[].id] - ["overlap", "throttled"] == ["narrowed"]'
	discharge "$PID"
	discharge "$job"

	admit "${RUN[@]}" --background -- "${INFER[@]}" torch
	job=$PID
	eventually lease_is "$job" '.follows[0]' PyTorch
	is_healthy "$job"
	admit "${RUN[@]}" --cores 2 -- "$PATIENT" --busy 2
	eventually finds_that starved "$job" "*so it sleeps between its operations; * patient ($PID)"
	json_is '[.findings[].id] == ["starved"]'
}

# Sets LLAMA to a llama-cli that generates for a long time.
needs_llama() {
	needs_modules gguf
	[ -x "$PREFIX/bin/llama-cli" ] || skip "needs llama-cli beside NUMAPIN_TEST_PYTHON"
	"$PYTHON" "$JOBS/write_gguf.py" "$T/model.gguf"
	LLAMA=("$PREFIX/bin/llama-cli" -m "$T/model.gguf" --temp 0 --simple-io -st -p go -n 4000)
	READY=working PATIENCE=60
}

@test "llama.cpp is told of the option that beats its variable, and the restart changes it" {
	needs_llama
	admit env LLAMA_ARG_THREADS=1 taskset -c "$A" "${LLAMA[@]}" -t 3
	eventually finds_that oversubscribed "$PID" "*it started with -t 3"
	[[ $ADVICE == "Change -t 3 to 1." && $FIX == *" -t 1" ]]
	apply_restart LLAMA_ARG_THREADS=1
	is_healthy "$PID"
}

@test "llama.cpp that pins itself is told to drop the option, since taskset would not last" {
	needs_llama
	((A < 63)) || skip "needs a low CPU number"
	mask=$(printf %x $((1 << A))) READY='generation run 1/'
	admit "$PREFIX/bin/llama-bench" -m "$T/model.gguf" -p 0 -n 256 -r 1000 --progress -t 2 \
		--cpu-mask "$mask"
	eventually finds_that stacked "$PID" "*because of --cpu-mask $mask"
	[[ $ADVICE == "Drop --cpu-mask"* ]]
	apply_restart
	eventually working_threads_are "$PID" 2
	session_has_mask "$PID" "$AB"
	finds_no stacked "$PID"
}
