#!/usr/bin/env bats
# CPUs that the kernel keeps out of every mask and does not balance.
# Kernel options: isolcpus=12-15
# shellcheck disable=SC2154  # bats sets stderr

load helpers
load service

setup_file() { start_units; }
teardown_file() { stop_units; }

SHOW=(sed -n 's/^Cpus_allowed_list:\t//p' /proc/self/status)

@test "a job that names isolated CPUs gets them with a warning, and no other does" {
	[ "$("${SHOW[@]}")" = 0-11 ]
	run -0 --separate-stderr "${AS_ALICE[@]}" numapin run --on-cpus 12-15 -- "${SHOW[@]}"
	[[ $output == 12,14 && $stderr == *"will not spread threads"* ]]
	NUMAPIN_STATE_DIR=$T/state run -0 --separate-stderr numapin run --on-cpus 12,14 --instances 2 -- "${SHOW[@]}"
	[ "$(sort <<<"$output" | xargs)" = '12 14' ]
	run -0 --separate-stderr numapin run --cores all -- "${SHOW[@]}"
	[[ $output == 0,2,4,6,8,10 && -z $stderr ]]
}

@test "a reservation of them can be taken up" {
	lease=$(numapin reserve --on-cpus 14 --json | jq -r '.placements[0].lease')
	run -0 numapin run --lease "$lease" -- "${SHOW[@]}"
	[ "$output" = 14 ]
}

@test "a cpuset that lacks them still refuses" {
	run -125 systemd-run --quiet --scope --collect -p AllowedCPUs=0-13 numapin run --on-cpus 14 -- true
	[[ $output == *"may use only CPUs 0-13"* ]]
}
