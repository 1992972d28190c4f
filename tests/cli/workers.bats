#!/usr/bin/env bats
# With --workers, each worker process has a part of the lease.
# shellcheck disable=SC2016  # the jobs expand their own variables

load helpers
load restless

setup() {
	common_setup
	use_two_cores
	ignore_load
}

worker_masks_are() {
	[ "$(pgrep -s "$JOB" -x restless | while read -r pid; do masks_by_thread "$pid"; done | sort | xargs)" = "$1" ]
}

@test "workers are pinned, also after a restart of one, and their parts change with the lease" {
	start_two_core_service
	start_ready numapin run --no-probe --workers 2 --follow none -- \
		bash -c '{ "$@" & while :; do "$@" & wait -n; done; } | cat' - "$RESTLESS" --busy 1
	JOB=$PID
	eventually worker_masks_are "$A $A $B $B"
	has_mask "$JOB" "$AB"
	for _ in 1 2; do
		victim=$(pgrep -s "$JOB" -x -o restless)
		kill "$victim"
		eventually is_gone "$victim"
		eventually worker_masks_are "$A $A $B $B"
	done

	start_job --on-cpus "$A"
	worker_masks_are "$B $B $B $B"
	kill "$PID"
	eventually worker_masks_are "$A $A $B $B"
	lease_is "$JOB" .repairs 0
}

@test "embedded, a later command puts workers on their parts, and a pipeline has none" {
	start_ready numapin run --no-probe --workers 2 -- sh -c '"$@" & "$@" & wait' - "$RESTLESS" --busy 1
	JOB=$PID
	after_status() { numapin status >/dev/null && "$@"; }
	eventually after_status worker_masks_are "$A $A $B $B"
	numapin run --no-probe --cores 1 -- true
	eventually after_status worker_masks_are "$A $A $B $B"
	kill -- "-$JOB"
	eventually lease_count_is 0

	start_ready numapin run --no-probe --workers 2 -- sh -c '"$@" | cat' - "$RESTLESS" --busy 1
	after_status session_has_mask "$PID" "$AB"
}

@test "embedded, a rank is on its part from its start" {
	run -0 numapin run --no-probe --workers 2 -- sh -c 'for rank in 1 0; do
		LOCAL_WORLD_SIZE=2 LOCAL_RANK=$rank grep Cpus_allowed_list /proc/self/status
	done; grep Cpus_allowed_list /proc/self/status'
	[ "$(cut -f2 <<<"$output" | xargs)" = "$B $A $AB" ]
}
