#!/usr/bin/env bats
# Which processes a lease lasts for. A test without "embedded:" uses the service.
# shellcheck disable=SC2016  # jq and the jobs expand their own variables

load helpers

setup() {
	common_setup
	use_two_cores
	[[ $BATS_TEST_DESCRIPTION == embedded:* ]] || start_service
}

# leave_child POPEN_ARGUMENTS COMMAND...: runs a Python job that leaves a child, and sets CHILD.
leave_child() {
	"${@:2}" python3 -IS -c "from subprocess import *
print(Popen(['$(command -v sleep)', '600'], stdout=DEVNULL, stderr=DEVNULL, $1).pid)" >"$T/child" 3>&-
	CHILD=$(<"$T/child")
	echo "$CHILD" >>"$T/started"
}

lease_lasts_for_child() {
	run -0 numapin status --json
	json_is --argjson child "$CHILD" '[.leases[].pids] == [[$child]]'
	run -75 numapin run --no-probe --on-cpus "$(mask_of "$CHILD")" -- true
	kill "$CHILD"
	eventually lease_count_is 0
}

orphans_keep_the_lease() {
	local job=(numapin run --no-probe --cores 1 --)
	leave_child '' setsid -w "${job[@]}"
	lease_lasts_for_child
	leave_child 'env={}' setsid -w "${job[@]}"
	lease_lasts_for_child
	leave_child 'env={}' "${job[@]}"
	lease_lasts_for_child
	leave_child 'start_new_session=True' "${job[@]}"
	lease_lasts_for_child
	# On all the CPUs that there are, its mask tells nothing.
	leave_child 'env={}, start_new_session=True' numapin run --no-probe --cores 2 --
	lease_lasts_for_child
}

@test "a child without the descriptor keeps the lease of a job that exits at once" {
	orphans_keep_the_lease
}

@test "embedded: a child without the descriptor keeps the lease of a job that exits at once" {
	orphans_keep_the_lease
}

@test "another user's orphan keeps that user's lease" {
	allow_nobody
	leave_child '' "${AS_NOBODY[@]}" env PATH=/usr/bin "$T/numapin" run --no-probe --cores 1 --
	lease_lasts_for_child
}

@test "a neighbour that is pinned to the same core does not keep the lease" {
	start_job --on-cpus "$A"
	local first=$PID
	background taskset -c "$A" sleep 600
	eventually is_named "$PID" sleep
	background sh -c "taskset -c $A sleep 600 & echo \$! >'$T/orphan'"
	eventually test -s "$T/orphan"
	eventually is_named "$(<"$T/orphan")" sleep
	# This one has nothing but its mask to show.
	leave_child 'env={}' taskset -c "$A"
	run -0 numapin status --json
	json_is "[.leases[].pids] == [[$first]]"
	kill "$first"
	eventually lease_count_is 0
}

@test "the orphan of a job that has no mark is known by its mask" {
	mkfifo "$T/go"
	background bash -c 'read -r <"$0"; setsid sh -c "$1"; sleep 600' "$T/go" \
		"env -i $(command -v sleep) 600 & echo \$! | tee -a '$T/started' >'$T/orphan'"
	numapin repin "$PID" --on-cpus "$A"
	echo >"$T/go"
	eventually test -s "$T/orphan"
	eventually is_named "$(<"$T/orphan")" sleep
	run -0 numapin status --json
	json_is ".leases[0].pids | index($(<"$T/orphan"))"
}

@test "a process of another user draws on the lease that it runs in" {
	allow_nobody
	local inner=("${AS_NOBODY[@]}" "$T/numapin" run --no-probe --cores 1 -- "$T/numapin" status --json)
	for way in env 'env -u NUMAPIN_LEASE' 'timeout 60'; do
		# The loader warns if the build, and so the library, is in a private folder.
		# shellcheck disable=SC2086  # a command with its arguments
		run -0 --separate-stderr numapin run --no-probe --cores 1 -- $way "${inner[@]}"
		json_is '.leases | map(.uid) == [0, 65534] and .[1].parent == .[0].lease'
		eventually lease_count_is 0
	done
}

@test "naming another user's lease from outside gives no share in it" {
	allow_nobody
	start_job --on-cpus "$A"
	lease=$(numapin status --json | json_value '.leases[0].lease')
	NUMAPIN_LEASE=$lease run -75 taskset -c "$A" "${AS_NOBODY[@]}" "$T/numapin" run --no-probe --cores 1 -- true
}

@test "nor does a file that is named like its descriptor" {
	allow_nobody
	start_job --on-cpus "$A"
	local file
	file=$T/$(numapin status --json | json_value '.leases[0].lease').hold
	: >"$file"
	run -75 setsid -w taskset -c "$A" "${AS_NOBODY[@]}" "$T/numapin" run --no-probe --cores 1 -- true 5<"$file"
}

@test "another user's reservation stays inside the lease that it was made in" {
	allow_nobody
	numapin run --no-probe --cores 2 -- "${AS_NOBODY[@]}" "$T/numapin" reserve --cores 2
	run -0 numapin status --json
	json_is '.leases | map(.uid) == [0, 65534] and .[1].parent == .[0].lease'
	numapin release "$(jq -r '.leases[1].lease' <<<"$output")"
	eventually lease_count_is 0
}

@test "the monitor gets round hundreds of leases whose first process has gone" {
	for _ in $(seq 300); do
		background numapin run --no-probe --on-cpus "$A" --if-full=share -- sh -c 'sleep 600 &'
		wait "$PID"
	done
	CHILD=$(pgrep -g "$PID")
	taskset -pc "$B" "$CHILD"
	eventually has_mask "$CHILD" "$A"
}
