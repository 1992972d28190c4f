#!/usr/bin/env bats
# What numapin run does to the job: its mask, policy, variables and arguments.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154  # jobs expand their own variables; bats sets stderr

load helpers

PROGRAMS=$BUILD/tests/cli/programs

launch() { run -0 --separate-stderr numapin run --no-probe "$@"; }
policy_of_job() { numapin run --no-probe "$@" -- awk 'NR == 1 { print $2 }' /proc/self/numa_maps; }

@test "the job is the launched process, with its input, output and exit status" {
	start_job
	[ "$(numapin status --json | jq '.leases[0].pid')" = "$PID" ]
	[ -z "$(cat "/proc/$PID/task/$PID/children")" ]
	run -42 numapin run --no-probe --if-full=share --cores 1 -- sh -c 'cat; exit 42' <<<hello
	[ "${lines[-1]}" = hello ]
}

@test "the job inherits the signal dispositions and descriptors, and one for its lease" {
	show=(grep -E '^Sig(Blk|Ign)' /proc/self/status)
	trap '' HUP
	[ "$(numapin run --no-probe -- "${show[@]}")" = "$("${show[@]}")" ]
	[ "$(numapin run --no-probe -- ls /proc/self/fd | grep -vx 937)" = "$(sh -c 'exec ls /proc/self/fd')" ]
	numapin run --no-probe -- sh -c '[ ! -e /proc/$$/fd/0 ]' <&-
}

@test "its own failures have env's statuses, and leave no lease" {
	run -127 numapin run --no-probe -- "$T/absent"
	[[ $output == *"cannot run $T/absent: No such file"* ]]
	run -126 numapin run --no-probe -- "$T/started"
	run -125 numapin run --no-probe
	run -125 numapin run --cores many -- true
	run -125 numapin run --cores 8000 -- true
	[[ $output == *"can never fit"* ]]
	run -125 numapin run --if-full=maybe -- true
	run -125 numapin run --if-full=share --wait-timeout 1s -- true
	run -125 numapin run --lease 123 -- true
	lease_count_is 0
}

@test "the mask and the variables agree with the kernel" {
	launch --cores 1 --workers 1 --dtype bf16 -- sh -c 'env; grep Cpus_allowed_list /proc/$$/status'
	cpu=${lines[-1]##*$'\t'}
	[[ $cpu =~ ^[0-9]+$ ]]
	for pair in "NUMAPIN_CPUS=$cpu" "VLLM_CPU_OMP_THREADS_BIND=$cpu" NUMAPIN_DTYPE=bf16 \
		NUMAPIN_INSTANCE=0 NUMAPIN_INSTANCES=1 {NUMAPIN,OMP_NUM,LLAMA_ARG,NUMBA_NUM}_THREADS=1; do
		grep -qx "$pair" <<<"$output"
	done
	run -1 grep -E '^(OMP_PROC_BIND|OMP_PLACES|KMP_AFFINITY|MKL_NUM_THREADS|GOMP_SPINCOUNT)=' <<<"$output"
}

@test "each memory policy is applied" {
	[ -e /proc/self/numa_maps ] || skip "needs a kernel with NUMA"
	numactl --localalloc true || skip "memory-policy calls are refused here"
	node=$(numapin plan --cores 1 --json | jq -r '.placements[0].mems')
	[ "$(policy_of_job --cores 1)" = local ]
	[ "$(policy_of_job --on-nodes "$node" --mem-policy bind)" = "bind:$node" ]
	[ "$(policy_of_job --on-nodes "$node" --mem-policy preferred)" = "prefer:$node" ]
	[ "$(policy_of_job --on-nodes "$node" --mem-policy interleave)" = "interleave:$node" ]
}

@test "where memory policies are refused it pins the CPUs and warns once, but bind fails" {
	[ -e /sys/devices/system/node ] || skip "needs a kernel with NUMA"
	use_two_cores
	run -0 --separate-stderr "$PROGRAMS/refuse-mempolicy" \
		numapin run --no-probe --on-cpus "$B" -- grep Cpus_allowed_list /proc/self/status
	[ "${output##*$'\t'}" = "$B" ]
	[ "${#stderr_lines[@]}" = 1 ]
	[[ $stderr == *"cannot set the memory policy"* ]]
	run -125 "$PROGRAMS/refuse-mempolicy" numapin run --no-probe --mem-policy bind -- touch "$T/ran"
	[[ $output == *"cannot bind memory"* && ! -e $T/ran ]]
}

@test "a thread count from a larger host is lowered to the mask, with one note" {
	use_two_cores
	OMP_NUM_THREADS=64 MKL_NUM_THREADS=64 run -0 --separate-stderr taskset -c "$B" \
		numapin run --no-probe -- sh -c 'echo $MKL_NUM_THREADS $("$0")' "$PROGRAMS/plain-thread"
	[ "$output" = "1 1 $B" ]
	[ "${#stderr_lines[@]}" = 1 ]
	[[ $stderr == *"OMP_NUM_THREADS is lowered from 64 to 1"* ]]
}

@test "--threads beats an inherited count, and one that fits beats the plan" {
	use_two_cores
	show=(printenv OMP_NUM_THREADS NUMAPIN_THREADS LLAMA_ARG_THREADS)
	OMP_NUM_THREADS=1 LLAMA_ARG_THREADS=2 launch --cores 2 -- "${show[@]}"
	[ "${lines[*]}:$stderr" = "1 1 2:" ]
	OMP_NUM_THREADS=1 LLAMA_ARG_THREADS=1 launch --threads 2 -- "${show[@]}"
	[ "${lines[*]}:$stderr" = "2 2 2:" ]
	OPENBLAS_NUM_THREADS=2 launch --cores 2 --threads 1 -- printenv OPENBLAS_NUM_THREADS
	[[ $output == 1 && $stderr == *"OPENBLAS_NUM_THREADS is lowered from 2 to 1"* ]]
}

@test "counts that outrank OpenMP's are lowered, and never set" {
	names=({MKL,OPENBLAS,OPENBLAS_DEFAULT,GOTO,BLIS,JULIA}_NUM_THREADS BLIS_NT)
	unset "${names[@]}"
	run -1 numapin run --no-probe --cores 1 -- printenv "${names[@]}"
	[ -z "$output" ]
	JULIA_NUM_THREADS=auto launch --cores 1 -- printenv JULIA_NUM_THREADS
	[ "$output:$stderr" = auto: ]
	export "${names[@]/%/=64}"
	launch --cores 1 -- printenv "${names[@]}"
	[ "${lines[*]}" = "1 1 1 1 1 1 1" ]
}

@test "vLLM's lists have a CPU for each thread, in a nested launch too" {
	run -0 numapin plan --topology "$XEON" --cores 4 --smt --workers 2 --threads 3 --json
	json_is '.placements[0].env | (.NUMAPIN_WORKER_CPUS | split("|")) as $parts |
		[$parts[] | split("-") | map(tonumber) | "\(.[0])-\(.[1] - 1)"] ==
		(.VLLM_CPU_OMP_THREADS_BIND | split("|"))'
	run -0 numapin plan --topology "$XEON" --cores 2 --smt --threads 2 --workers 1 --json
	json_is '.placements[0].env.VLLM_CPU_OMP_THREADS_BIND == "0,2"'
	use_two_cores
	show=(printenv VLLM_CPU_OMP_THREADS_BIND NUMAPIN_WORKER_CPUS)
	launch --cores 2 --threads 1 --workers 1 -- "${show[@]}"
	[ "${lines[*]}" = "$A $AB" ]
	launch --cores 2 --threads 1 --workers 1 -- numapin run --no-probe --threads 2 --workers 1 -- "${show[@]}"
	[ "${lines[*]}:$stderr" = "$AB $AB:" ]
	VLLM_CPU_OMP_THREADS_BIND=$B launch --cores 2 -- "${show[@]}"
	[ "${lines[*]}" = "$B $AB" ]
}

@test "plain threads use the whole lease after OpenMP has loaded" {
	use_two_cores
	launch --cores 2 -- "$PROGRAMS/plain-thread"
	[ "$output:$stderr" = "2 $AB:" ]
}

@test "an inherited binding is kept with a warning, unless it leaves the lease" {
	use_two_cores
	OMP_PROC_BIND=close launch --cores 2 -- "$PROGRAMS/plain-thread"
	[[ $output == "2 $A" && $stderr == *"warning: OMP_PROC_BIND=close binds the main thread"* ]]
	GOMP_CPU_AFFINITY=$A launch --on-cpus "$B" -- "$PROGRAMS/plain-thread"
	[[ $output == "1 $B" && $stderr == *"GOMP_CPU_AFFINITY=$A is dropped"* ]]
	OMP_PROC_BIND=false launch --cores 2 -- true
	[ -z "$stderr" ]
}

@test "an unsized job gets bounded spinning, unless its user has chosen" {
	launch -- printenv GOMP_SPINCOUNT KMP_BLOCKTIME
	[ "${#lines[@]}" = 2 ]
	GOMP_SPINCOUNT=77 launch -- printenv GOMP_SPINCOUNT
	[ "$output" = 77 ]
	OMP_WAIT_POLICY=active run -1 numapin run --no-probe -- printenv GOMP_SPINCOUNT KMP_BLOCKTIME
	[ -z "$output" ]
}

@test "arguments are replaced only with --expand, and no shell sees them" {
	use_two_cores
	words=(printf '%s\n' '-t{threads}' '{cpus}/{dtype}/{instance}' '{other} $(false) *')
	launch --on-cpus "$B" --expand -- "${words[@]}"
	[ "${lines[*]}" = "-t1 $B/fp32/0 {other} \$(false) *" ]
	launch -- "${words[@]}"
	[ "${lines[0]}" = '-t{threads}' ]
}

@test "workers times threads fits the lease" {
	use_two_cores
	launch --workers 2 -- sh -c '"$0" & "$0"; wait; echo $NUMAPIN_WORKER_CPUS' "$PROGRAMS/plain-thread"
	[ "${lines[*]}" = "1 $AB 1 $AB $A|$B" ]
}

@test "local ranks in one mask get half each" {
	use_two_cores
	for variable in LOCAL_WORLD_SIZE OMPI_COMM_WORLD_LOCAL_SIZE SLURM_STEP_TASKS_PER_NODE; do
		ranks=()
		for _ in 0 1; do
			background env "$variable=2" numapin run --no-probe -- sleep 600
			eventually is_named "$PID" sleep
			[ "$(variable_of "$PID" NUMAPIN_THREADS)" = 1 ]
			ranks+=("$PID")
		done
		[ "$(mask_of "${ranks[0]}")" != "$(mask_of "${ranks[1]}")" ]
		kill "${ranks[@]}"
		eventually lease_count_is 0
	done
}

@test "a first launch probes what it needs and says so, and the next does not" {
	use_two_cores
	run -0 --separate-stderr numapin run --verbose -- "$BUILD/numapin-example" --requests 1
	[[ $output == *GFLOP/s* && $stderr == *prob* && $stderr == *"basis: probe"* ]]
	run -0 numapin records --json
	json_is '.measurements | length > 0 and all(.workload == "encoder")'
}

@test "without the probe program a job is placed from the topology" {
	NUMAPIN_PROBE=$T/absent run -0 numapin run --verbose -- true
	[[ $output == *"basis: topology"* ]]
}

@test "it warns that docker's client is not the container" {
	ln -s "$(type -P true)" "$T/docker"
	launch -- "$T/docker" run image
	[[ $stderr == *"Docker's client"* ]]
}
