#!/usr/bin/env bats
# During a pause, jobs run as they would without numapin.
# shellcheck disable=SC2016,SC2154  # the jobs expand their own variables; bats sets stderr

load helpers
load restless

setup() {
	common_setup
	use_two_cores
	ignore_load
	start_two_core_service
}

SHOW='echo "$(taskset -pc $$ | sed "s/.* //") ${OMP_NUM_THREADS:-none} ${LD_PRELOAD:-none} $NUMAPIN_THREADS"'

@test "a running job gets its first mask back, across a restart of the service, and then its lease" {
	start_ready numapin run --no-probe --on-cpus "$A" -- "$RESTLESS" --idle 2
	local job=$PID
	numapin pause
	session_has_mask "$job" "$AB"
	kill "$SERVICE_PID"
	wait "$SERVICE_PID"
	start_service
	eventually lease_is "$job" '.use != null' true
	session_has_mask "$job" "$AB"
	lease_is "$job" .cpus "$A"
	run -0 numapin status
	[[ ${lines[0]} == *paused* ]]
	numapin metrics | grep -x 'numapin_paused 1'
	run -1 numapin repin "$job" --on-cpus "$B"
	[[ $output == *"numapin resume"* ]]

	numapin resume
	session_has_mask "$job" "$A"
	lease_is "$job" .repairs 0
	numapin metrics | grep -x 'numapin_paused 0'
}

@test "a new job starts bare, even on a full host, and stays so until it is restarted or re-pinned" {
	start_job --cores 2
	local holder=$PID
	numapin pause
	run -0 --separate-stderr env -u LD_PRELOAD numapin run --cores 1 -- sh -c "$SHOW"
	[[ $output == "$A"[,-]"$B none none 1" && $stderr == *paused* ]]
	kill "$holder"
	eventually lease_count_is 0

	start_job --on-cpus "$A" --name late
	run -0 numapin resume
	[[ $output == *"late ($PID) was started during the pause"* ]]
	eventually lease_is "$PID" '.use != null' true
	has_mask "$PID" "$AB"
	numapin repin "$PID" --on-cpus "$A"
	has_mask "$PID" "$A"
	lease_is "$PID" .bare null
}

@test "a job's own binding stays, and a firm job that comes moves nobody" {
	start_ready numapin run --no-probe -- sh -c 'taskset -c "$0" "$@"; true' "$B" "$RESTLESS"
	local job=$PID child
	child=$(pgrep -s "$job" -x restless)
	numapin pause
	has_mask "$child" "$B"
	start_job --on-cpus "$A"
	has_mask "$job" "$AB"
	numapin resume
	has_mask "$job" "$B"
}

@test "a nested job is let go too, and a re-pinned one gets all of its lease back" {
	start_ready numapin run --no-probe --on-cpus "$A" -- sh -c '"$@"; true' - numapin run --no-probe -- "$RESTLESS"
	local job=$PID
	numapin pause
	session_has_mask "$job" "$AB"
	numapin resume
	session_has_mask "$job" "$A"
	kill -- "-$job"
	eventually lease_count_is 0

	start_ready taskset -c "$A" "$RESTLESS" --idle 2
	numapin repin "$PID" --cores 2
	numapin pause
	session_has_mask "$PID" "$A"
	numapin resume
	session_has_mask "$PID" "$AB"
}

@test "it is for administrators, and needs the service" {
	run -1 env -u NUMAPIN_SOCKET NUMAPIN_STATE_DIR="$T/own" numapin pause
	[[ $output == *"needs the service"* ]]
	allow_nobody
	run -1 "${AS_NOBODY[@]}" "$T/numapin" pause
	[[ $output == *"only root"* ]]
}
