#!/usr/bin/env bats
# Memory controllers, devices and memory limits, with the truth read from the kernel.
# shellcheck disable=SC2016,SC2154  # other shells expand the quoted text; bats sets stderr

load helpers
load service

setup_file() { start_units; }
teardown_file() { stop_units; }

LAUNCH=("${AS_ALICE[@]}" numapin run --no-probe)

policy_of() { awk '/ stack/ { print $2 }' "/proc/$1/numa_maps"; }
node_of() { nodes_of_cpus "$(thread_masks "$1")"; }

@test "decoding jobs take a memory controller each, and sockets in turn" {
	local node
	for node in 0 2 1; do
		start_workload "${LAUNCH[@]}" --cores 1 --workload decode -- "$WORKLOAD" --memory 16
		[ "$(node_of "$PID")" = "$node" ]
		pages_are_on "$PID" "$node"
	done
	start_workload "${LAUNCH[@]}" --cores 1 -- "$WORKLOAD"
	[ "$(node_of "$PID")" = 0 ]
}

@test "--mem-nodes puts the pages on the node without CPUs" {
	eventually lease_count_is 0
	start_workload "${LAUNCH[@]}" --cores 1 --mem-nodes 4 -- "$WORKLOAD" --memory 32
	pages_are_on "$PID" 4
	[ "$(policy_of "$PID")" = prefer:4 ]
	run -0 numapin status
	grep -E " $PID +[0-9]+ +[0-9]/1 +[0-9]% " <<<"$output"
	start_workload "${LAUNCH[@]}" --cores 1 --on-nodes 2,4 --mem-policy bind -- "$WORKLOAD"
	[ "$(policy_of "$PID")" = bind:2,4 ]
}

@test "--near places a job on the node of a PCI device, and of the disk on it" {
	local device disk=(/sys/bus/pci/devices/0000:81:00.0/virtio*/block/*)
	[ "$(</sys/bus/pci/devices/0000:81:00.0/numa_node)" = 3 ]
	eventually lease_count_is 0
	for device in pci:81:00.0 "block:${disk[0]##*/}"; do
		start_workload "${LAUNCH[@]}" --cores 1 --near "$device" -- "$WORKLOAD" --memory 16
		[ "$(node_of "$PID")" = 3 ]
		pages_are_on "$PID" 3
	done
	run -0 call_as bob Plan '{"request": {"near": "pci:81:00.0", "cores": 1}}'
	json_is '.error == "io.numapin.Manager.NoRoom"'
	run -0 "${LAUNCH[@]}" --cores 1 --near netdev:lo -- true
	[[ $output == *"--near changes nothing"* ]]
}

@test "LOCAL goes by the nodes of the cores that a shrink has left" {
	eventually lease_count_is 0
	start_workload "${LAUNCH[@]}" --workload decode --on-nodes 0,1 -- "$WORKLOAD" --memory 64
	local shrunk=$PID
	start_job_as bob --cores 2 --on-nodes 1
	run -0 numapin status
	grep -E " $shrunk +0,2 +[0-9]/4 +[3-6][0-9]% " <<<"$output"
}

@test "a first launch under a memory limit probes what fits, and then starts its job" {
	local limited=(systemd-run --quiet --wait --pipe --collect -p MemoryMax=200M -p MemorySwapMax=0
		-p OOMPolicy=kill -p CPUAffinity=0-3 -E NUMAPIN_STATE_DIR="$T/state" numapin run --verbose)
	# Decoding takes 128 MiB in fp32, and half of that in int8.
	run -0 --separate-stderr "${limited[@]}" --workload decode -- echo started
	[[ $output == started && $stderr == *"basis: topology"* ]]
	run -0 --separate-stderr "${limited[@]}" --workload decode --dtype fp32,int8 -- echo started
	[[ $output == started && $stderr == *"probing this host"*"left out"*"basis: probe"* ]]
	NUMAPIN_STATE_DIR=$T/state run -0 numapin records --json
	json_is '[.measurements[] | [.dtype, .gflops > 0]] | unique == [["int8", true]]'
}
