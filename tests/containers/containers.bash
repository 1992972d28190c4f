# shellcheck shell=bash
# shellcheck disable=SC2034,SC2119,SC2120  # the tests use these variables and arguments
# For the tests of container engines, on top of the helpers of tests/cli and tests/follow.

for helpers in cli/helpers cli/restless follow/follow; do load "../$helpers"; done

if [ -z "${NUMAPIN_SANDBOX-}" ]; then
	echo "these tests start daemons on their default sockets: run them with make check-containers" >&2
	exit 1
fi

IMAGE=localhost/box:1

import_image() { "$SOURCE/tests/containers/build-image" /run/image.tar && "$@" /run/image.tar; }

# start_default_service [SETTING...]: where the engines' runtime finds it, with two cores to lease.
start_default_service() {
	mkdir -p /run/numapin "$T/service"
	chown 990 /run/numapin "$T/service"
	chmod o+x "$BATS_RUN_TMPDIR" "${T%/*}" "$T"
	printf '%s\n' "$@" '[planner]' 'avoid-busy-cpus = no' >"$NUMAPIN_CONFIG"
	SERVICE_SOCKET=/run/numapin/numapin.sock SERVICE_PROGRAM=$BATS_TEST_DIRNAME/unprivileged-numapind \
		start_two_core_service
}

stop_service() {
	kill "$@" "$SERVICE_PID"
	wait "$SERVICE_PID" || true
}

containers_setup() {
	common_setup
	use_two_cores
	rm -rf /run/numapin
	start_default_service
}

# Daemons hold descriptors that bats waits for. Only the sandbox's processes are in sight.
teardown_file() { pkill -KILL '^(dockerd|containerd|conmon)' || true; }

cpuset_of() {
	local root=/sys/fs/cgroup path
	path=$(<"/proc/$1/cpuset")
	cat "$root/cpuset$path/cpuset.${2:-cpus}" 2>/dev/null || cat "$root$path/cpuset.${2:-cpus}.effective"
}

# is_placed PID KIND THREADS: the kernel's mask and the process's variables are those of its lease.
# An elastic job's runtimes go by its mask.
is_placed() {
	local count=$3
	[ "$2" = firm ] || count=
	eventually lease_is "$1" .kind "$2"
	has_mask "$1" "$(lease_of "$1" .cpus)"
	# Until it execs, the process is runc's.
	eventually grep -qz ^NUMAPIN_LEASE= "/proc/$1/environ"
	[ "$(variable_of "$1" NUMAPIN_THREADS)" = "$3" ]
	[ "$(variable_of "$1" OMP_NUM_THREADS)" = "$count" ]
	[ "$(variable_of "$1" RAYON_NUM_THREADS)" = "$count" ]
}

# Sets TORCH to a command that works in PyTorch, and FOLDERS to those of this host that it needs.
needs_torch() {
	needs_modules torch
	TORCH=("$PYTHON" "$PROGRAMS/torch_counts.py" /tmp '')
	FOLDERS=(/usr "$PREFIX" "$PROGRAMS")
}
