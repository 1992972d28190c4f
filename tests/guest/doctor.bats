#!/usr/bin/env bats
# numapin doctor and status, for what needs idle cores, SMT, several nodes or root's settings.
# shellcheck disable=SC2034  # doctor.bash uses AS_DOCTOR

load helpers
load service
load ../cli/doctor

teardown() {
	common_teardown
	[ -z "${UNDO-}" ] || eval "$UNDO"
	rm -rf /dev/shm/numapin-*
}

has_no_findings() { examine "$1" && json_is '.findings == [] and .unread == []'; }

@test "doctor: a well-placed busy job has no findings, and status shows it" {
	admit numapin run --no-probe --on-cpus 8,10 -- sh -c \
		"'$WORKLOAD' --memory 16 >/dev/null & exec '$PATIENT' --busy-on 8 --busy-on 10"
	has_no_findings "$PID"
	run -0 numapin status
	grep -E '^  node 2 .*\bAA\b' <<<"$output"
	grep -E "^A .* $PID +8,10 +2/2 +(9[5-9]|100)% " <<<"$output"
	[ "$(grep -cE '^[0-4] +\[.*MiB' <<<"$output")" = 5 ]
}

@test "doctor: throttled, by the quota of a unit above it" {
	UNDO='systemctl stop doctor.slice; systemctl revert doctor.slice'
	systemctl set-property --runtime doctor.slice CPUQuota=20%
	admit systemd-run --quiet --scope --slice=doctor.slice taskset -c 4 "$PATIENT" --busy 1
	finds throttled "$PID"
	[[ $EVIDENCE == "the quota of 0.2 CPUs on cgroup /doctor.slice stalled it in "*"%)"* ]]
	apply_fix
	has_no_findings "$PID"
}

@test "doctor: throttled, by a cgroup that is no unit" {
	group=/sys/fs/cgroup/by-hand
	UNDO="eventually rmdir $group"
	echo +cpu >/sys/fs/cgroup/cgroup.subtree_control
	mkdir $group
	admit taskset -c 4 "$PATIENT" --busy 1
	echo '10000 50000' >$group/cpu.max
	echo "$PID" >$group/cgroup.procs
	finds throttled "$PID"
	apply_fix
	[ "$(<$group/cpu.max)" = '75000 50000' ]
	finds_no throttled "$PID"
}

@test "doctor: overlap names another user's process, and the fix needs no root" {
	AS_DOCTOR=("${AS_ALICE[@]}")
	admit "${AS_BOB[@]}" taskset -c 4 "$PATIENT" --busy 1 --name $'rival\e[m'
	rival=$PID
	admit "${AS_ALICE[@]}" taskset -c 4 "$PATIENT" --busy 1
	finds overlap "$PID"
	[[ $EVIDENCE == $'rival\e[m'" ($rival) is busy on the core of its CPU 4, while "* ]]
	apply_fix
	has_no_findings "$PID"

	examine "$rival"
	json_is '.jobs[0].busy_threads == 1 and (.unread[0] | contains("Permission denied"))'
}

@test "doctor: smt-shared" {
	admit taskset -c 12,13 "$PATIENT" --busy-on 12 --busy-on 13
	finds smt-shared "$PID"
	[[ $EVIDENCE == *"siblings, on CPUs 12-13, while "* ]]
	apply_fix
	has_no_findings "$PID"
}

@test "doctor: remote-memory lists a mapped model apart" {
	UNDO='rm /var/tmp/model.gguf'
	numactl -m 3 dd if=/dev/zero of=/var/tmp/model.gguf bs=1M count=12 conv=fsync status=none
	admit taskset -c 8 "$WORKLOAD" --memory 16 --map /var/tmp/model.gguf
	taskset -a -p -c 4 "$PID"
	finds remote-memory "$PID"
	[[ $EVIDENCE == *"run on node 1; "*"of its own memory (16 MiB of 16 MiB) is on node 2; "* ]]
	[[ $EVIDENCE == *"mapped file /var/tmp/model.gguf (12 MiB of 12 MiB) is on node 3" ]]
	apply_fix
	has_no_findings "$PID"
}

@test "doctor: memory on the nodes of --mem-nodes is local" {
	admit numapin run --no-probe --on-cpus 4 --mem-nodes 2,3 -- "$WORKLOAD" --memory 32
	has_no_findings "$PID"
}

@test "doctor: paging, under a limit that the model does not fit" {
	UNDO='systemctl stop paged.scope; rm /var/tmp/model.gguf'
	dd if=/dev/zero of=/var/tmp/model.gguf bs=1M count=24 oflag=direct status=none
	admit systemd-run --quiet --scope --unit paged -p MemoryMax=12M taskset -c 4 \
		"$PATIENT" --map /var/tmp/model.gguf --scan
	PATIENCE=120 eventually finds_that paging "$PID" "*model.gguf; memory.max of cgroup *12 MiB"
	apply_fix
	PATIENCE=120 eventually finds_no paging "$PID"
}

@test "doctor: paging, from swap" {
	UNDO='systemctl stop swapped.scope; swapoff /var/tmp/swap; rm /var/tmp/swap'
	fallocate -l 64M /var/tmp/swap
	chmod 600 /var/tmp/swap
	mkswap -q /var/tmp/swap
	swapon /var/tmp/swap
	admit systemd-run --quiet --scope --unit swapped -p MemoryHigh=12M taskset -c 4 \
		"$PATIENT" --fill 24 --scan
	PATIENCE=120 eventually finds_that paging "$PID" "*of its memory is in swap; memory.high *"
	apply_fix
	PATIENCE=120 eventually finds_no paging "$PID"
}

@test "doctor: bind-near-full" {
	free=$(awk '$3 == "MemFree:" { print int($4 / 1024) }' /sys/devices/system/node/node4/meminfo)
	admit numactl -m 4 "$WORKLOAD" --memory $((free - 40))
	finds bind-near-full "$PID"
	[[ $EVIDENCE == "its policy binds its memory to node 4, where "* ]]
	apply_restart
	has_no_findings "$PID"
}

# A machine without cpufreq or tuned gets their files and their name.
fake_governor_and_tuned() {
	mount -t tmpfs none /sys/devices/system/cpu/cpufreq
	mkdir /sys/devices/system/cpu/cpufreq/policy0 /etc/tuned
	echo powersave >/sys/devices/system/cpu/cpufreq/policy0/scaling_governor
	echo cpu-partitioning >/etc/tuned/active_profile
	admit "$PATIENT" --name tuned
}

@test "doctor: the host's faults, and their fixes" {
	huge_pages=/sys/kernel/mm/transparent_hugepage/enabled
	UNDO="echo $(grep -oP '(?<=\[)\w+' $huge_pages) >$huge_pages; stop_units
		umount /sys/devices/system/cpu/cpufreq; rm -r /etc/tuned
		sysctl kernel.numa_balancing=0; systemctl stop numad"
	start_units
	systemctl stop numapind.socket numapind.service
	socat UNIX-LISTEN:"$SOCKET",unlink-early,unlink-close=0,accept-timeout=0.01 - </dev/null || true
	echo never >$huge_pages
	sysctl kernel.numa_balancing=1
	systemctl start numad
	fake_governor_and_tuned

	examine
	json_is '[.findings[] | select(.pid == null).id] | sort ==
		["governor", "huge-pages", "numa-balancing", "numad", "service", "tuned"]'
	bash -ec "$(jq -r '.findings[] | select(.pid == null and .id != "tuned").fix' <<<"$output")"
	echo throughput-performance >/etc/tuned/active_profile
	examine
	json_is '.checks | length > 0 and all(.ok)'
}
