#!/usr/bin/env bats
# Jobs in the background, on cores that their owners leave idle. A job rests while it is stopped.
# shellcheck disable=SC2016  # the jobs expand their own variables

load helpers
load restless

setup() {
	common_setup
	use_two_cores
	ignore_load
	[[ $BATS_TEST_DESCRIPTION == embedded:* ]] || start_two_core_service
}

# start_busy THREADS OPTION...
start_busy() { start_ready numapin run --no-probe "${@:2}" -- "$RESTLESS" --busy "$1"; }
is_starved() { lease_is "$1" '"\(.borrowed_cpus)|\(.fallback_cpus != null)"' '|true'; }
status_has() { numapin status | grep -E "$1"; }

# Sets BORROWER, on A and B, and OWNER, which rests on B.
start_loan() {
	start_busy 2 --background --name batch
	BORROWER=$PID
	start_busy 1 --on-cpus "$B" --elastic --name server
	OWNER=$PID
	# A newcomer lends until its work is seen. That loan must have ended, or it would end later.
	eventually holds "$BORROWER" "+$A"
	kill -STOP "$OWNER"
	eventually holds "$BORROWER" "+$AB"
}

@test "an idle job lends its core, keeps its mask, and has the core back when it wakes" {
	background numapin watch >"$T/watch"
	start_loan
	session_has_mask "$BORROWER" "$AB"
	session_has_mask "$OWNER" "$B"
	eventually status_has "^A borrows CPU $B from B"
	eventually grep "borrows $AB, .*batch" "$T/watch"

	kill -CONT "$OWNER"
	eventually session_has_mask "$BORROWER" "$A"
	holds "$OWNER" "$B+"
	lease_is "$BORROWER" .repairs 0
}

@test "an owner wakes by starting a process, at the lowest priority too" {
	start_busy 2 --background
	local job=$PID
	mkfifo "$T/go"
	background numapin run --no-probe --on-cpus "$B" -- \
		sh -c 'read -r _ <"$0"; nice -n 19 "$@"; true' "$T/go" "$RESTLESS" --busy 1
	eventually lease_is "$PID" .use 0
	eventually holds "$job" "+$AB"
	echo >"$T/go"
	eventually session_has_mask "$job" "$A"
}

@test "after a kill of the service, the restart takes the borrower off its owner's core" {
	start_loan
	kill -KILL "$SERVICE_PID"
	wait "$SERVICE_PID" || true
	kill -CONT "$OWNER"
	start_service
	session_has_mask "$BORROWER" "$A"
	kill -STOP "$OWNER"
	eventually session_has_mask "$BORROWER" "$AB"
}

@test "a background job owns nothing, runs under SCHED_IDLE, and yields to a firm job" {
	start_busy 2 --background
	local batch=$PID
	[[ $(chrt -p "$batch") == *SCHED_IDLE* ]]
	holds "$batch" "+$AB"
	lease_is "$batch" '"\(.kind) \(.cores) \(.threads)"' 'background 0 2'
	status_has '^2 of [0-9]+ cores free'

	start_busy 2 --cores 2
	eventually is_starved "$batch"
	# How many depends on whether the kernel groups these sessions.
	session_has_mask "$batch" "$(lease_of "$batch" .fallback_cpus)"
	status_has "^A has no core left, and keeps CPU"
	kill -STOP "$PID"
	eventually holds "$batch" "+$AB"
	session_has_mask "$batch" "$AB"
	session_has_mask "$PID" "$AB"
}

@test "another user's background job gets a firm lease's cores only with --lend" {
	allow_nobody
	cp "$RESTLESS" "$T"
	start_job --on-cpus "$A" --lend
	start_job --on-cpus "$B"
	start_ready "${AS_NOBODY[@]}" "$T/numapin" run --no-probe --background -- "$T/restless" --busy 2
	eventually holds "$PID" "+$A"
	session_has_mask "$PID" "$A"
}

@test "what a background job launches runs in the background too" {
	run -0 --separate-stderr numapin run --no-probe --background -- \
		sh -c 'numapin run --no-probe --cores 1 -- numapin status --json; true'
	json_is '[.leases[].kind] == ["background", "background"]'
}

@test "the instances of a background job get a core each" {
	background numapin run --no-probe --background --instances 2 -- "$RESTLESS" --busy 1
	parts_are() { [ "$(numapin status --json | jq -r '[.leases[].borrowed_cpus] | sort | join(" ")')" = "$1" ]; }
	eventually parts_are "$A $B"
}

@test "naming another user's firm core gives a background job no way onto it" {
	allow_nobody
	start_job --on-cpus "$A"
	run -0 --separate-stderr "${AS_NOBODY[@]}" "$T/numapin" run --no-probe --background --on-cpus "$A" -- \
		grep Cpus_allowed_list /proc/self/status
	[ "${output##*$'\t'}" = "$B" ]
}

@test "an owner that works in short processes counts as busy" {
	background numapin run --no-probe --cores 1 -- sh -c 'while :; do awk "BEGIN { while (i < 100000) i++ }"; done'
	eventually lease_is "$PID" '.use > 0.25' true
}

@test "a service that is stopped takes its loans back first" {
	start_loan
	kill "$SERVICE_PID"
	wait "$SERVICE_PID"
	session_has_mask "$BORROWER" "$A"
}

@test "what cannot go with --background is refused" {
	for options in --lend '--min-cores 1' '--weight 5' '--instances fill'; do
		# shellcheck disable=SC2086  # it is several words
		run -125 numapin run --background $options -- true
		[[ $output == *"a background job"* ]]
	done
	run -2 numapin reserve --background
	run -2 numapin tune --background -- true
	start_job --cores 1
	run -2 numapin repin "$PID" --background
	lease_is "$PID" .kind firm
}

@test "embedded: a background job has free cores, and a later launch moves it aside" {
	start_busy 2 --background 2>"$T/notes"
	local batch=$PID
	grep -q 'without the service nothing is lent' "$T/notes"
	start_job --on-cpus "$A"
	session_has_mask "$batch" "$B"
	kill "$PID"
	eventually holds "$batch" "+$AB"
	session_has_mask "$batch" "$AB"
}

@test "metrics has each lease's cores, threads and use, under a name that stays text" {
	start_busy 1 --cores 1 --name $'a"b\\c\nd\e'
	eventually lease_is "$PID" '.use > 0' true
	run -0 numapin metrics
	local labels
	labels='{lease="'$(lease_of "$PID" .lease)'",name="a\"b\\c\nd\\x1b",kind="firm",uid="'$EUID'"}'
	for line in "cores$labels 1" "borrowed_cores$labels 0" "threads$labels 1" "used_cpus$labels "; do
		[[ $output == *"numapin_lease_$line"* ]]
	done
	! command -v promtool >/dev/null || promtool check metrics <<<"$output"
	for name in '' "$(printf 'x%.0s' {1..64})"; do
		run -125 numapin run --name "$name" -- true
		[[ $output == *"1 to 63 bytes"* ]]
	done
}
