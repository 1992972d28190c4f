#!/usr/bin/env bats
# A binding that an elastic job makes for itself stands, unless a firm lease forbids it.
# shellcheck disable=SC2016  # the jobs expand their own variables

load helpers
load restless

setup() {
	common_setup
	use_two_cores
	ignore_load
	start_two_core_service
}

ON_ONE=(numapin run --no-probe --cores 1 --elastic --)

@test "it stands outside the mask and shows in the lease, until a firm job comes" {
	start_ready "${ON_ONE[@]}" sh -c 'taskset -c "$0" "$@"; true' "$B" "$RESTLESS" --idle 1
	local job=$PID child
	child=$(pgrep -s "$job" -x restless)
	eventually lease_is "$job" '"\(.cpus) \(.borrowed_cpus) \(.bound_cpus) \(.repairs)"' "$A $B $B 0"
	[ "$(masks_by_thread "$child")" = "$B $B" ]
	run -0 numapin status
	[[ $output == *"A has bound itself to CPU $B"* ]]

	start_job --on-cpus "$B"
	eventually session_has_mask "$job" "$A"
	lease_is "$job" .bound_cpus null
}

@test "a blind pin of another thread is corrected, and so is a mask of all CPUs" {
	start_ready "${ON_ONE[@]}" "$RESTLESS" --stray "$B"
	kill -USR1 "$PID"
	eventually lease_is "$PID" .repairs 1
	taskset -apc "$(</sys/devices/system/cpu/online)" "$PID"
	eventually session_has_mask "$PID" "$A"
}

@test "it stands while the mask narrows and widens" {
	start_ready numapin run --no-probe -- sh -c 'taskset -c "$0" "$@"; true' "$B" "$RESTLESS"
	local job=$PID child
	child=$(pgrep -s "$job" -x restless)
	start_job --on-cpus "$A"
	has_mask "$job" "$B"
	kill "$PID"
	eventually has_mask "$job" "$AB"
	has_mask "$child" "$B"
}

@test "numactl takes the host's numbers, and ours names the firm lease that forbids them" {
	local show=(-C "$B" grep Cpus_allowed_list /proc/self/status)
	run -0 --separate-stderr "${ON_ONE[@]}" sh -c '"$@"; true' - numapin numactl "${show[@]}"
	[ "${output##*$'\t'}" = "$B" ]
	eventually lease_count_is 0
	if command -v numactl >/dev/null; then
		run -0 --separate-stderr "${ON_ONE[@]}" numactl "${show[@]}"
		[ "${output##*$'\t'}" = "$B" ]
	fi
	start_job --on-cpus "$B" --name holder
	run -1 "${ON_ONE[@]}" numapin numactl "${show[@]}"
	[[ $output == *"the firm lease "*" (holder) has CPUs $B"* ]]
}
