#!/usr/bin/env bats
# Broken surroundings: a clear message, nothing lost, and launches wherever they are safe.
# Disks are mounted in a namespace of the test's own, and only its own processes' clocks jump.
# shellcheck disable=SC2016,SC2154  # the job's shell expands; bats sets $stderr

load ../cli/helpers

# Sets INSIDE, the prefix that runs a command where $T/disk is a small file system.
private_disk() {
	unshare -rm true 2>/dev/null || skip "needs a mount namespace"
	mkdir "$T/disk"
	background unshare -rm sleep 600
	eventually is_named "$PID" sleep
	INSIDE=(nsenter -t "$PID" -U -m --preserve-credentials)
	inside mount -t tmpfs -o size=1m none "$T/disk"
	export NUMAPIN_STATE_DIR=$T/disk/state
}

inside() { "${INSIDE[@]}" "$@"; }
fill_disk() { ! inside cp /dev/zero "$T/disk/filler" 2>/dev/null; }

# serve_with PREFIX...: as start_service, on the state of $NUMAPIN_STATE_DIR.
serve_with() {
	export NUMAPIN_SOCKET=$T/socket
	background "$@" numapind --socket "$NUMAPIN_SOCKET" --state-dir "$NUMAPIN_STATE_DIR" \
		--no-background-probe 2>>"$T/service.log"
	SERVICE_PID=$PID
	eventually service_answers
}

crash_service() {
	kill -KILL "$SERVICE_PID"
	wait "$SERVICE_PID" || true
}

has_no_client() { [ "$(grep -cF " $NUMAPIN_SOCKET" /proc/net/unix)" = 1 ]; }

# Sets the service's limit so that it can open just this many more.
leave_descriptors() {
	local limit free=0
	eventually has_no_client
	for ((limit = 0; free < $1; limit++)); do
		[ -L "/proc/$SERVICE_PID/fd/$limit" ] || free=$((free + 1))
	done
	prlimit --pid "$SERVICE_PID" --nofile="$limit":
}

# import ROWS [PREFIX...]: one record, which is known by its rows.
import() {
	echo "[{\"shape\": \"$1x8x8\", \"cpus\": \"0\", \"gflops\": 1}]" >"$T/import.json"
	"${@:2}" numapin records import "$T/import.json"
}

# records_are 'ROWS...' [PREFIX...]
records_are() {
	local shapes='[.measurements[].shape | rtrimstr("x8x8")] | sort | join(" ")'
	[ "$("${@:2}" numapin records --json | jq -r "$shapes")" = "$1" ]
}

# launches [PREFIX...]: a job runs, on the one CPU that it is told of. Leaves $stderr.
launches() {
	run -0 --separate-stderr "$@" numapin run --cores 1 -- \
		sh -c 'grep -x "Cpus_allowed_list:.$NUMAPIN_CPUS" /proc/self/status'
	[[ $output == Cpus_allowed_list:* ]]
}

@test "embedded, a full disk: launches go on with a warning, and no record is lost" {
	private_disk
	import 1 inside
	fill_disk
	run -1 import 2 inside
	[[ $output == *"disk is full"* || $output == *"No space left"* ]]
	launches inside
	[[ $stderr == *"$T/disk"*"No space left"*"may collide"* ]]
	run -1 inside numapin reserve --cores 1
	[[ $output == *"No space left"* ]]
	records_are 1 inside
	inside rm "$T/disk/filler"
	import 3 inside
	records_are "1 3" inside
}

@test "the service, a full disk: jobs stay apart, and their leases are stored once there is room" {
	private_disk
	serve_with "${INSIDE[@]}"
	import 1
	fill_disk
	run -1 import 2
	start_job --on-cpus "${CPUS[0]}" 2>"$T/notes"
	grep -q 'No space left' "$T/notes" "$T/service.log"
	run -75 numapin run --on-cpus "${CPUS[0]}" -- true
	inside rm "$T/disk/filler"
	eventually inside sh -c 'ls "$0"/leases/*/*.json' "$NUMAPIN_STATE_DIR"
	crash_service
	serve_with "${INSIDE[@]}"
	lease_count_is 1
	records_are 1
}

@test "an export to a full disk leaves the older file whole" {
	private_disk
	import 1 inside
	inside numapin records export "$T/disk/export"
	inside cp "$T/disk/export" "$T/before"
	fill_disk
	run -1 inside numapin records export "$T/disk/export"
	[[ $output == *"No space left"* ]]
	inside cmp "$T/disk/export" "$T/before"
}

@test "a state folder that has turned read-only is still read, and launches go on" {
	private_disk
	import 1 inside
	inside mount -o remount,bind,ro "$T/disk"
	launches inside
	[[ $stderr == *"Read-only file system"* ]]
	run -1 import 2 inside
	[[ $output == *[Rr]ead-only* ]]
	records_are 1 inside
}

@test "a state folder that cannot be made: launches go on, and a service says why it does not" {
	private_disk
	inside mount -o remount,bind,ro "$T/disk"
	launches inside
	[[ $stderr == *"$T/disk/state"*"Read-only file system"* ]]
	run -1 inside numapind --socket "$T/socket" --state-dir "$NUMAPIN_STATE_DIR"
	[[ $output == *"$T/disk/state"*"Read-only file system"* ]]
}

@test "a state folder that is deleted under the service is made again, with its leases" {
	serve_with env
	start_job --on-cpus "${CPUS[0]}"
	rm -r "$NUMAPIN_STATE_DIR"
	run -75 numapin run --on-cpus "${CPUS[0]}" -- true
	start_job --on-cpus "${CPUS[0]}" --if-full=share
	import 1
	crash_service
	serve_with env
	lease_count_is 2
	records_are 1
}

@test "without a home, jobs stay apart, and what cannot be kept is not said to be" {
	private_disk
	inside mount -t tmpfs none /dev/shm
	inside mount -t tmpfs none /run
	local homeless=("${INSIDE[@]}" env -u HOME -u XDG_STATE_HOME -u NUMAPIN_STATE_DIR)
	launches "${homeless[@]}"
	run -1 import 1 "${homeless[@]}"
	[[ $output == *HOME* ]]
	background "${homeless[@]}" numapin run --on-cpus "${CPUS[0]}" -- sleep 600
	eventually is_named "$PID" sleep
	run -75 "${homeless[@]}" numapin run --on-cpus "${CPUS[0]}" -- true
}

@test "a client short of descriptors runs its job or names the cause, and doubles no core" {
	local limit launched=0 close='for fd in {3..30}; do exec {fd}>&-; done; ulimit -n $0; exec "$@"'
	import 1
	start_job --on-cpus "${CPUS[0]}"
	for limit in {4..20}; do
		run bash -c "$close" "$limit" numapin run --on-cpus "${CPUS[0]}" -- true
		echo "$limit descriptors: $status: $output"
		[[ $status == 75 || ($status == 125 && $output == *@(open files|descriptor)*) ]]
		run bash -c "$close" "$limit" numapin run --cores 1 --if-full=share -- true
		[[ $status == 0 || ($status == 125 && $output == *@(open files|descriptor)*) ]]
		((status != 0)) || launched=$((launched + 1))
	done
	((launched > 0))
	lease_count_is 1
	records_are 1
}

@test "a service short of descriptors names the cause, and keeps its leases and records" {
	serve_with env
	import 1
	start_job --on-cpus "${CPUS[0]}"
	local spare command job=$PID launched=0
	for spare in {1..6}; do
		for command in "run --on-cpus ${CPUS[0]} -- true" "run --cores 1 --if-full=share -- echo ran" \
			"repin $job --on-cpus ${CPUS[0]}" "records import $T/import.json"; do
			leave_descriptors "$spare"
			# shellcheck disable=SC2086  # the command's words
			run numapin $command
			echo "$spare spare: $command: $status: $output"
			case $command in
			"run --on-cpus"*) [[ $status == 75 || ($status == 125 && $output == *"open files"*) ]] ;;
			*) [[ ($status == 0 && -n $output) || $output == *"open files"* ]] ;;
			esac
			[[ $command != run* || $status != 0 ]] || launched=$((launched + 1))
		done
	done
	((launched > 0))
	crash_service
	serve_with env
	lease_count_is 1
	records_are 1
}

@test "a locked database holds up no launch, and a change waits for it" {
	import 1
	background sqlite3 "$NUMAPIN_STATE_DIR/numapin.db" 'BEGIN EXCLUSIVE' \
		".shell touch $T/locked; sleep 600"
	local locker=$PID
	eventually test -e "$T/locked"
	launches
	records_are 1
	serve_with env
	run -1 import 2
	[[ $output == *"keeps it locked"* ]]
	import 3 &
	launches
	kill "$locker"
	wait $!
	records_are "1 3"
}

@test "a wall clock that jumps ends no lease, prolongs none, and loses no record" {
	local days
	ln -s 0 "$T/clock"
	serve_with env LD_PRELOAD="$BUILD/tests/faults/wall-clock.so" WALL_CLOCK_LINK="$T/clock"
	echo "[{\"workload\": \"encoder\", \"shape\": \"128x3072x768\", \"cpus\": \"0\",
		\"gflops\": 1, \"measured_at\": ${EPOCHSECONDS}000000}]" | numapin records import -
	numapin reserve --cores 1 --ttl 1h
	for days in -3650 3650; do
		numapin reserve --cores 1 --if-full=share --ttl 200ms
		ln -sfn -- $((days * 86400)) "$T/clock"
		eventually lease_count_is 1
		run -0 numapin status --json
		json_is '.leases[0] | .age < 600e6 and .expires_in > 3000e6'
		run -0 numapin plan --json
		json_is ".basis == \"probe\" and (.records_age / 86400e6 | round) == ([$days, 0] | max)"
		numapin run --cores 1 --if-full=share -- true
	done
}

@test "a probe program that is missing, crashes or babbles costs no launch and no record" {
	printf '#!/bin/sh\nkill -ILL $$\n' >"$T/crashes"
	printf '#!/bin/sh\nexec yes\n' >"$T/babbles"
	chmod +x "$T/crashes" "$T/babbles"
	import 1
	for probe in missing crashes babbles; do
		export NUMAPIN_PROBE=$T/$probe
		run -0 numapin run -- sh -c 'echo "on $NUMAPIN_CPUS"'
		[[ ${lines[-1]} == "on "[0-9]* ]]
		run -1 numapin probe --shape 1x8x8 --dtype fp32
		[[ $output == *@(No such file|Illegal instruction|no result)* ]]
		run -0 numapin records --json
		json_is 'any(.measurements[]; .shape == "1x8x8" and .gflops == 1)'
	done
}
