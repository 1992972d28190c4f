#!/usr/bin/env bats
# Weights, from the request and from the kernel.
# shellcheck disable=SC2016  # the jobs expand their own variables

load helpers
load restless

setup() {
	common_setup
	use_two_cores
	ignore_load
	[[ $BATS_TEST_DESCRIPTION == embedded:* ]] || start_two_core_service
	# The tests may run under nice themselves.
	renice -n 0 -p $BASHPID >/dev/null || skip "needs a nice value of 0"
}

teardown() {
	common_teardown
	[ -z "${GROUP-}" ] || eventually rmdir "$GROUP"
}

# weighs PID 'WEIGHT AMONG-USERS SOURCES'. The weight of the test's own cgroup would count too.
weighs() { lease_is "$1" '"\(.weight) \(.weight_among_users) \(.weight_from | join("+"))"' "$2"; }

start_plain_job() {
	start_job
	! lease_is "$PID" '.weight_from[0]' cgroup || skip "needs a cgroup of the default weight"
}

@test "a niced job takes no share from a server, and renice and chrt take effect" {
	start_plain_job
	local server=$PID
	background nice -n 19 numapin run --no-probe -- sleep 600
	eventually weighs "$PID" '1 1 nice'
	holds "$server" "$AB+"
	run -0 numapin status
	[[ $output == *"B has weight 1, from nice"* ]]

	renice -n 19 -p "$server"
	eventually lease_is "$server" .cores 1
	chrt --idle -p 0 "$PID"
	eventually weighs "$PID" '1 1 SCHED_IDLE'
}

@test "embedded: a script's job counts by the processes that work" {
	start_plain_job
	weighs "$PID" '100 100 '
	start_ready numapin run --no-probe -- sh -c 'nice -n 5 "$0" --busy 1; true' "$RESTLESS"
	eventually weighs "$PID" '33 33 nice'
}

@test "a cgroup's weight takes effect on a running job" {
	[ -w /sys/fs/cgroup/cpu/cpu.shares ] || skip "needs root and cgroup v1; the guest has v2"
	start_job
	GROUP=$(mktemp -d /sys/fs/cgroup/cpu/numapin-test.XXXXXX)
	echo 4096 >"$GROUP/cpu.shares"
	echo "$PID" >"$GROUP/cgroup.procs"
	eventually weighs "$PID" '400 400 cgroup'
}

@test "only an administrator's weight counts against other users, across a restart too" {
	allow_nobody
	start_plain_job
	local server=$PID
	background "${AS_NOBODY[@]}" "$T/numapin" run --no-probe --weight 5000 -- sleep 600
	local job=$PID
	eventually weighs "$job" '5000 100 option'
	numapin repin "$job" --cores 2 --elastic
	weighs "$job" '5000 100 option'
	lease_is "$server" .cores 1

	numapin repin "$job" --weight 4000
	kill "$SERVICE_PID"
	wait "$SERVICE_PID"
	start_service
	weighs "$job" '4000 4000 option'
	holds "$job" "$AB+"
	"${AS_NOBODY[@]}" "$T/numapin" repin "$job" --weight 9000
	weighs "$job" '9000 100 option'
}

@test "repin --weight changes nothing else, and makes an adopted job elastic" {
	start_ready numapin run --no-probe --cores 2 -- "$RESTLESS" --busy 1
	run -0 numapin repin "$PID" --weight 7
	[[ $output == *"its weight changes nothing"* ]]
	lease_is "$PID" '"\(.kind) \(.cpus) \(.weight)"' "firm $AB 7"
	kill "$PID"
	eventually lease_count_is 0
	background sleep 600
	numapin repin "$PID" --weight 7
	lease_is "$PID" '"\(.kind) \(.weight)"' 'elastic 7'
}

@test "embedded: plan divides by weight, and refuses a bad one" {
	run -0 --separate-stderr numapin plan --topology "$XEON" --json --on-nodes 0 --weight 100 \
		--with '--on-nodes 0 --weight 400' --with '--on-nodes 0 --weight 200'
	json_is '[.others[].cores, .placements[0].cores] == [32, 16, 8]'
	for bad in 0 10001 '5 --background'; do
		# shellcheck disable=SC2086  # it may be several words
		run -2 numapin plan --weight $bad
		[[ $output == *--weight* ]]
	done
}
