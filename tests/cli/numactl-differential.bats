#!/usr/bin/env bats
# numapin numactl against the installed numactl. NUMAPIN_TEST_SEED changes the generated lines.

load helpers
load numactl

setup() {
	common_setup
	numactl_setup
	need_reference
	need_policies
	NODES=$(sed -n 's/^Mems_allowed_list:\t//p' /proc/self/status)
}

teardown() {
	rm -rf "$SHARED"
	common_teardown
}

# with_mock_sysfs COMMAND...: in a mount namespace where the folders in $T/sys hide the real ones.
with_mock_sysfs() {
	# shellcheck disable=SC2016  # the inner shell expands them
	unshare --map-root-user --mount sh -ec 'for folder in class devices/system/node; do
		[ ! -d "$0/$folder" ] || mount --bind "$0/$folder" "/sys/$folder"
	done; exec "$@"' "$T/sys" "$@"
}

need_mounts() { with_mock_sysfs true 2>/dev/null || skip "needs a mount namespace"; }

# mock_node NUMBER CPU_MAP KIB DISTANCES
mock_node() {
	local folder=$T/sys/devices/system/node/node$1
	mkdir -p "$folder"
	echo "$2" >"$folder/cpumap"
	printf 'Node %d MemTotal: %d kB\nNode %d MemFree: 0 kB\n' "$1" "$3" "$1" >"$folder/meminfo"
	echo "$4" >"$folder/distance"
}

@test "written lines place a process as numactl does" {
	behaves_alike "$SOURCE/tests/cli/numactl-process.lines"
	saw 85 '^\$ '
	saw 8 '^numa_maps: '
	saw 30 '^status: 1'
}

@test "generated lines place a process as numactl does" {
	random_process_lines "${NUMAPIN_TEST_SEED:-1}" 300 "$NODES" "$(mask_of $$)" >"$T/lines"
	behaves_alike "$T/lines"
	saw 300 '^\$ '
	saw 30 '^numa_maps: '
	saw 30 '^status: 1'
}

@test "written and generated lines place shared memory as numactl does" {
	cat "$SOURCE/tests/cli/numactl-shared.lines" >"$T/lines"
	random_shared_lines "${NUMAPIN_TEST_SEED:-1}" 60 "$NODES" >>"$T/lines"
	behaves_alike "$T/lines" taskset -c "${CPUS[0]}"
	saw 90 '^\$ '
	saw 15 '^pages .* N[0-9]+='
	saw 15 '^status: 1'
}

@test "a device stands for its node" {
	need_mounts
	local node=${NODES%%[-,]*} device major minor
	for device in net/lo block/disk0; do
		mkdir -p "$T/sys/class/$device/device"
		echo "$node" >"$T/sys/class/$device/device/numa_node"
	done
	read -r major minor < <(stat -c '%Hd %Ld' "$SHARED")
	echo "$major:$minor" >"$T/sys/class/block/disk0/dev"
	printf '%s REPORT\n' '-m netdev:lo' '-N netdev:lo -p same' '-i block:disk0' '-m ip:127.0.0.1' \
		"-m file:$SHARED" '-m !netdev:lo' '-m netdev:nothing' >"$T/lines"
	behaves_alike "$T/lines" with_mock_sysfs
	saw 4 "^numa_maps: [a-z]+:$node\$"
}

@test "--hardware describes sparse nodes as numactl does, and --cpu-compress gives ranges" {
	need_mounts
	mock_node 0 0000002f 1048576 '10 12 254'
	mock_node 1 00000010 2097152 '12 10 254'
	mock_node 3 00000000 4194304 '254 254 10'
	echo -H >"$T/lines"
	behaves_alike "$T/lines" with_mock_sysfs
	saw 1 '^available: 3 nodes \(0-1,3\)$'

	run -0 with_mock_sysfs "$OURS" -H --cpu-compress
	[ "$(grep cpus: <<<"$output")" = "node 0 cpus: 0-3, 5 (5)
node 1 cpus: 4 (1)
node 3 cpus: (0)" ]
	[ "$(with_mock_sysfs "$OURS" --cpu-compress -H)" = "$output" ]
}

@test "unlike in numactl, -N takes a node that has CPUs and no memory" {
	need_mounts
	[[ $NODES = 0 && ${CPUS[1]-} = 1 ]] || skip "needs node 0 alone, and CPUs 0 and 1"
	mock_node 0 00000001 1048576 '10 12'
	mock_node 1 00000002 0 '12 10'
	echo 0 >"$T/sys/devices/system/node/has_memory"
	run -0 with_mock_sysfs "$OURS" -N 1 -m 0 "$TRANSCRIPT" --report
	[ "${lines[0]}" = $'Cpus_allowed_list:\t1' ]
	run -0 with_mock_sysfs "$OURS" -N 1 --show
	grep -qx 'nodebind: 1 ' <<<"$output"
	run -1 with_mock_sysfs "$OURS" -N 1 -m same true
	run -1 with_mock_sysfs "$OURS" -N 1-2 true
}
