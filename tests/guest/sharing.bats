#!/usr/bin/env bats
# Loans between users and units, a user's own service, and what takes several nodes.
# shellcheck disable=SC2034  # doctor.bash uses AS_DOCTOR

load helpers
load service
load ../cli/restless
load ../cli/doctor

teardown() {
	common_teardown
	[ -z "${UNDO-}" ] || eval "$UNDO"
	stop_units
}

# start_unit NAME USER OPTION...: two busy threads in a cgroup of their own. Sets PID.
start_unit() {
	systemd-run --quiet --collect --unit="$1" --uid="$2" -p CPUWeight=100 \
		numapin run --no-probe --on-cpus 4,6 "${@:3}" -- "$WORKLOAD" --threads 2 --spin
	PID=$(unit_property "$1" MainPID)
	eventually is_named "$PID" workload
}

@test "bob's background unit has alice's idle firm cores only if she lends, until she wakes" {
	local server batch
	UNDO='systemctl kill --signal=KILL server batch; systemctl stop server batch'
	start_units
	start_unit server alice --lend
	server=$PID
	kill -STOP "$server"
	start_unit batch bob --background
	batch=$PID
	eventually all_threads_have_mask "$batch" 4,6
	[[ $(chrt -p "$batch") == *SCHED_IDLE* ]]

	kill -CONT "$server"
	# Neither follows, and their units weigh the same: on one core it would do more harm.
	eventually lease_is "$batch" '"\(.uid) \(.borrowed_cores) \(.fallback_cpus)"' '1002 0 4,6'
	all_threads_have_mask "$server" 4,6
	systemctl stop server
	eventually all_threads_have_mask "$batch" 4,6

	start_job_as alice --on-cpus 6
	all_threads_have_mask "$batch" 4
	eventually lease_is "$PID" .use 0
	all_threads_have_mask "$batch" 4
}

# start_weighted NAME USER CPUWEIGHT OPTION...: sets PID.
start_weighted() {
	systemd-run --quiet --collect --unit="$1" --uid="$2" -p CPUWeight="$3" \
		numapin run --no-probe --cores 8 --elastic "${@:4}" -- sleep 600
	PID=$(unit_property "$1" MainPID)
	eventually runs_sleep "$PID"
}

shares_are() { [ "$(numapin status --json | jq -r '[.leases[].cores] | join(" ")')" = "$1" ]; }

@test "two users' units divide cores by CPUWeight=, and a user's own weight gains nothing" {
	UNDO='systemctl stop chat embed'
	start_units '[planner]' 'avoid-busy-cpus = no'
	start_weighted chat alice 300
	local chat=$PID
	start_weighted embed bob 100 --weight 10000
	eventually shares_are '6 2'
	systemctl set-property --runtime chat CPUWeight=100
	eventually shares_are '4 4'
	lease_is "$chat" .weight 100
	renice -n 5 -p "$chat"
	eventually shares_are '2 6'
}

@test "status and doctor give the re-pin that mends a crowded node" {
	local first blocker
	start_units '[planner]' 'reserved-cpus = 8-15' 'avoid-busy-cpus = no'
	start_job_as bob --on-nodes 1 --cores 2
	blocker=$PID
	start_job_as alice
	first=$PID
	admit numapin run --no-probe -- "$PATIENT" --busy 1
	kill "$blocker"
	eventually lease_is "$PID" .better_node 1
	run -0 numapin status
	[[ $output == *"B would get more cores with: numapin repin $PID --on-nodes 1"* ]]
	eventually finds crowded-node "$PID"
	apply_fix
	eventually has_mask "$PID" 4,6
	eventually has_mask "$first" 0,2
}

worker_nodes_are() {
	[ "$(pgrep -P "$1" | while read -r pid; do nodes_of_cpus "$(thread_masks "$pid")"; done | sort -u | xargs)" = "$2" ]
}

@test "each worker is on a node of its own" {
	start_units
	# shellcheck disable=SC2016  # the job expands it
	start_workload "${AS_ALICE[@]}" numapin run --no-probe --cores 4 --workers 2 --on-nodes 1-2 -- \
		sh -c '"$@" & "$@" & wait' - "$WORKLOAD" --threads 2
	eventually worker_nodes_are "$PID" '1 2'
}

@test "a user without root has a service of their own, which numapin finds" {
	UNDO='as_user alice XDG_RUNTIME_DIR=/run/user/1001 systemctl --user disable numapind.socket
		systemctl stop user@1001.service'
	as_user alice numapin profiles import "$SOURCE/tests/data/0.1.0/profiles.json"
	systemctl start user@1001.service
	as_user alice XDG_RUNTIME_DIR=/run/user/1001 systemctl --user enable --now numapind.socket
	start_job_as alice --on-cpus 4
	run -0 as_user alice numapin status --json
	json_is ".embedded == false and .leases[0].pid == $PID"
	[ "$(ps -o user= -C numapind)" = alice ]
	run -0 --separate-stderr as_user alice numapin profiles --json
	json_is '.profiles | length > 0'
	run -0 as_user bob XDG_RUNTIME_DIR=/run/user/1001 numapin status --json
	json_is '.embedded and .leases == []'
}
