#!/usr/bin/env bats
# numapin-nri under containerd, whose CRI is called as kubelet calls it.
# shellcheck disable=SC2016,SC2030,SC2031  # containers expand their variables; each test has its ID

load containers

cri() { "$BATS_TEST_DIRNAME/cri.py" "$@"; }
ctr() { command ctr --namespace k8s.io "$@"; }

start_containerd() {
	setsid containerd --config "$BATS_TEST_DIRNAME/containerd.toml" &>>/run/containerd.log 3>&- &
	disown
	eventually ctr version
}

setup_file() {
	local local_import=()
	start_containerd
	[[ $(containerd --version) != *' 2.'* ]] || local_import=(--local)
	import_image ctr images import "${local_import[@]}" --snapshotter native
}

has_connected() { (($(grep -c 'connected to containerd' "$T/plugin.log") >= $1)); }

start_plugin() {
	background numapin-nri 2>"$T/plugin.log"
	PLUGIN=$PID
	eventually has_connected 1
}

setup() {
	containers_setup
	start_plugin
}

teardown() {
	cat "$T/plugin.log"
	pkill -KILL -fx 'sleep 3600|.*torch_counts.*' || true
	common_teardown
}

pid_of() { ctr tasks list | awk -v id="$1" '$1 == id { print $2 }'; }

# start_pod OPTION...: sets ID and JOB, of its one container.
start_pod() {
	ID=$(cri run "$@")
	JOB=$(pid_of "$ID")
	((JOB > 0))
}

start_asking() { start_pod --annotation "numapin.io/request=$1" "${@:2}"; }
threads_are() { [ "$(variable_of "$JOB" OMP_NUM_THREADS)/$(variable_of "$JOB" RAYON_NUM_THREADS)" = "$1" ]; }

@test "a CPU limit sets thread counts, unless the pod sets them or says no" {
	start_pod --limit 1
	threads_are 1/1
	start_pod --limit 1 --env OMP_NUM_THREADS=7
	threads_are 7/1
	start_pod --limit 2 --env OMP_NUM_THREADS=1
	threads_are 1/2
	start_pod --limit 1 --annotation numapin.io/threads=off
	threads_are /
	start_pod
	threads_are /
	lease_count_is 0
}

@test "two pods get disjoint cores, and a third is refused" {
	local first
	start_asking '--cores 1'
	first=$JOB
	start_pod --env 'NUMAPIN_REQUEST=--cores 1'
	for pid in "$first" "$JOB"; do
		is_placed "$pid" firm 1
		[ "$(cpuset_of "$pid")" = "$(lease_of "$pid" .cpus)" ]
	done
	[ "$(mask_of "$first")" != "$(mask_of "$JOB")" ]
	[ "$(cri exec "$ID" -- sh -c 'echo $OMP_NUM_THREADS')" = 1 ]

	run -1 cri run --annotation 'numapin.io/request=--cores 1'
	[[ $output == *"numapin: no room for 1 core: 0 of 2 are free"* ]]
	run -1 cri run --annotation 'numapin.io/request=--model /etc/shadow'
	[[ $output == *"numapin: a container's request has no option --model"* ]]
	lease_count_is 2
}

@test "a container's own annotation comes first, and its own counts stay under a lease" {
	start_asking '--cores 2' --annotation numapin.io/request.main=off
	lease_count_is 0
	start_pod --annotation 'numapin.io/request.main=--cores 2' --env OMP_NUM_THREADS=1 --env NPROC=7
	eventually lease_is "$JOB" .kind firm
	threads_are 1/2
	[ "$(variable_of "$JOB" NPROC)" = 7 ]
}

@test "stop, kill, removal before a start and a failed start leave no lease" {
	start_asking '--cores 2'
	cri stop "$ID"
	eventually lease_count_is 0
	start_asking '--cores 2'
	kill -KILL "$JOB"
	eventually lease_count_is 0

	ID=$(cri create --annotation 'numapin.io/request=--cores 2')
	lease_count_is 1
	cri remove "$ID"
	lease_count_is 0
	run -1 cri run --annotation 'numapin.io/request=--cores 2' /missing
	[[ $output == */missing* ]]
	PATIENCE=10 eventually lease_count_is 0
}

@test "under kubelet's policy static, a lease lies only in CPUs of the pod's own" {
	start_asking '--cores 1' --cpuset "$AB" --limit 1
	lease_count_is 0
	threads_are 1/1
	has_mask "$JOB" "$AB"
	grep 'pod/main gets no lease' "$T/plugin.log"

	start_asking '--cores 1' --qos '' --cpuset "$B" --shares 1024
	is_placed "$JOB" firm 1
	has_mask "$JOB" "$B"
}

@test "PyTorch follows a shrink where the pod allows the library" {
	needs_torch
	start_asking '' "${FOLDERS[@]/#/--volume=}"
	[ -z "$(variable_of "$JOB" LD_PRELOAD)" ]
	cri stop "$ID"
	start_asking '' --annotation numapin.io/follow=true "${FOLDERS[@]/#/--volume=}" "${TORCH[@]}"
	shrinks_and_regrows "$JOB" PyTorch
}

@test "the plugin restarts: it keeps leases, and narrows no pod that it missed" {
	local first lease created
	start_asking '--cores 1'
	first=$JOB lease=$(lease_of "$JOB" .lease)
	created=$(cri create --annotation 'numapin.io/request=--cores 1')
	kill -KILL "$PLUGIN"
	start_plugin
	cri start "$created"
	is_placed "$(pid_of "$created")" firm 1
	cri stop "$created"

	kill -KILL "$PLUGIN"
	start_asking '--cores 1'
	start_plugin
	eventually grep 'started without thread counts' "$T/plugin.log"
	has_mask "$JOB" "$(mask_of 1)"
	lease_is "$first" .lease "$lease"
	lease_count_is 1
}

@test "containerd restarts: leases stay, and new pods are placed" {
	local first lease
	start_asking '--cores 1'
	first=$JOB lease=$(lease_of "$JOB" .lease)
	pkill -KILL -x containerd
	start_containerd
	eventually has_connected 2
	eventually cri exec "$ID" true
	start_asking '--cores 1'
	is_placed "$JOB" firm 1
	lease_is "$first" .lease "$lease"
}

@test "numapind restarts without its leases: pods start meanwhile, and all get theirs" {
	local first cpus
	start_asking '--cores 1'
	first=$JOB cpus=$(mask_of "$JOB")
	stop_service -KILL
	start_asking '--cores 1'
	threads_are 1/1
	grep 'pod/main starts without a lease' "$T/plugin.log"

	rm -rf "$T/service" /run/numapin
	start_default_service
	eventually lease_is "$first" .cpus "$cpus"
	eventually lease_is "$JOB" .name pod/main
	eventually lease_is "$JOB" .kind firm
	[ "$(mask_of "$JOB")" != "$cpus" ]
}

@test "a numapind that hangs does not cost the plugin its connection" {
	kill -STOP "$SERVICE_PID"
	start_asking '--cores 1'
	threads_are 1/1
	kill -CONT "$SERVICE_PID"
	eventually lease_is "$JOB" .kind firm
	lease_count_is 1
	run ! has_connected 2
}

@test "a reply of many frames arrives whole" {
	local preload
	preload=$(printf '/nowhere/%04d.so:' {1..2000})
	start_asking '' --annotation numapin.io/follow=true --env "LD_PRELOAD=${preload%:}"
	[[ $(variable_of "$JOB" LD_PRELOAD) == *"${preload%:}"* ]]
	[[ $(variable_of "$JOB" LD_PRELOAD) == */.numapin/libnumapin-follow.so* ]]
}
