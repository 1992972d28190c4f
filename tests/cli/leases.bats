#!/usr/bin/env bats
# The guarantees of leases, which hold both with the service and embedded.
# shellcheck disable=SC2016  # jobs expand their own variables

load helpers

setup() {
	common_setup
	use_two_cores
	[[ $BATS_TEST_DESCRIPTION == embedded:* ]] || start_service
}


restart_service() {
	kill -KILL "$SERVICE_PID"
	wait "$SERVICE_PID" || true
	start_service
}

# Each round's two jobs wait at one pipe, start together, and stay until both have reported.
race() {
	local round first second gate
	# It starts no child, which would keep the lease for a moment after the job is killed.
	local report='while read -r key value; do
		[ "$key" != Cpus_allowed_list: ] || echo "$value"
	done </proc/self/status; exec sleep 60'
	mkfifo "$T/gate" "$T/masks"
	exec {gate}<>"$T/gate" {masks}<>"$T/masks"
	for ((round = 0; round < 100; round++)); do
		racers=()
		for _ in 1 2; do
			(
				read -r <&"$gate"
				exec numapin run --no-probe --cores 1 -- sh -c "$report" >&"$masks"
			) 3>&- &
			racers+=($!)
		done
		printf '\n\n' >&"$gate"
		read -rt 30 first <&"$masks"
		read -rt 30 second <&"$masks"
		kill -KILL "${racers[@]}"
		wait "${racers[@]}" 2>/dev/null || true
		[[ "$first $second" == "$A $B" || "$first $second" == "$B $A" ]]
	done
}

full_then_freed() {
	start_job --cores 1
	first=$PID freed=$(mask_of "$PID")
	start_job --cores 1
	run -75 numapin run --no-probe --cores 1 -- true
	[[ $output == *"no room for 1 core: 0 of 2 are free"*sleep*--if-full=wait* ]]
	kill -KILL "$first"
	wait "$first" || true
	[ "$(numapin run --no-probe --cores 1 -- printenv NUMAPIN_CPUS)" = "$freed" ]
}

sharing() {
	start_job --cores 2
	run -0 numapin run --no-probe -- numapin status --json
	[[ $output == *"shares cores"* && $output == *'"shared"'* ]]
	run -0 numapin run --no-probe --cores 2 --if-full=share -- printenv NUMAPIN_CPUS
	[ "${lines[-1]}" = "$AB" ]
}

waiting() {
	start_job --cores 2
	holder=$PID
	run -75 numapin run --no-probe --cores 1 --wait-timeout 100ms -- true
	[[ $output == *"gave up after 100 ms"* ]]
	for n in 1 2 3 4; do
		background numapin run --no-probe --cores $((n % 2 + 1)) --if-full=wait -- \
			sh -c 'echo $0 >>"$1"' $n "$T/order"
		waiters[n]=$PID
		eventually waiting_is $n
	done
	kill "${waiters[4]}"
	eventually waiting_is 3
	kill "$holder"
	for n in 1 2 3; do wait "${waiters[n]}"; done
	[ "$(xargs <"$T/order")" = "1 2 3" ]
}

outliving() {
	numapin run --no-probe --cores 1 -- sh -c 'sleep 600 & echo $! >>"$0"' "$T/started" 3>&- >/dev/null
	lease_count_is 1
	kill "$(tail -1 "$T/started")"
	eventually lease_count_is 0
}

nesting() {
	run -0 numapin run --no-probe --cores 2 -- \
		env -u NUMAPIN_LEASE numapin run --no-probe --cores 1 -- numapin status --json
	json_is '.leases | length == 2 and .[1].parent == .[0].lease and .[1].threads == 1'
	run -125 numapin run --no-probe --cores 1 -- numapin run --no-probe --cores 2 -- true
	[[ $output == *"the lease that the job is in has 1 core"* ]]
}

@test "service: two launches at one instant never share a core" { race; }
@test "embedded: two launches at one instant never share a core" { race; }
@test "service: a third job gets 75, and a killed job's core is free at once" { full_then_freed; }
@test "embedded: a third job gets 75, and a killed job's core is free at once" { full_then_freed; }
@test "service: an unsized job is never refused" { sharing; }
@test "embedded: an unsized job is never refused" { sharing; }
@test "service: waiters start in the order in which they came" { waiting; }
@test "embedded: waiters start in the order in which they came" { waiting; }
@test "service: a lease lasts while a child in the background lives" { outliving; }
@test "embedded: a lease lasts while a child in the background lives" { outliving; }
@test "service: a run inside a job draws on its lease" { nesting; }
@test "embedded: a run inside a job draws on its lease" { nesting; }

@test "service: leases and waiters survive kill -9, and jobs that ended meanwhile are gone" {
	start_job --cores 1
	survivor=$PID
	start_job --cores 1
	other=$PID
	before=$(numapin status --json | jq -c '[.leases[] | del(.age)]')
	background numapin run --no-probe --cores 2 --if-full=wait -- touch "$T/ran"
	eventually waiting_is 1

	restart_service
	[ "$(numapin status --json | jq -c '[.leases[] | del(.age)]')" = "$before" ]
	eventually waiting_is 1
	kill -STOP "$SERVICE_PID"
	kill -KILL "$other"
	wait "$other" || true
	restart_service
	run -0 numapin status --json
	json_is "[.leases[].pid] == [$survivor]"
	kill "$survivor"
	eventually test -e "$T/ran"
}

@test "service: a named socket that is silent is an error" {
	NUMAPIN_SOCKET=$T/nothing run -125 numapin run -- true
	[[ $output == *"no service answers on $T/nothing"* ]]
	kill -STOP "$SERVICE_PID"
	NUMAPIN_TIMEOUT=200ms run -125 numapin run -- true
	[[ $output == *"did not answer within 200 ms"* ]]
}

@test "embedded: a waiter outlasts the timeout, but not a daemon that hangs" {
	start_job --cores all
	NUMAPIN_TIMEOUT=1s background numapin run --no-probe --cores 1 --if-full wait -- true 2>"$T/log"
	eventually grep -q waiting "$T/log"
	sleep 2.5
	run ! is_gone "$PID"
	daemon=$(pgrep -P "$PID")
	kill -STOP "$daemon"
	eventually is_gone "$PID"
	wait "$PID" || status=$?
	[ "$status" = 125 ]
	grep -q "did not answer within 1" "$T/log"
	is_gone "$daemon"
}

avoiding() {
	background taskset -c "$A" sh -c 'while :; do :; done'
	eventually plan_avoids
}

# Other load on the machine can hide the spinner, or keep the other core busy too.
plan_avoids() {
	output=$(numapin plan --cores 1 --json) && json_is --arg b "$B" '(.reason | test("keep.* busy")) and
		(.placements[0].cpus == $b or (.reason | test("though")))'
}

@test "service: cores that other programs keep busy come last" {
	: >"$NUMAPIN_CONFIG"
	kill -HUP "$SERVICE_PID"
	avoiding
}

@test "embedded: cores that other programs keep busy come last" {
	: >"$NUMAPIN_CONFIG"
	avoiding
}

@test "a job that outlasts the shared lease that it drew on goes on sharing" {
	start_service
	start_job --on-cpus "${CPUS[0]}"
	start_job --on-cpus "${CPUS[0]}" --if-full=share
	local outer
	outer=$(numapin status --json | jq -r '.leases[1].lease')
	NUMAPIN_LEASE=$outer start_job --on-cpus "${CPUS[0]}"
	numapin release "$outer"
	run -0 numapin status --json
	json_is '[.leases[] | [.kind, .parent]] == [["firm", null], ["shared", null]]'
}

@test "embedded: waiters move up past one that is killed, and past one whose client is stopped" {
	local holder waiters=()
	start_job --cores 2
	holder=$PID
	for count in 1 2 3; do
		background numapin run --no-probe --cores 1 --if-full=wait -- sleep 600
		waiters+=("$PID")
		eventually waiting_is $count
	done
	kill -KILL -- "-${waiters[0]}"
	kill -STOP "${waiters[1]}"
	kill "$holder"
	eventually is_named "${waiters[2]}" sleep
	lease_count_is 2
}
