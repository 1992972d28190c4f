#!/usr/bin/env bats
# The service is killed at the worst system call, which a random moment seldom is.

load ../cli/helpers

# die_at CALL N: the service gets SIGKILL as it enters that system call for the Nth time from now.
die_at() {
	background strace -p "$SERVICE_PID" -o /dev/null -e "inject=$1:signal=KILL:when=$2" 2>"$T/strace"
	eventually grep -qE 'attached|not permitted' "$T/strace"
	grep -q attached "$T/strace" || skip "may not trace the service"
}

replace_service() {
	eventually is_gone "$SERVICE_PID"
	start_service "$@"
}

launch_loses_its_reply() {
	die_at sendmsg 1
	background numapin run --no-probe "$@" -- sleep 600
	local job=$PID
	replace_service
	eventually is_named "$job" sleep
	run -0 numapin status --json
	json_is "[.leases[] | [.pid, .cpus]] == [[$job, \"$(mask_of "$job")\"]]"
}

@test "a launch whose lease was stored but not answered gets the same core, once" {
	start_service
	launch_loses_its_reply --on-cpus "${CPUS[0]}"
}

@test "a reservation that was taken up but not answered is still the job's" {
	start_service
	launch_loses_its_reply --lease "$(numapin reserve --cores 1 --json | jq -r '.placements[0].lease')"
}

@test "instances that were half stored are gone, and the same key then gets them all" {
	start_service --topology "$XEON"
	numapin reserve --cores 1 --ttl 1h
	die_at renameat 3
	run -1 numapin reserve --cores 2 --instances 4 --key mine
	replace_service --topology "$XEON"
	lease_count_is 1
	run -0 numapin reserve --cores 2 --instances 4 --key mine --json
	json_is '.placements | length == 4'
	kill -KILL "$SERVICE_PID"
	replace_service --topology "$XEON"
	lease_count_is 5
}
