#!/usr/bin/env bats
# --format, metrics, features and the Slurm prolog. Real Slurm and systemd are in tests/guest.
# shellcheck disable=SC2016,SC2046,SC2154  # inner shells expand, options split, bats sets $stderr

load helpers

plan() { numapin plan --topology "$XEON" "$@"; }
has_line() { grep -qxF -- "$1" <<<"$output"; }

# import_records JQ: stores the measurements of that array as this host's.
import_records() {
	local host
	host=$(numapin topology --json | json_value .fingerprint)
	jq -n --arg host "$host" "$1"' |
		map({fingerprint: $host, workload: "decode", shape: "1x4096x4096", cpus: "0"} + .)' |
		numapin records import - >/dev/null
}

# Runs the shipped prolog for a sleeping task, whose pid is then PID. It logs to $T/log.
run_prolog() {
	sed "s|'.*/numapin'|numapin|" "$BUILD/conf/slurm/task-prolog" >"$T/prolog"
	printf '#!/bin/sh\necho "$*" >%s/log\n' "$T" >"$T/logger"
	chmod +x "$T/logger"
	: >"$T/log"
	background sleep 600
	eventually is_named "$PID" sleep
	[ -z "${TASK_MASK-}" ] || taskset -pc "$TASK_MASK" "$PID" >/dev/null
	SLURM_TASK_PID=$PID run -0 env PATH="$T:$PATH" "$@" sh "$T/prolog"
}

@test "cpulist has a line for each instance, and a shell reads env back as it was meant" {
	run -0 plan --cores 2 --instances per-node --format cpulist
	[ "$output" = $'0,2\n112,114' ]
	run -0 sh -c "$(plan --cores 4 --workers 2 --format env); exec env"
	has_line 'NUMAPIN_WORKER_CPUS=0,2|4,6'
	has_line OMP_NUM_THREADS=2
}

@test "numactl takes its options, for a reservation too" {
	use_two_cores
	run -0 --separate-stderr numapin reserve --on-cpus "$B" --mem-policy bind --format numactl
	lease=$(numapin status --json | json_value '.leases[0].lease')
	[[ $stderr == *"lease $lease"* ]]
	# shellcheck disable=SC2086
	run -0 numactl $output numactl --show
	has_line 'policy: bind'
	has_line "physcpubind: $B "
}

@test "Docker's client makes a cpuset and variables of its options" {
	command -v docker >/dev/null || skip "needs Docker's client"
	background python3 "$SOURCE/tests/cli/programs/docker-engine.py" "$T/engine" >"$T/created"
	eventually test -S "$T/engine"
	for policy in auto bind; do
		docker --config "$T" --host "unix://$T/engine" create \
			$(plan --cores 4 --workers 2 --on-nodes 1 --mem-policy $policy --format docker) image
	done
	run -0 cat "$T/created"
	json_is -s 'map(.HostConfig | [.CpusetCpus, .CpusetMems]) ==
		[["112,114,116,118", ""], ["112,114,116,118", "1"]] and
		(["OMP_NUM_THREADS=2", "VLLM_CPU_OMP_THREADS_BIND=112,114|116,118"] - .[0].Env == [])'
}

@test "a profile's variable reaches a shell as text, and never becomes an option" {
	value=$'a --privileged $(touch made) \'"\nb'
	start_service
	jq -nj --arg value "$value" '{method: "io.numapin.Manager.SaveProfile",
		parameters: {profile: {name: "odd", cores: 1, env: {OMP_SCHEDULE: $value}}}}, "\u0000"' |
		socat -t 30 - "UNIX-CONNECT:$NUMAPIN_SOCKET" | grep -a saved
	cd "$T"
	[ "$(eval "$(numapin plan --profile odd --format env)" && printenv OMP_SCHEDULE)" = "$value" ]
	[ ! -e made ]
	run -0 --separate-stderr numapin plan --profile odd --format docker
	[[ $output != *privileged* && $stderr == *'OMP_SCHEDULE is left out'* ]]
}

@test "a policy that a format cannot hold draws a note" {
	for format in docker slurm; do
		run -0 --separate-stderr plan --cores all --format $format
		[[ $stderr == *'cannot set the memory policy interleave'* ]]
	done
}

@test "run warns that it would pin only Docker's client" {
	ln -s /bin/true "$T/docker"
	run -0 numapin run --cores 1 -- "$T/docker" run image
	[[ $output == *"Docker's client alone"*'--format docker'* ]]
}

@test "Slurm is asked for a size, or given the masks of a reservation" {
	run -0 plan --cores 3 --instances 2 --memory 1G --format slurm
	[[ $output == '--nodes=1 --ntasks=2 --cpus-per-task=3 --threads-per-core=1 --mem=2048M '* ]]
	start_service --topology "$XEON"
	run -0 numapin reserve --on-cpus 2,64 --format slurm
	[[ $output == *' --cpu-bind=mask_cpu:0x10000000000000004 '*,OMP_NUM_THREADS=2,* ]]
}

@test "the metrics follow the leases, the queue and the records" {
	printf '[planner]\nreserved-cpus = 0\n' >"$T/conf"
	start_service --topology "$XEON" --config "$T/conf"
	import_records '[{gflops: 12.5, measured_at: ((now - 1000) * 1e6 | floor)},
		{dtype: "bf16", status: "unsupported"}]'
	numapin reserve --cores 50 --on-nodes 1 --ttl 10m
	background numapin reserve --cores 100 --if-full wait
	eventually sh -c 'numapin metrics | grep -qx "numapin_waiters 1"'
	run -0 numapin metrics
	has_line 'numapin_free_cores{node="0"} 55'
	has_line 'numapin_leased_cores{node="0"} 0'
	has_line 'numapin_free_cores{node="1"} 6'
	has_line 'numapin_leased_cores{node="1"} 50'
	has_line 'numapin_leases{kind="firm",state="reserved"} 1'
	has_line 'numapin_repairs_total 0'
	has_line 'numapin_migrated_bytes_total 0'
	has_line 'numapin_probe_measurements{status="unsupported"} 1'
	[ "$(grep ^numapin_probe_gflops <<<"$output" | cut -d' ' -f2)" = 12.5 ]
	(($(grep ^numapin_probe_age <<<"$output" | cut -d' ' -f2) >= 1000))
	calls=$(sed -n 's/^numapin_request_duration_seconds_count //p' <<<"$output")
	run -0 numapin metrics
	has_line "numapin_request_duration_seconds_bucket{le=\"+Inf\"} $((calls + 2))"
}

@test "the metrics count a repair" {
	use_two_cores
	start_service
	start_job --on-cpus "$A"
	taskset -pc "$B" "$PID"
	eventually sh -c 'numapin metrics | grep -qx "numapin_repairs_total 1"'
}

@test "promtool accepts the metrics, and no series is there twice" {
	command -v promtool >/dev/null || skip "needs promtool"
	run -0 --separate-stderr numapin metrics
	has_line 'numapin_waiters 0'
	promtool check metrics <<<"$output"
	start_service
	import_records '[{}, {checked_node: 0}, {core_kind: 1}, {nodes: 2}, {instances: 2}] |
		map(. + {gflops: 1, measured_at: 1})'
	numapin metrics --output "$T/numapin.prom"
	promtool check metrics <"$T/numapin.prom"
	[ "$(grep ^numapin_probe_gflops "$T/numapin.prom" | sort -u | wc -l)" = 5 ]
}

@test "--output replaces the file whole, and a failure leaves it as it was" {
	mkdir "$T/out"
	echo old >"$T/out/numapin.prom"
	ln "$T/out/numapin.prom" "$T/reader"
	NUMAPIN_SOCKET=$T/absent run -1 numapin metrics --output "$T/out/numapin.prom"
	[ "$(<"$T/out/numapin.prom")" = old ]
	numapin metrics --output "$T/out/numapin.prom"
	grep -q ^numapin_waiters "$T/out/numapin.prom"
	[ "$(<"$T/reader") $(ls "$T/out")" = 'old numapin.prom' ]
	run -1 numapin metrics --output "$T/absent/numapin.prom"
	[[ $output == *'No such file'* ]]
}

@test "features come from the records, and never from a new probe" {
	export ONEDNN_MAX_CPU_ISA=AVX2
	target=$(numapin topology --json | jq -r .cpu_target)
	run -0 --separate-stderr numapin features
	[[ $output == "$target" && $stderr == *'not measured'* ]]
	import_records '[{dtype: "bf16", gflops: 1, implementation: "gemm:jit:bf16"},
		{dtype: "bf16", cores: 2, status: "failed", implementation: "brg:avx512_core_amx"}]'
	[ "$(numapin features)" = "$target" ]
	import_records '[{dtype: "bf16", gflops: 1, implementation: "brg:avx512_core_bf16"}]'
	[ "$(numapin features)" = "bf16_native,$target" ]
	import_records '[{dtype: "bf16", gflops: 1, implementation: "brg_matmul:avx10_1_512_amx"}]'
	run -0 numapin features --json
	json_is --arg target "$target" '.features == ["bf16_native", "amx", $target]'
	numapin records forget
	import_records '[{dtype: "int8", gflops: 1, implementation: "gemm:jit"}]'
	[ "$(numapin features)" = "$target" ]
	import_records '[{dtype: "int8", gflops: 1, implementation: "brg:avx512_core_vnni"}]'
	[ "$(numapin features)" = "int8_native,$target" ]
	import_records '[{dtype: "int8", gflops: 1, implementation: "brg:avx512_core_amx_int8"}]'
	[ "$(numapin features)" = "int8_native,amx,$target" ]
}

@test "features --format nfd prints labels that Kubernetes takes, with whole numbers" {
	import_records '[{dtype: "bf16", gflops: 1234.6, implementation: "brg:avx512_core_bf16"}]'
	run -0 numapin features --format nfd
	has_line numapin.io/bf16_native=true
	has_line "numapin.io/cores=$(numapin topology --json | jq .core_count)"
	has_line numapin.io/gflops.decode=1235
	word='[[:alnum:]]([[:alnum:]._-]{0,61}[[:alnum:]])?'
	run -1 grep -vxE "numapin\.io/$word=$word" <<<"$output"
	run -2 numapin features --format nfd --json
}

@test "the prolog goes by the task's mask, and mends the variables that do not fit it" {
	use_two_cores
	start_service
	TASK_MASK=$B run_prolog OMP_NUM_THREADS=64 MKL_NUM_THREADS=64 GOMP_CPU_AFFINITY="$A"
	has_line 'export OMP_NUM_THREADS=1'
	has_line 'export MKL_NUM_THREADS=1'
	has_line 'unset GOMP_CPU_AFFINITY'
	run -1 grep -vE '^(export \w+=[^ "]+|unset \w+)$' <<<"$output"
	run -0 numapin status --json
	json_is ".leases | map([.pid, .cpus]) == [[$PID, \"$B\"]]"
	kill "$PID"
	eventually lease_count_is 0
}

@test "the prolog gives a batch script no count, and no step one list of CPUs" {
	use_two_cores
	run_prolog SLURM_JOB_ID=7
	has_line "export NUMAPIN_CPUS=$AB"
	run -1 grep -v '^export NUMAPIN_\|SPINCOUNT\|BLOCKTIME\|THREAD_TIMEOUT' <<<"$output"
	kill "$PID"
	eventually lease_count_is 0
	run_prolog SLURM_JOB_ID=7 SLURM_STEP_ID=0
	has_line 'export OMP_NUM_THREADS=2'
	[[ $output != *THREADS_BIND* ]]
}

@test "the prolog parts two tasks in one mask, with no service" {
	use_two_cores
	for task in 0 1; do
		run_prolog SLURM_STEP_TASKS_PER_NODE=2 SLURM_LOCALID=$task
		has_line "export NUMAPIN_CPUS=$(mask_of "$PID")"
		mask_of "$PID" >>"$T/masks"
	done
	[ "$(sort -n "$T/masks" | xargs)" = "$A $B" ]
}

@test "a job that Slurm did not bind gets no more than it was allocated" {
	use_two_cores
	run_prolog SLURM_CPUS_ON_NODE=1
	has_line 'export OMP_NUM_THREADS=1'
	kill "$PID"
	eventually lease_count_is 0
	[ "$(SLURM_CPUS_ON_NODE=1 numapin run --no-probe -- printenv NUMAPIN_THREADS)" = 1 ]
}

@test "every command has the budget that Slurm has allocated" {
	use_two_cores
	export SLURM_CPUS_ON_NODE=1
	run -0 numapin topology --json
	json_is '.budget | .cores == 1 and .quota == 1'
	for command in plan reserve; do
		run -1 numapin "$command" --cores 2
		[[ $output == *quota* ]]
	done
	run -125 numapin run --no-probe --cores 1 --instances 2 -- true
	[[ $output == *quota* ]]
}

@test "the prolog leaves the task alone when the service is down, hangs, or is not wanted" {
	start_service
	kill -STOP "$SERVICE_PID"
	for setting in NUMAPIN_SOCKET="$T/absent" NUMAPIN_TIMEOUT=100ms SLURM_TASK_PID=x NUMAPIN_PROLOG=off; do
		run_prolog "$setting"
		[ -z "$output" ]
		[[ -s $T/log || $setting == *=off ]]
		has_mask "$PID" "$(mask_of $$)"
	done
}

@test "jobs of an array that start together on one new home folder all run, and apart" {
	use_two_cores
	for cpu in "$A" "$B"; do
		background taskset -c "$cpu" env SLURM_CPUS_ON_NODE=1 \
			numapin run --workload small -- sleep 600 2>>"$T/notes"
		tasks[cpu]=$PID
	done
	for cpu in "$A" "$B"; do
		PATIENCE=120 eventually is_named "${tasks[cpu]}" sleep
		has_mask "${tasks[cpu]}" "$cpu"
	done
	lease_count_is 2
	run -1 grep -i 'cannot\|locked' "$T/notes"
}
