#!/usr/bin/env bats
# Users' limits, and who is exempt from them. What needs systemd is in tests/guest.

load helpers
load restless

setup() {
	common_setup
	use_two_cores
	allow_nobody
	printf '[access]\nadmin-group = 4242\n[limits]\nmax-cores = 1\n[planner]\n' >>"$NUMAPIN_CONFIG"
}

AS_ADMIN=(setpriv --reuid=65534 --regid=65534 --groups=4242)

@test "an administrator's job grows back past max-cores, also after a restart" {
	start_two_core_service
	background "${AS_ADMIN[@]}" "$T/numapin" run --no-probe --cores 2 --elastic -- sleep 600
	local job=$PID
	eventually is_named "$job" sleep
	has_mask "$job" "$AB"
	start_job --cores 1
	has_mask "$job" "$A"
	kill "$SERVICE_PID"
	wait "$SERVICE_PID"
	kill "$PID"
	start_service
	eventually has_mask "$job" "$AB"
}

@test "at max-cores a request is told to try again, or waits; past it, it is refused" {
	local run=("${AS_NOBODY[@]}" "$T/numapin" run --no-probe)
	start_service
	background "${run[@]}" --cores 1 -- sleep 600
	local job=$PID
	eventually is_named "$job" sleep
	run -75 "${run[@]}" --cores 1 -- true
	[[ $output == *"may hold 1 core at most"* ]]
	run -75 "${AS_NOBODY[@]}" "$T/numapin" reserve --cores 1
	run -75 "${run[@]}" --cores 1 --wait-timeout 10ms -- true
	[[ $output == *"gave up after"*"may hold 1 core at most"* ]]
	run -125 "${run[@]}" --cores 2 --if-full=wait -- true
	run -0 call_service "${AS_NOBODY[@]}" Reserve '{"request": {"cores": 1}}'
	json_is '(.error | endswith(".LimitReached")) and .parameters.temporary'

	background "${run[@]}" --cores 1 --if-full=wait -- sleep 600
	eventually waiting_is 1
	kill "$job"
	eventually is_named "$PID" sleep
}

is_looking_up() { grep -qsE 'wait_for_partner|fifo_open' "/proc/$SERVICE_PID"/task/*/wchan; }

@test "the service answers while a reload waits for the list of users" {
	unshare --mount true || skip "needs a mount namespace"
	mkfifo "$T/passwd"
	export NUMAPIN_SOCKET=$T/socket
	# shellcheck disable=SC2016  # the shell in the namespace expands them
	background unshare --mount sh -c 'mount --bind "$0" /etc/passwd && exec "$@"' "$T/passwd" \
		numapind --socket "$NUMAPIN_SOCKET" --state-dir "$T/service" --no-background-probe 2>"$T/log"
	SERVICE_PID=$PID
	eventually service_answers
	printf '[pool late]\ncores = 1\nusers = somebody\n' >>"$NUMAPIN_CONFIG"
	kill -HUP "$SERVICE_PID"
	eventually is_looking_up
	lease_count_is 0
	: >"$T/passwd"
	eventually lease_count_is 1
	grep -q 'names somebody, who does not exist' "$T/log"
}

@test "an administrator ends others' leases, and only root moves their processes" {
	start_service
	start_job --cores 1
	local before lease
	before=$(mask_of "$PID")
	lease=$(numapin status --json | jq -r '.leases[0].lease')
	run -0 call_service "${AS_ADMIN[@]}" Repin "{\"pid\": $PID, \"request\": {\"cores\": 2}}"
	json_is '.error | endswith(".NotAllowed")'
	run -0 call_service "${AS_ADMIN[@]}" Unpin "{\"pid\": $PID}"
	json_is '.error | endswith(".NotAllowed")'
	has_mask "$PID" "$before"
	run -1 "${AS_NOBODY[@]}" "$T/numapin" release "$lease"
	"${AS_ADMIN[@]}" "$T/numapin" release "$lease"
	lease_count_is 0

	background "${AS_NOBODY[@]}" sleep 600
	eventually is_named "$PID" sleep
	numapin repin "$PID" --on-cpus "$B"
	has_mask "$PID" "$B"
}
