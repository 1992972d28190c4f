#!/usr/bin/env bats
# The service keeps jobs inside their leases.

load helpers
load restless

setup() {
	common_setup
	use_two_cores
	ignore_load
	start_two_core_service
}

@test "a worker that pins itself outside is put back, and counted" {
	start_ready numapin run --no-probe --on-cpus "$A" -- "$RESTLESS" --idle 3 --stray "$B"
	lease_is "$PID" .repairs 0
	kill -USR1 "$PID"
	eventually lease_is "$PID" .repairs 1
	session_has_mask "$PID" "$A"
	run -0 numapin status --json
	json_is '.repairs == 1 and .leases[0].contested == false'

	kill "$PID"
	eventually lease_count_is 0
	run -0 numapin status --json
	json_is '.repairs == 1'
}

@test "a descendant is put back too, and pinning inside the lease is left alone" {
	local inside
	start_ready numapin run --no-probe --cores 2 -- "$RESTLESS" --pin "$B" --pin "$A"
	inside=$PID
	# Its repair shows that the monitor has looked at both.
	start_ready numapin run --no-probe --on-cpus "$A" --if-full share -- \
		sh -c "taskset -c $AB '$RESTLESS' --idle 2; true"
	eventually lease_is "$PID" '.repairs > 0' true
	eventually session_has_mask "$PID" "$A"
	[ "$(masks_by_thread "$inside")" = "$AB $B $A" ]
	lease_is "$inside" .repairs 0
}

@test "an orphan that holds the lease's descriptor is found" {
	start_ready numapin run --no-probe --on-cpus "$A" -- \
		sh -c "setsid '$RESTLESS' --stray $B & echo \$! | tee -a '$T/started' >'$T/orphan'"
	eventually test -s "$T/orphan"
	kill -USR1 "$(<"$T/orphan")"
	eventually lease_is "$PID" .repairs 1
	session_has_mask "$(<"$T/orphan")" "$A"
}

@test "a descendant that was seen keeps the lease without the descriptor, across a restart" {
	local job
	start_ready numapin run --no-probe --on-cpus "$A" -- \
		bash -c "'$RESTLESS' --stray $B 200<&- & echo \$! >'$T/child'; wait"
	job=$PID
	eventually test -s "$T/child"
	kill -USR1 "$(<"$T/child")"
	eventually lease_is "$job" .repairs 1
	kill "$SERVICE_PID" "$job"
	wait "$SERVICE_PID"
	start_service

	kill -USR1 "$(<"$T/child")"
	eventually lease_is "$job" .repairs 2
	kill "$(<"$T/child")"
	eventually lease_count_is 0
}

@test "a job nested in another is held to its own lease" {
	start_ready numapin run --no-probe --cores 2 -- \
		sh -c "numapin run --no-probe --on-cpus $B -- '$RESTLESS' --stray $A; true"
	local inner
	inner=$(pgrep -s "$PID" -x restless)
	kill -USR1 "$inner"
	eventually lease_is "$inner" .repairs 1
	[ "$(masks_by_thread "$inner")" = "$B $B" ]
	has_mask "$PID" "$AB"
	lease_is "$PID" .repairs 0
}

@test "the monitor backs off from a job that keeps undoing the pin, and says so" {
	local job
	start_ready numapin run --no-probe --on-cpus "$A" -- "$RESTLESS" --fight "$B"
	job=$PID
	eventually lease_is "$job" .contested true
	grep -q 'keeps leaving lease .* the next repair is in 10 s' "$T/service.log"
	run -0 numapin status
	[[ $output == *' !6 '* ]]

	start_ready numapin run --no-probe --on-cpus "$B" -- "$RESTLESS" --stray "$A"
	kill -USR1 "$PID"
	eventually lease_is "$PID" .repairs 1
	lease_is "$job" .repairs 6
}

@test "an orphan of the job's pipeline, which the job did not start, is left alone" {
	local job bystander
	mkfifo "$T/go"
	# With job control the pipeline is one process group, and the job leads it.
	background bash -c "set -m; numapin run --no-probe --on-cpus $A -- \
		sh -c 'echo \$\$ | tee -a $T/started >$T/job; exec sleep 600' |
		{ read -r <'$T/go'; (sleep 600 & echo \$! >'$T/bystander'); }"
	eventually test -s "$T/job"
	job=$(<"$T/job")
	eventually is_named "$job" sleep
	echo >"$T/go"
	eventually test -s "$T/bystander"
	bystander=$(<"$T/bystander")
	eventually is_orphan "$bystander"
	[ "$(ps -o pgid= -p "$bystander")" -eq "$job" ]

	run -0 numapin repin "$job" --on-cpus "$B"
	has_mask "$job" "$B"
	has_mask "$bystander" "$AB"
}
