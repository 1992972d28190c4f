#!/usr/bin/env bats
# numapin-probe and the example on their own: all that depends on the version of oneDNN.

load helpers

MEASURED='(.status == "ok" or .status == "disturbed") and .gflops > 0'

probe() { run -0 --separate-stderr numapin-probe --cpus "${CPUS[0]}" --shape 32x96x64 "$@"; }
children_of() { pgrep -P "$1"; }
child_count_is() { [ "$(children_of "$1" | wc -l)" = "$2" ]; }
thread_masks() { sed -n 's/^Cpus_allowed_list:\t//p' "/proc/$1"/task/*/status | xargs; }
thread_masks_are() { [ "$(thread_masks "$1")" = "$2" ]; }
instance_masks_are() { [ "$(for pid in $(children_of "$1"); do mask_of "$pid"; done | sort -n | xargs)" = "$2" ]; }

# start_probe CPUS COUNT: one that goes on measuring. Sets PID and INSTANCE.
start_probe() {
	background numapin-probe --cpus "$1" --shape 32x96x64 --duration 10m >"$T/output"
	eventually child_count_is "$PID" "$2"
	INSTANCE=$(children_of "$PID" | head -n 1)
}

@test "it prints one line, whose speed agrees with its time" {
	probe
	[ "${#lines[@]}" = 1 ]
	json_is "$MEASURED"
	json_is '.gflops * .median_us * 1000 / (2 * 32 * 96 * 64) | . > 0.999 and . < 1.001'
	json_is '.create_us > 0 and .parallel_us > 0 and .spread >= 0 and .implementation != ""'
	json_is ".onednn == $(numapin-probe --version | jq .onednn)"
}

@test "odd shapes, changing shapes and rotating weights give right products in each precision" {
	for dtype in fp32 bf16 int8; do
		for options in '--shape 1x1x1' '--shape 7x33x1001' '--shape 8x256x256 --changing' \
			'--shape 1x17x9 --changing' '--shape 1x512x512 --rotate 5M' '--shape 9x65x4099 --rewrite'; do
			# shellcheck disable=SC2086
			probe --dtype $dtype --duration 5ms $options
			json_is "($MEASURED) or (.status == \"unsupported\" and \"$dtype\" != \"fp32\")"
		done
	done
}

@test "bf16 is unsupported on AVX2, and fp32 is not" {
	export ONEDNN_MAX_CPU_ISA=AVX2
	probe --dtype bf16
	json_is '.status == "unsupported" and .gflops == 0 and (.detail | test("bf16"))'
	probe
	json_is "$MEASURED"' and (.implementation | test("avx512|amx") | not)'
}

@test "int8 has a kernel on AVX2" {
	grep -qw avx2 /proc/cpuinfo || skip "needs AVX2"
	ONEDNN_MAX_CPU_ISA=AVX2 probe --dtype int8
	json_is "$MEASURED"
}

@test "it spins as an elastic job does" {
	export GOMP_SPINCOUNT=5 OMP_WAIT_POLICY=active
	start_probe "${CPUS[0]}" 1
	measured=$(tr '\0' '\n' <"/proc/$INSTANCE/environ" | grep -E '^(G?OMP|KMP)_' | sort)
	unset GOMP_SPINCOUNT OMP_WAIT_POLICY
	[[ $measured == *SPINCOUNT* ]]
	[ "$measured" = "$(numapin run --no-probe -- env | grep -E '^(GOMP|KMP)_' | sort)" ]
}

@test "inherited variables change neither the threads nor the precision nor the output" {
	use_two_cores
	export OMP_THREAD_LIMIT=1 OMP_DYNAMIC=true OMP_PROC_BIND=close OMP_NUM_THREADS=7
	export ONEDNN_DEFAULT_FPMATH_MODE=BF16 DNNL_DEFAULT_FPMATH_MODE=BF16 ONEDNN_VERBOSE=1
	run -0 --separate-stderr numapin-probe --cpus "$AB" --shape 128x256x256
	[ "${#lines[@]}" = 1 ]
	json_is "$MEASURED"
	start_probe "$AB" 1
	eventually thread_masks_are "$INSTANCE" "$AB $AB"
}

@test "instances run at once, each on its own CPUs" {
	use_two_cores
	run -0 numapin-probe --cpus "$A|$B" --shape 32x96x64
	json_is '.gflops * .median_us * 1000 / (2 * 32 * 96 * 64) > 1.99'
	start_probe "$A|$B" 2
	eventually instance_masks_are "$PID" "$A $B"
}

@test "an inherited memory policy gives way to local memory" {
	numactl --interleave=all true || skip "needs numactl and memory policies"
	background numactl --interleave=all numapin-probe --cpus "${CPUS[0]}" --shape 8x8x8 --duration 10m
	eventually child_count_is "$PID" 1
	eventually grep -q ' local.* stack' "/proc/$(children_of "$PID")/numa_maps"
}

@test "it holds no capability, and dies with its parent" {
	# shellcheck disable=SC2016
	background bash -c 'numapin-probe --cpus "$0" --shape 8x8x8 --duration 10m; :' "${CPUS[0]}"
	eventually child_count_is "$PID" 1
	supervisor=$(children_of "$PID")
	eventually child_count_is "$supervisor" 1
	instance=$(children_of "$supervisor")
	[ "$(cat "/proc/$supervisor/status" "/proc/$instance/status" | grep -cP '^Cap(Prm|Eff|Amb):\t0+$')" = 6 ]
	kill -KILL "$PID"
	eventually is_gone "$supervisor"
	eventually is_gone "$instance"
}

@test "an instance that crashes is reported, and the other does not wait for it" {
	use_two_cores
	ulimit -c 0
	start_probe "$A|$B" 2
	kill -ILL "$INSTANCE"
	eventually is_gone "$PID"
	output=$(<"$T/output")
	json_is '.status == "failed" and (.detail | test("signal 4"))'
}

@test "a measurement beside other load is disturbed" {
	for _ in 1 2 3; do background taskset -c "${CPUS[0]}" bash -c 'while :; do :; done'; done
	probe --duration 300ms
	json_is '.status == "disturbed" and .gflops > 0 and .detail != null'
}

@test "a CPU that is not there fails the measurement" {
	run numapin-probe --cpus "${CPUS[0]},8191" --shape 8x8x8
	[ "$status" = 1 ]
	json_is '.status == "failed" and (.detail | test("8191"))'
}

@test "a bad option gets one line" {
	for options in '--cpus 1-' '--cpus 0|0' '--shape 0x1x1' '--dtype auto' --rotate --what word; do
		# shellcheck disable=SC2086
		run numapin-probe --cpus 0 --shape 8x8x8 $options
		[ "$status" = 2 ]
		[ "${#lines[@]}" = 1 ]
	done
}

@test "the example shows the CPUs, threads and precision that it really has" {
	run env OMP_NUM_THREADS=3 taskset -c "${CPUS[0]}" numapin-example --requests 2 --width 32
	[ "$status" = 0 ]
	[[ ${lines[0]} == "3 threads on CPU ${CPUS[0]}, fp32 ("* ]]
	[[ ${lines[1]} =~ ^[0-9.]+\ requests/s ]]
	run env NUMAPIN_DTYPE=bf16 numapin-example --requests 1 --width 32
	[[ "$status $output" == "0 "*", bf16 ("* || $output == *"no bf16 matmul kernel"* ]]
	run -2 env NUMAPIN_DTYPE=int4 numapin-example
	run -2 env NUMAPIN_DTYPE=int8 numapin-example
}
