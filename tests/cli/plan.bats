#!/usr/bin/env bats
# numapin plan. The planner's choices are tested in tests/unit.
# shellcheck disable=SC2016  # jq has variables of its own

load helpers

@test "it advises inside the budget, and claims nothing" {
	use_two_cores
	run -0 taskset -c "$B" numapin plan --json
	json_is --arg b "$B" '.basis == "topology" and (.reason | length > 0) and (.placements[0] |
		.cpus == $b and .cores == 1 and .threads == 1 and .dtype == "fp32" and
		.mem_policy == "local" and .env.OMP_NUM_THREADS == "1" and .lease == null)'
	lease_count_is 0
}

@test "another machine is idle, and has no budget of the caller's" {
	start_job --cores 1
	OMP_NUM_THREADS=2 run -0 taskset -c "${CPUS[0]}" numapin plan --topology "$XEON" --instances per-socket
	[[ ${lines[1]} =~ ^elastic\ +56\ +56\ +fp32\ +local\ +0\  ]]
	[[ ${lines[2]} =~ ^elastic\ +56\ +56\ +fp32\ +local\ +1\  ]]
}

@test "records from a file decide each class apart" {
	jq -n '{measurements: [["decode", 56, 90], ["decode", 112, 45], ["batch", 56, 3000],
		["batch", 112, 5800]] | map({workload: .[0], dtype: "fp32", threads: .[1], status: "ok", shape: "1x1x1",
		cpus: "0-\(.[1] * 2 - 1)", gflops: .[2]})}' >"$T/records.json"
	run -0 numapin plan --topology "$XEON" --records "$T/records.json" --workload decode --json
	json_is '.basis == "probe" and .placements[0].mems == "0" and .expected_gflops == 90'
	run -0 numapin plan --topology "$XEON" --records "$T/records.json" --workload batch --json
	json_is '.placements[0] | .cores == 112 and .mems == "0-1" and .mem_policy == "interleave"'
}

@test "the speed of more instances than were measured is that of them all" {
	echo '[{"workload": "encoder", "shape": "1x1x1", "threads": 1, "gflops": 10}]' >"$T/one.json"
	run -0 numapin plan --topology 'core:4 pu:1' --records "$T/one.json" --goal throughput --dtype auto --json
	json_is '(.placements | length) == 4 and .expected_gflops == 40'
	json_is '.reason | contains("measured as best") | not'
}

@test "CPUs without memory get the nearest" {
	file=$TOPOLOGIES/xeon-e5-2680v3-offline-memoryless.xml
	[ -e "$file" ] || skip "needs the recorded topologies"
	nodes=$(numapin topology --topology "$file" --json | jq -c '[.nodes[] | .node | tostring]')
	run -0 numapin plan --topology "$file" --cores 1 --instances fill --json
	json_is --argjson nodes "$nodes" '.placements | length > 1 and all([.mems] | inside($nodes))'
}

@test "CPUs and nodes that a recorded machine disallows are left out" {
	command -v lstopo-no-graphics >/dev/null || skip "needs lstopo"
	lstopo-no-graphics -i 'pack:2 numa:1 core:4 pu:1' --of xml |
		sed 's/allowed_cpuset="[^"]*"/allowed_cpuset="0x0000003c"/' >"$T/narrow.xml"
	run -0 numapin plan --topology "$T/narrow.xml" --cores all --json
	json_is '.placements[0].cpus == "2-5"'
	run -0 numapin plan --topology "$T/narrow.xml" --cores 1 --capacity --json
	json_is '.jobs == 4 and .free_cores == 4'
	run -1 numapin plan --topology "$T/narrow.xml" --on-cpus 0
}

@test "--near finds the devices of a recorded machine, for pools too" {
	file=$TOPOLOGIES/xeon-8259cl-2s-smt.xml
	[ -e "$file" ] || skip "needs the recorded topologies"
	for row in 'pci:18:00.0 0' 'pci:0000:E7:00.0 1' 'netdev:eth0 1' 'block:nvme1n1 0'; do
		run -0 numapin plan --topology "$file" --near "${row% *}" --json
		json_is --arg node "${row#* }" '.placements[0].mems == $node and (.reason | contains("beside"))'
	done
	run -1 numapin plan --topology "$file" --near netdev:eth0 --on-nodes 0
	[[ $output == *'netdev:eth0 is on node 1'* ]]
	printf '[pool feed]\ncores = 2\nnear = pci:e7:00.0\n' >>"$NUMAPIN_CONFIG"
	start_service --topology "$file"
	eventually lease_count_is 1
	run -0 numapin status --json
	json_is '.leases[0].mems == "1"'
}

@test "only a launch that names a device reads any" {
	strace -o /dev/null true || skip "needs strace"
	strace -f -o "$T/plain" -e trace=%file numapin run --no-probe -- touch "$T/ran"
	grep -qF "$T/ran\", O_" "$T/plain"
	# One look for each driver of GPUs says whether there are any.
	if ! grep -qE 'pci/drivers/.* = 0$' "$T/plain"; then
		run -1 grep -P '/sys/(bus/pci(?!/drivers/\w+", F_OK)|class/(net|block))' "$T/plain"
	fi
	[ -e /sys/class/net/lo ] || skip "needs the loopback device in /sys"
	strace -f -o "$T/near" -e trace=%file numapin run --no-probe --near netdev:lo -- true
	grep -q /sys/class/net/lo "$T/near"
}

@test "a rank's list has all the nodes of its socket, and a second socket only for its memory" {
	run -0 numapin plan --topology 'pack:2 numa:3(memory=128GB) core:32 pu:1' --workers 2 --memory 400G --json -- sglang
	json_is '.placements[0].env.SGLANG_CPU_OMP_THREADS_BIND == "0-95|96-191"'
	run -0 numapin plan --topology 'pack:2 numa:3(memory=128GB) core:32 pu:1' --workers 1 --memory 400G --json -- vllm
	json_is '.placements[0].env.VLLM_CPU_OMP_THREADS_BIND == "0-191"'
}

@test "bad input gets one line that names the cause" {
	echo '<topology' >"$T/bad.xml"
	while IFS='|' read -r code cause options; do
		# shellcheck disable=SC2086  # several words
		run "-$code" numapin plan $options
		[[ ${#lines[@]} == 1 && $output == *"$cause"* ]]
	done <<-EOF
		2|3-1|--on-cpus 3-1
		2|1x2|--shape 1x2
		2|lots|--memory lots
		2|--cores|--cores 0
		2|fp8|--dtype fp8
		2|--core|--core 1
		2|bad.xml|--topology $T/bad.xml
		1|absent.json|--records $T/absent.json
		1|no node 999|--on-nodes 999
		1|8000|--on-cpus 8000
		1|no node 999|--mem-nodes 999
		2|--mem-policy|--mem-nodes 0 --mem-policy local
		2|gpu0|--near gpu0
		1|block:absent|--near block:absent
	EOF
}

@test "tables and messages cut a long list of CPUs, and what programs read has it whole" {
	run -0 numapin plan --topology "$XEON" --cores 56
	[[ ${lines[1]} == *" 0,2,4,6,8,...,110" && $output == *--json* ]]
	run -0 numapin plan --topology "$XEON" --cores 56 --format cpulist
	[ "$output" = "$(seq -s, 0 2 110)" ]
	run -0 numapin plan --topology "$XEON" --cores 2
	[[ ${lines[1]} == *" 0,2" && $output != *--json* ]]
	run -1 numapin plan --topology 'pack:1 core:128 pu:2' --cores 99 --on-cpus "$(seq -s, 0 4 255)"
	[[ $output == *"can never fit"*",...,252)"* ]]
}

@test "the reason speaks of whole nodes and L3 groups only where some stay free" {
	reason() { numapin plan --json --topology "$@" | json_value .reason; }
	lacks() { output=$(reason "${@:2}") && [[ $output != *"$1"* ]]; }
	[[ $(reason "$XEON" --cores 56) == *"a whole node stays free"* ]]
	[[ $(reason 'pack:4 numa:1 core:8 pu:2' --cores 2) == *"whole nodes stay free"* ]]
	[[ $(reason 'pack:1 l3:4 core:8 pu:2' --cores 2) == *"whole L3 groups stay free"* ]]
	lacks free "$XEON" --instances per-socket
	lacks free "$XEON" --cores 56 --on-nodes 1
	lacks free 'pack:1 l3:1 core:56 pu:2' --cores 8
	lacks spread "$XEON" --workload decode --cores 8 --on-nodes 1
}

@test "--with shows how jobs divide a host, in even counts and by weight" {
	local socket='pack:1 numa:1 l3:1 core:56 pu:2'
	run -0 --separate-stderr numapin plan --topology "$socket" --with '' --with '' --json
	json_is '[.others[], .placements[]] | map(.threads) == [20, 18, 18] and (map(.cpus) | unique | length == 3)'
	json_is '.reason | startswith("18 cores")'
	run -0 --separate-stderr numapin plan --topology "$socket" --with '--cores 8' --with '--weight "200"' --json
	json_is '[.others[], .placements[]] | map([.kind, .cores]) == [["firm", 8], ["elastic", 32], ["elastic", 16]]'
	run -0 --separate-stderr numapin plan --topology "$XEON" --with '-- llama-server -m x'
	[[ $output == *"The other jobs"*"elastic     56"* && -z $stderr ]]
}

@test "--with names the job that is wrong, and runs nothing" {
	run -2 numapin plan --with '--cores x'
	[[ $output == *'--with "--cores x": --cores takes'* ]]
	run -2 numapin plan --with "-- \$(touch $T/ran)"
	[[ $output == *'no shell operators'* && ! -e $T/ran ]]
	run -75 numapin plan --topology "$XEON" --with '--cores 100' --with '--cores 100'
	[[ $output == *'other job 2: no room for 100 cores'* ]]
	run -2 numapin plan --with '' --capacity
	run -2 numapin plan --weight 10001
	[[ $output == *'from 1 to 10000'* ]]
}
