#!/usr/bin/env bats
# Who may do what, tried as users without privilege. carol is in the admin-group.
# shellcheck disable=SC2016  # other shells expand the quoted text

load helpers
load service

CLIENT=$SOURCE/tests/cli/programs/rude-client.py

setup_file() {
	groupadd operators
	useradd --user-group --groups operators carol
	start_units '[access]' 'admin-group = operators' '[limits]' 'max-cores = 2' \
		'max-connections = 4' 'max-waiting = 1' 'max-leases = 3' 'max-reservation-time = 5m' \
		'probe-interval = 1h'
}

teardown_file() {
	stop_units
	userdel carol
	groupdel operators
}


@test "a user's job has the library, and reads from its page that it was shrunk" {
	local page
	start_job_as alice --on-cpus 4,6 --elastic
	grep -q libnumapin-follow.so "/proc/$PID/maps"
	page=$(variable_of "$PID" NUMAPIN_PAGE)
	[ "$(as_user alice od -An -tu4 -j16 -N4 "$page" | xargs)" = 2 ]
	start_job_as bob --on-cpus 4
	[ "$(as_user alice od -An -tu4 -j16 -N4 "$page" | xargs)" = 1 ]
}

@test "a lease is its owner's and the administrators' alone" {
	local lease
	lease=$(call_as alice Reserve '{"request":{"cores":1},"ttl":200000000}' |
		json_value '.parameters.placements[0].lease')
	run -0 call_as bob Release "{\"lease\":\"$lease\"}"
	[[ $output == *NotAllowed*"another user's"* ]]
	run -125 as_user bob numapin run --lease "$lease" -- true
	[[ $output == *"another user's"* ]]
	run -0 call_as bob Release "{\"lease\":\"$lease\",\"uid\":1001}"
	[[ $output == *InvalidParameter*uid* ]]
	[[ $(leases) == "$lease "* ]]
	call_as carol Release "{\"lease\":\"$lease\"}"
	lease_count_is 0
}

@test "another's lease cannot be drawn on, and shows no argument or variable" {
	local lease
	background "${AS_ALICE[@]}" TOKEN=s3cret numapin run --on-cpus 2 -- \
		sh -c 'sleep 600; : s3cret'
	eventually is_named "$PID" sh
	run -0 as_user bob numapin status --json
	[[ $output != *s3cret* ]]
	lease=$(json_value '.leases[0].lease' <<<"$output")
	run -75 as_user bob NUMAPIN_LEASE="$lease" taskset -c 2 numapin run --cores 1 -- true
	run -2 as_user bob ls /run/numapin/leases
	eventually journal_has granted NUMAPIN_PID="$PID"
	run -1 sh -c 'journalctl --unit=numapind --output=export | grep -a s3cret'
}

@test "only administrators probe by hand, import and forget" {
	local method
	for method in Probe ImportRecords ForgetRecords; do
		run -0 call_as alice $method '{}'
		[[ $output == *NotAllowed*"only root and"* ]]
	done
	run -0 as_user carol numapin records forget --all
}

@test "a user's launches start one probe in probe-interval, and a shape is probed embedded" {
	run -0 as_user alice taskset -c 2 numapin run --verbose --workload small -- true
	[[ $output == *"basis: probe"* ]]
	run -0 as_user alice taskset -c 2 numapin run --verbose --workload decode -- true
	[[ $output == *"basis: topology"* ]]

	run -0 call_as bob Probe '{"for_launch":true,"request":{"shape":"8x8x8"}}'
	[[ $output == *NotAllowed* ]]
	run -0 as_user bob taskset -c 2 numapin run --verbose --shape 8x8x8 -- true
	[[ $output == *"basis: probe"* ]]
	run -0 numapin records --json
	json_is '[.measurements[].workload] | unique == ["small"]'
}

@test "a profile is its user's alone" {
	call_as alice SaveProfile '{"profile":{"name":"server","cores":2}}' | grep saved
	run -0 call_as bob ListProfiles '{}'
	json_is '.parameters.profiles == []'
	call_as bob SaveProfile '{"profile":{"name":"server","cores":1}}' | grep saved
	call_as bob ForgetProfiles '{"all":true}' | grep '"forgotten":1'
	run -0 as_user alice numapin plan --json --profile server
	json_is '.basis == "profile" and .placements[0].cores == 2'
}

@test "another user's process is not moved" {
	background "${AS_ALICE[@]}" sleep 600
	eventually runs_sleep "$PID"
	run -0 call_as bob Launch "{\"request\":{\"cores\":1},\"pid\":$PID}"
	[[ $output == *NotAllowed*"another user's"* ]]
	run -1 as_user bob numapin repin "$PID" --cores 1
	[[ $output == *"another user's"* ]]
	has_mask "$PID" 0-15
}

@test "a pid from inside a container is not taken for the host's" {
	background "${AS_ALICE[@]}" sleep 600
	eventually runs_sleep "$PID"
	run -0 unshare --pid --fork --mount-proc "${AS_ALICE[@]}" socat -t 60 - "UNIX-CONNECT:$SOCKET" \
		< <(printf '{"method":"io.numapin.Manager.Repin","parameters":{"pid":%d}}\0' "$PID")
	[[ $output == *NoSuchProcess*namespace* ]]
	has_mask "$PID" 0-15
}

@test "max-cores and max-leases hold for each user apart, and not for administrators" {
	start_job_as alice --cores 2
	local held=$PID
	run -125 as_user alice numapin run --cores 3 -- true
	[[ $output == *"may hold 2 cores at most"* ]]
	run -75 as_user alice numapin run --cores 1 -- true
	[[ $output == *"may hold 2 cores at most"* ]]
	start_job_as alice
	[[ ,$(mask_of "$held"), == *,"$(mask_of "$PID")",* ]]
	start_job_as alice
	run -125 as_user alice numapin run --no-probe -- true
	[[ $output == *"may hold 3 leases at most"* ]]
	as_user bob numapin run --cores 2 -- true
	as_user carol numapin run --cores 6 -- true
}

@test "max-waiting and max-reservation-time hold" {
	start_job_as bob --on-cpus 2
	local holder=$PID
	background "${AS_ALICE[@]}" numapin run --on-cpus 2 --if-full=wait -- true
	eventually waiting_is 1
	run -125 as_user alice numapin run --on-cpus 2 --if-full=wait -- true
	[[ $output == *"1 request waiting at most"* ]]
	kill "$holder"
	wait "$PID"
	run -0 call_as alice Reserve '{"request":{"cores":1},"ttl":301000000}'
	[[ $output == *LimitReached*"held for 5"* ]]
}

@test "a user at max-connections, who floods or never reads, does not stop another" {
	start_workload "${AS_BOB[@]}" python3 -IS "$CLIENT" "$SOCKET" stall deaf deaf flood
	run -1 as_user bob numapin status
	[[ $output == *"may hold 4 connections at most"* ]]
	as_user alice numapin run --cores 1 -- true
	kill "$PID"
	eventually as_user bob numapin status
}

@test "a service that cannot see the caller's pid refuses to guess" {
	background unshare --pid --fork --mount-proc numapind --socket "$T/socket" \
		--state-dir "$T/inside" --no-background-probe
	export NUMAPIN_SOCKET=$T/socket
	eventually service_answers
	run -125 as_user alice numapin run --on-cpus 2 -- true
	[[ $output == *"cannot see the caller's pid namespace"* ]]
	has_mask "$(pgrep -P "$PID")" 0-15
	lease_count_is 0
}
