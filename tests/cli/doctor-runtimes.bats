#!/usr/bin/env bats
# numapin doctor on real PyTorch, ONNX Runtime and PoCL.

load helpers
load doctor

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
