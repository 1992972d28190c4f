#!/usr/bin/env bats
# numapin-nri's own unit, under a real kubelet with static pods.
# Runs only when it is named: make check-kubelet.

load helpers
load service

export PATIENCE=600
PODS=/run/pods

# Kubelet finds the cpuset controller only where systemd has delegated it.
start_daemon() {
	systemd-run --collect --unit "$1" -p Delegate=yes -E GOMAXPROCS=1 -E "PATH=$BUILD/kubelet:$PATH" \
		"$BUILD/kubelet/$1" "${@:2}"
}

setup_file() {
	echo '127.0.0.1 localhost' >/etc/hosts
	ip address add 10.0.0.1/24 dev lo
	start_units
	cat "$SOURCE/tests/containers/containerd.toml" - >/run/containerd.toml <<-EOF
		[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
		runtime_type = "io.containerd.runc.v2"
		options.SystemdCgroup = true
	EOF
	start_daemon containerd --config /run/containerd.toml
	eventually "$BUILD/kubelet/ctr" -n k8s.io images import --snapshotter native "$BUILD/kubelet/image.tar"
	systemctl start numapin-nri.service
	eventually plugin_has_said 'connected to containerd'
}

teardown() {
	journalctl -u numapin-nri -o cat
	systemctl stop kubelet.service
	pkill -KILL -f '^sleep 90' || true
	rm -rf $PODS /var/lib/kubelet/cpu_manager_state
}

plugin_has_said() { journalctl -u numapin-nri -o cat | grep -q "$1"; }

# start_kubelet POLICY
start_kubelet() {
	cat >/run/kubelet.yaml <<-EOF
		apiVersion: kubelet.config.k8s.io/v1beta1
		kind: KubeletConfiguration
		staticPodPath: $PODS
		cpuManagerPolicy: $1
		reservedSystemCPUs: 0-1
		cgroupDriver: systemd
		enableServer: false
		authentication: {webhook: {enabled: false}}
		authorization: {mode: AlwaysAllow}
		makeIPTablesUtilChains: false
		localStorageCapacityIsolation: false
		resolvConf: ""
		evictionHard: {memory.available: 1Mi}
	EOF
	start_daemon kubelet --config /run/kubelet.yaml --node-ip 10.0.0.1
}

# write_pod NUMBER RESOURCES [REQUEST]: its process is "sleep NUMBER".
write_pod() {
	mkdir -p $PODS
	cat >"$T/pod" <<-EOF
		apiVersion: v1
		kind: Pod
		metadata: {name: pod-$1, annotations: {${3+numapin.io/request: \"$3\"}}}
		spec:
		  hostNetwork: true
		  containers:
		  - {name: main, image: "localhost/box:1", imagePullPolicy: Never, command: [sleep, "$1"], resources: {$2}}
	EOF
	mv "$T/pod" "$PODS/$1.yaml"
}

pod_pid() { eventually pgrep -fx "sleep $1"; }
has_threads() { grep -qzx "OMP_NUM_THREADS=$2" "/proc/$1/environ"; }
common_cpus() { grep -cxFf <(expand_list "$1") <(expand_list "$2") || true; }
shares_no_cpu() { ! is_gone "$1" && [ "$(common_cpus "$(mask_of "$1")" "$2")" = 0 ]; }
cpuset_of() { cat "/sys/fs/cgroup$(<"/proc/$1/cpuset")/cpuset.cpus.effective"; }

@test "policy none: a limited pod gets its count, and an annotated pod its lease" {
	local limited placed
	write_pod 9001 'limits: {cpu: 3}'
	write_pod 9002 '' '--cores 2'
	start_kubelet none
	limited=$(pod_pid 9001)
	placed=$(pod_pid 9002)
	has_threads "$limited" 3
	has_mask "$limited" 0-15
	has_threads "$placed" 2
	[[ $(leases) == +([0-9a-f])" $(cpuset_of "$placed") $placed" ]]
	[[ $(nodes_of_cpus "$(mask_of "$placed")") == [0-3] ]]
	rm $PODS/9002.yaml
	eventually lease_count_is 0
}

@test "policy static: a lease lies in the pod's own CPUs, and no pod is on another's" {
	local shared placed later exclusive
	write_pod 9003 'limits: {cpu: 4, memory: 64Mi}' '--cores 2'
	write_pod 9004 'limits: {cpu: 2}' '--cores 2'
	start_kubelet static
	placed=$(pod_pid 9003)
	shared=$(pod_pid 9004)
	write_pod 9005 'limits: {cpu: 6, memory: 64Mi}'
	later=$(pod_pid 9005)

	mapfile -t exclusive < <(jq -r '[.entries[].main] | sort_by(.) | .[]' /var/lib/kubelet/cpu_manager_state)
	[ ${#exclusive[@]} = 2 ]
	[ "$(mask_of "$later")" != "${exclusive[0]}" ] || exclusive=("${exclusive[1]}" "${exclusive[0]}")
	has_mask "$later" "${exclusive[1]}"
	has_threads "$later" 3

	[[ $(leases) == +([0-9a-f])" $(mask_of "$placed") $placed" ]]
	[ "$(common_cpus "$(mask_of "$placed")" "${exclusive[0]}")" = 2 ]
	shares_no_cpu "$placed" "${exclusive[1]}"
	has_threads "$placed" 2

	eventually shares_no_cpu "$shared" "${exclusive[0]},${exclusive[1]}"
	has_threads "$shared" 2
	plugin_has_said 'pod-9004.*gets no lease'
}
