#!/usr/bin/env bats
# numapin numactl against the real one, where there are nodes to tell apart.

load helpers
load ../cli/numactl

HUGE_PAGES=/sys/devices/system/node/node3/hugepages/hugepages-2048kB/nr_hugepages

setup() {
	guest_setup
	SHARED=$(mktemp -d /dev/shm/numapin-test.XXXXXX)
	cd "$SHARED" || return
	OURS=/usr/libexec/numapin/compat/numactl
	THEIRS=/usr/bin/numactl
	# Starting a program from the shared folder is slower still.
	cp "$TRANSCRIPT" "$T/transcript"
	TRANSCRIPT=$T/transcript
}

teardown() {
	echo 0 >"$HUGE_PAGES"
	rm -rf "$SHARED"
	common_teardown
}

@test "the link is installed apart from the system's numactl" {
	[ "$(realpath "$OURS")" = /usr/bin/numapin ]
	[ ! -L "$THEIRS" ]
	run -0 "${AS_ALICE[@]}" PATH="${OURS%/*}:$PATH" numactl --version
	[ "$output" = 2.0.19 ]
}

@test "written and generated lines place a process as numactl does" {
	cat "$SOURCE/tests/cli/numactl-process.lines" >"$T/lines"
	random_process_lines 2 65 0-4 0-15 >>"$T/lines"
	behaves_alike "$T/lines"
	saw 150 '^\$ '
	saw 45 '^numa_maps: '
	saw 30 '^status: 1'
	saw 1 '^numa_maps: interleave:0-4$'
	saw 1 '^available: 5 nodes'
}

@test "lists are read against the cpuset as numactl reads them" {
	printf '%s\n' '-N 0 REPORT' '-a -N 0 REPORT' '-N +1 -m same REPORT' '-i all -C all REPORT' \
		'-a -i all -C all REPORT' '-m !+0 -C !+0 REPORT' '-a -m 0 REPORT' '-N 2 -s' \
		'-a -L 240k -f file -m 0,1 -V' >"$T/lines"
	local confined=(systemd-run --quiet --scope -p AllowedCPUs=6-11 -p AllowedMemoryNodes=1-2)
	behaves_alike "$T/lines" "${confined[@]}"
	saw 2 '^numa_maps: interleave:1-2$'
	saw 1 '^Cpus_allowed_list:.8-11$'

	# numactl 2.0.16 refuses this where node 0 is not allowed.
	run -0 "${confined[@]}" "$OURS" -P all "$TRANSCRIPT" --report
	[ "${lines[1]}" = 'numa_maps: prefer (many):1-2' ]
}

@test "written and generated lines place shared memory as numactl does" {
	cat "$SOURCE/tests/cli/numactl-shared.lines" >"$T/lines"
	random_shared_lines 2 8 0-4 >>"$T/lines"
	# Pages that were touched on node 1 defy a strict policy for node 2.
	echo '-L 240k -f file -T -t -m 2' >>"$T/lines"
	behaves_alike "$T/lines" taskset -c 4
	saw 40 '^\$ '
	saw 2 'N0=12 N1=12 N2=12 N3=12 N4=12$'
	saw 1 'mode 2 nodes 3; N3=60$'
}

@test "a segment in huge pages lands where numactl puts it" {
	echo 2 >"$HUGE_PAGES"
	printf '%s\n' '-u -L 4m -S key -m 3 -T -d -D' '-u -L 64m -S key' >"$T/lines"
	behaves_alike "$T/lines"
	saw 1 '^0{16}-0{10}400000: 3$'
	saw 1 '^pages .*; N3=[0-9]+$'
}

@test "where numactl is at fault, pages and reports follow the options" {
	run -0 transcript '-L 8k -f file -p 4 -T ; -L 8k -o 8k -f file -P 2,3 -T ; -f file -d ; -P 2,3 -s'
	[[ $output = *'2000: preferred : 4 '*'4000: preferred-many : 2 3 '* ]]
	[[ $output = *'preferred node: 2 (preferred-many)'* ]]
	[[ $output = *'pages 0-2: mode 1 nodes 4; N4=2'*'pages 2-4: mode 5 nodes 2-3; N'[23]=2 ]]

	run -0 transcript '-L 4k -f file -m 1 ; -L 4k -o 4k -f file -m 2 ; -f file -d'
	[[ $output = *'1000: bind : 1 '*'2000: bind : 2 '* ]]
}

@test "weighted interleave works, or the kernel is said to lack it" {
	run "$OURS" -w 0,4 "$TRANSCRIPT" --report
	if [ -d /sys/kernel/mm/mempolicy/weighted_interleave ]; then
		[[ $status = 0 && ${lines[1]} = 'numa_maps: weighted interleave:0,4' ]]
	else
		[[ $status = 1 && $output = *'needs Linux 6.9'* ]]
	fi
}
