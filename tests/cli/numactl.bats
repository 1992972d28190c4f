#!/usr/bin/env bats
# numapin numactl on its own: the ways in, what numactl 2.0.16 lacks, and where it is at fault.
# shellcheck disable=SC2154  # bats sets $stderr

load helpers
load numactl

setup() {
	common_setup
	numactl_setup
	need_policies
	NODE=$(sed -En 's/^Mems_allowed_list:\t([0-9]+).*/\1/p' /proc/self/status)
	CPU=${CPUS[-1]}
	PAGE=$(getconf PAGESIZE)
}

teardown() {
	rm -rf "$SHARED"
	common_teardown
}

need_linux() {
	printf '%s\n' "$1" "$(uname -r)" | sort -CV || skip "needs Linux $1"
}

# refusing ERRNO COMMAND...: as on a kernel, or in a container, that refuses the policy calls.
refusing() {
	ASAN_OPTIONS=detect_leaks=0 strace -o /dev/null -e "inject=set_mempolicy,get_mempolicy:error=$1" "${@:2}"
}

need_strace() { refusing EPERM true 2>/dev/null || skip "needs strace"; }

@test "the command, the link and the bare options all place a process" {
	local way
	for way in 'numapin numactl' "$OURS" numapin; do
		# shellcheck disable=SC2086  # one way is two words
		run -0 $way -C "$CPU" -m "$NODE" "$TRANSCRIPT" --report
		[ "${lines[0]}" = "Cpus_allowed_list:	$CPU" ]
		[ "${lines[1]}" = "numa_maps: bind:$NODE" ]
	done
}

@test "--help and --version are numapin's own only as its first argument" {
	[[ $(numapin --version) = 'numapin '* ]]
	[[ $(numapin --help) = 'Usage: numapin '* ]]
	[ "$(numapin numactl --version)" = 2.0.19 ]
	[ "$("$OURS" --vers)" = 2.0.19 ]
	run -1 --separate-stderr "$OURS" --help
	[[ -z $output && $stderr = 'usage: numactl '*--weighted-interleave* ]]
}

@test "a first option that is not numactl's is a usage error of numapin" {
	run -2 numapin --cores 2 true
	[[ $output = *'numapin run -- COMMAND'* ]]
	run -2 numapin -- true
	run -1 numapin -l --cores 2 true
	run -1 numapin -m
}

@test "the command takes over the process, with its environment and descriptors, and no state is made" {
	export NUMAPIN_SOCKET=$T/nothing
	[ "$(env -i A=1 "$OURS" -l "$(command -v env)")" = A=1 ]
	[ "$("$OURS" -C "$CPU" -l ls /proc/self/fd)" = "$(ls /proc/self/fd)" ]
	background "$OURS" -l sleep 600
	eventually is_named "$PID" sleep
	run -42 "$OURS" -l sh -c 'exit 42'
	[ ! -e "$NUMAPIN_STATE_DIR" ]
}

@test "weighted interleave reaches a process, --show and shared memory" {
	need_linux 6.9
	run -0 "$OURS" --weighted="$NODE" "$TRANSCRIPT" --report
	[ "${lines[1]}" = "numa_maps: weighted interleave:$NODE" ]
	run -0 "$OURS" -w "$NODE" -s
	[ "${lines[0]}" = 'policy: weighted-interleave' ]
	[ "${lines[2]}" = "interleavemask: $NODE " ]
	[ "${lines[3]}" = "interleaveweights: $(<"/sys/kernel/mm/mempolicy/weighted_interleave/node$NODE") " ]
	run -0 transcript "-L $PAGE -f file -w $NODE -V"
	[[ $output = 'status: 0'*"pages 0-1: mode 6 nodes $NODE; N$NODE=1" ]]
}

@test "a policy that the kernel lacks is refused by name" {
	need_strace
	run -1 refusing EINVAL "$OURS" -w "$NODE" true
	[[ $output = *'does not have --weighted-interleave'*'Linux 6.9'* ]]
	run -1 refusing EINVAL "$OURS" -P "$NODE" true
	[[ $output = *'does not have --preferred-many'*'Linux 5.15'* ]]
	run -1 refusing EINVAL "$OURS" -b -m "$NODE" true
	[[ $output = *'does not have --balancing'*'Linux 5.12'* ]]
	run -1 "$OURS" -P '!all' true
	[[ $output = *'no usable node'* ]]
}

@test "where policies are refused, CPUs are still bound and a policy fails before the command" {
	need_strace
	run -0 refusing EPERM "$OURS" -C "$CPU" "$TRANSCRIPT" --report
	[ "${lines[0]}" = "Cpus_allowed_list:	$CPU" ]
	run -1 refusing EPERM "$OURS" -m "$NODE" touch ran
	[[ $output = *seccomp* && ! -e ran ]]
	run -1 --separate-stderr refusing ENOSYS "$OURS" -C "$CPU" -s
	[ "$output" = "physcpubind: $CPU "$'\nNo NUMA support available on this system.' ]
}

@test "--show names a policy that has balancing" {
	need_linux 5.12
	run -0 "$OURS" -b -m "$NODE" -s
	[ "${lines[0]}" = 'policy: bind' ]
	[ "${lines[1]}" = "preferred node: $NODE" ]
	[ "${lines[-1]}" = 'balancing: on' ]
}

@test "shared memory can prefer a node" {
	need_linux 5.15
	run -0 transcript "-L $PAGE -f file -p $NODE -V ; -L $PAGE -S key -P $NODE -V"
	[[ $output = $'status: 0\nstatus: 0\n'*"mode 1 nodes $NODE; N$NODE=1"*"mode 5 nodes $NODE; N$NODE=1" ]]
}

@test "without --length the range runs from the offset to the end" {
	local place
	for place in '-f file' '-S key'; do
		run -0 transcript "-L $((4 * PAGE)) $place ; -o $((3 * PAGE)) $place -m $NODE -T"
		[ "${lines[1]}" = 'status: 0' ]
		[ "${lines[3]}" = 'pages 0-3: mode 0 nodes ;' ]
		[ "${lines[4]}" = "pages 3-4: mode 2 nodes $NODE; N$NODE=1" ]
	done
}

@test "--dump gives each range its own nodes" {
	run -0 transcript "-L 64k -f file -m $NODE ; -L 64k -o 64k -f file -l ; -L 256k -f file -d"
	[ "${lines[2]}" = "0000000000000000-0000000000010000: bind : $NODE " ]
	[ "${lines[3]}" = '0000000000010000-0000000000020000: local : ' ]
	[ "${lines[4]}" = 'status: 0' ]
}

@test "a range past the end is refused" {
	run -0 transcript "-L $PAGE -S key ; -o $PAGE -S key -T ; -o $PAGE -L $PAGE -S key -T"
	[ "${lines[*]:0:3}" = 'status: 0 status: 1 status: 1' ]
	[ "$(grep -c 'past the end' "$T/errors")" = 2 ]
}

@test "a bad size creates nothing" {
	local size
	for size in 100 many -4096 99999999999999999999 17179869184g; do
		[ "$(transcript "-L $size -f file ; -o $size -L $PAGE -S key")" = $'status: 1\nstatus: 1' ]
	done
}

@test "--touch and a high --shmid leave the contents of files alone" {
	echo weights >data
	"$OURS" -f data -m "$NODE" -T
	[ "$(<data)" = weights ]
	ln data key
	run -0 transcript "-I 200 -L $PAGE -S key"
	[ "${lines[1]}" = "segment 200: $PAGE bytes, mode 600" ]
	[ "$(<data)" = weights ]
}

@test "--touch reports a full file system" {
	unshare --map-root-user --mount true 2>/dev/null || skip "needs a mount namespace"
	need_linux 5.14
	mkdir small
	# shellcheck disable=SC2016  # the inner shell expands it
	run -1 unshare --map-root-user --mount sh -c \
		'mount -t tmpfs -o size=64k tmpfs small && exec "$0" -L 1m -f small/file -T' "$OURS"
	[[ $output = *'cannot allocate every page'* ]]
}

@test "control characters in arguments never reach the terminal" {
	local option
	for option in -m -C -L -M -f -- --x; do
		run -1 "$OURS" "$option" $'\e[2J'
		[[ -n $output && $output != *$'\e'* ]]
	done
	run -1 "$OURS" $'--\e[2J'
	[[ $output = *'--\x1b[2J'* ]]
}

@test "output that cannot be written is a failure" {
	# shellcheck disable=SC2016  # the inner shell expands it
	run -1 sh -c '"$0" -H >/dev/full' "$OURS"
	[[ $output = *'No space left'* ]]
}

@test "PyTorch's run_cpu launches through the link" {
	[ -n "${NUMAPIN_TEST_PYTHON-}" ] || skip "needs NUMAPIN_TEST_PYTHON"
	[[ ${CPUS[0]} = 0 && $NODE = 0 ]] || skip "run_cpu needs CPU 0 and node 0"
	local launch=(env PATH="${OURS%/*}:$PATH" "$NUMAPIN_TEST_PYTHON" -m torch.backends.xeon.run_cpu
		--ninstances 1 --core-list 0 --ncores-per-instance 1 --disable-iomp --disable-taskset
		--use-default-allocator --no-python)
	run -0 "${launch[@]}" "$TRANSCRIPT" --report
	[[ $output = *$'Cpus_allowed_list:\t0\nnuma_maps: bind:0\n'* ]]
	# Only a failure tells which numactl it called.
	run "${launch[@]}" nothing-by-this-name
	[[ $output = *'numapin: cannot run nothing-by-this-name'* ]]
}
