#!/usr/bin/env bats
# Jobs under the system service: their nodes, their cgroup's limits and their memory.
# shellcheck disable=SC2016,SC2154  # other shells expand the quoted text; bats sets stderr

load helpers
load service

setup_file() { start_units; }

teardown_file() {
	stop_units
	systemctl stop test.slice
	systemctl revert test.slice
}

SCOPE=(systemd-run --quiet --scope --collect)

policy_of() { awk '/ stack/ { print $2 }' "/proc/$1/numa_maps"; }
count_of() { expand_list "$1" | wc -l; }

@test "two users' jobs land on different nodes, with local pages" {
	local first first_node node
	start_workload "${AS_ALICE[@]}" numapin run --cores 2 -- "$WORKLOAD" --memory 32 --threads 2
	first=$PID
	start_workload "${AS_BOB[@]}" numapin run --cores 2 -- "$WORKLOAD" --memory 32 --threads 2
	first_node=$(nodes_of_cpus "$(thread_masks "$first")")
	node=$(nodes_of_cpus "$(thread_masks "$PID")")
	[[ $first_node == [0-3] && $node == [0-3] && $node != "$first_node" ]]
	pages_are_on "$first" "$first_node"
	pages_are_on "$PID" "$node"
}

@test "a quota on a parent cgroup bounds cores and threads, and the reason names it" {
	local row quota cores
	for row in '50 0.5 1' '100 1 1' '250 2.5 2'; do
		read -r row quota cores <<<"$row"
		systemctl set-property --runtime test.slice "CPUQuota=$row%"
		run -0 --separate-stderr "${SCOPE[@]}" --slice=test-inner.slice "${AS_ALICE[@]}" \
			numapin run --no-probe --verbose -- \
			sh -c 'echo "$NUMAPIN_THREADS"; exec grep Cpus_allowed_list /proc/self/status'
		[[ ${lines[0]} == "$cores" && $(count_of "${lines[1]#*$'\t'}") == "$cores" ]]
		[[ $stderr == *"CPU quota of $quota "* ]]
	done
	run -125 "${SCOPE[@]}" --slice=test-inner.slice numapin run --cores 3 -- true
	[[ $output == *"never fit"*"quota of 2.5"* ]]
}

@test "in a cpuset of node 1, the probe and the job stay inside it" {
	local inside=("${SCOPE[@]}" -p AllowedCPUs=4-7 -p AllowedMemoryNodes=1)
	run -0 --separate-stderr "${inside[@]}" numapin probe --json --workload small --dtype fp32 \
		--time-limit 10s
	json_is 'any(.measurements[]; .gflops > 0) and all(.measurements[]; .cpus | test("^[4-7,-]+$"))'
	start_workload "${inside[@]}" "${AS_ALICE[@]}" numapin run --no-probe --cores all -- \
		"$WORKLOAD" --memory 16 --threads 2
	all_threads_have_mask "$PID" 4,6
	[ "$(policy_of "$PID")" = local ]
	pages_are_on "$PID" 1
	run -125 "${inside[@]}" numapin run --on-nodes 0 -- true
}

@test "a job larger than a node finishes, and with --memory it gets nodes enough" {
	start_workload "${AS_ALICE[@]}" numapin run --cores 1 -- "$WORKLOAD" --memory 560
	[ "$(policy_of "$PID")" = local ]
	kill -KILL "$PID"
	eventually lease_count_is 0

	start_workload "${AS_ALICE[@]}" numapin run --cores 1 --memory 600M --mem-policy bind -- \
		"$WORKLOAD" --memory 560
	local policy
	policy=$(policy_of "$PID")
	[[ $policy == bind:* && $(count_of "${policy#bind:}") == 2 ]]
	pages_are_on "$PID" "${policy#bind:}"
}

@test "bind that cannot fit is refused before launch" {
	run -125 as_user alice numapin run --no-probe --on-nodes 2 --memory 600M --mem-policy bind -- \
		touch launched
	[[ $output == *"memory can never fit"* && ! -e launched ]]
}

@test "clean cache that nobody maps counts as free memory" {
	truncate -s 330M /var/tmp/cached
	exec 5</var/tmp/cached
	rm /var/tmp/cached
	numactl --membind=3 dd of=/dev/null bs=4M status=none <&5
	(($(awk '/MemFree/ { print $4 }' /sys/devices/system/node/node3/meminfo) < 200 * 1024))
	start_workload "${AS_ALICE[@]}" numapin run --cores 1 --on-nodes 3 --memory 250M \
		--mem-policy bind -- "$WORKLOAD" --memory 240
	pages_are_on "$PID" 3
}
