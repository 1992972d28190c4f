#!/usr/bin/env bats
# The guest is the machine that the other files take it for.

load helpers

@test "two sockets hold four nodes of two SMT cores each" {
	local expected cpu
	expected=$(for cpu in {0..15}; do echo "$cpu,$((cpu / 2)),$((cpu / 4)),$((cpu / 8))"; done)
	[ "$(lscpu --parse=cpu,core,node,socket | grep -v '^#')" = "$expected" ]
}

@test "a fifth node has memory alone and is the farthest" {
	cd /sys/devices/system/node
	[ "$(<has_cpu)" = 0-3 ]
	[ "$(<has_memory)" = 0-4 ]
	[ "$(<node0/distance)" = "10 12 21 21 40" ]
	[ "$(<node3/distance)" = "21 21 12 10 40" ]
	[ "$(</proc/sys/kernel/numa_balancing)" = 0 ]
}

@test "systemd confines a unit through cgroup v2" {
	run -0 systemd-run --quiet --wait --pipe --uid=alice -p AllowedCPUs=4-7 \
		grep Cpus_allowed_list /proc/self/status
	[ "$output" = $'Cpus_allowed_list:\t4-7' ]
	[ -z "$(systemctl --failed --no-legend)" ]
}

@test "the product is installed under /usr and ordinary users can run it" {
	[ "$(command -v numapin)" = /usr/bin/numapin ]
	run -0 as_user bob numapin --version
	[[ $output == 'numapin '* ]]
	[ "$(as_user bob id -un)" = bob ]
}

@test "threads and pages are found where numactl put them" {
	start_workload "${AS_ALICE[@]}" numactl -N 2 -l "$WORKLOAD" --memory 16 --threads 3 --grow 16
	local tasks=("/proc/$PID"/task/*)
	[ "${#tasks[@]}" = 4 ]
	all_threads_have_mask "$PID" 8-11
	pages_are_on "$PID" 2

	taskset -pc 0 "$PID"
	grow_workload "$PID" "$WORKLOAD_LOG"
	[ "$(thread_masks "$PID")" = $'0\n8-11' ]
	pages_are_on "$PID" 0,2
	run ! pages_are_on "$PID" 2
}

@test "a mapped file's pages are found on the node that holds them" {
	numactl -m 4 dd if=/dev/zero of=/dev/shm/weights bs=1M count=4 status=none
	start_workload "$WORKLOAD" --map /dev/shm/weights
	run -0 pages_by_node "$PID" weights
	rm /dev/shm/weights
	[ "$output" = "4 1024" ]
}

@test "the programs that other files rely on work" {
	busctl --system status org.freedesktop.systemd1 >/dev/null
	[ "$(python3 -c 'import json, socket; print(json.dumps([socket.gethostname()]))' | jq -r '.[0]')" = guest ]
	slurmctld -V
	[[ $(slurmd -C) == *"CPUs=16 "*"ThreadsPerCore=2 "* ]]

	systemctl start munge
	run as_user alice sh -c 'munge -n | unmunge'
	systemctl stop munge
	[[ $output == *"UID:"*"alice (1001)"* ]]
}
