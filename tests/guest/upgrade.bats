#!/usr/bin/env bats
# Runs only when it is named: "make check-upgrade" builds the released packages for it.
# shellcheck disable=SC2016  # jq expands its own variables

load helpers
load service
load package

teardown() {
	common_teardown
	dpkg --purge numapin
	mkdir -p "${CONF%/*}"
	write_conf
}

stored() {
	numapin records export "$T/$1-records.json"
	as_user alice numapin profiles export "$T/$1-profiles.json"
	leases | sort >"$T/$1-leases"
	[ "$(wc -l <"$T/$1-leases")" = 2 ]
}

# upgrades_whole COMMIT VERSION
upgrades_whole() {
	local firm elastic socket kind
	install_package "$BUILD/released/$1"
	[[ $(numapin --version) == *" $2"* ]]
	taskset -c 0-3 numapin probe --workload small --dtype fp32
	as_user alice numapin tune --no-probe --profile kept --on-nodes 3 --cores 1 \
		--metric 'took ([0-9]+)' -- echo took 5
	start_job_as alice --on-cpus 12
	firm=$PID
	start_job_as bob --on-nodes 1
	elastic=$PID
	stored old
	json_value '.measurements[0]' <"$T/old-records.json"
	json_value '.profiles[0]' <"$T/old-profiles.json"
	socket=$(unit_property numapind.socket InvocationID)

	install_package
	run -0 numapin --version
	[[ $output == 'numapin '* && $output != *" $2"* ]]
	[ "/proc/$(service_pid)/exe" -ef /usr/sbin/numapind ]
	[ "$(unit_property numapind.socket InvocationID)" = "$socket" ]
	grep -q '^background = no' "$CONF"
	stored new
	diff "$T"/{old,new}-leases
	has_mask "$firm" 12
	has_mask "$elastic" 4,6

	# A write migrates the database, and a restart reads it again.
	taskset -c 0 numapin probe --shape 8x8x8 --dtype fp32
	systemctl restart numapind
	stored migrated
	for kind in {new,migrated}-{records,profiles}; do
		output=$(<"$T/$kind.json")
		json_is --slurpfile old "$T/old-${kind#*-}.json" \
			'contains($old[0] | {measurements, profiles} | map_values(values))'
	done
	run -0 as_user alice numapin run --no-probe --profile kept -- printenv NUMAPIN_THREADS
	[ "${lines[-1]}" = 1 ]

	start_job_as alice --on-cpus 4
	has_mask "$elastic" 6
	kill "$PID" "$firm" "$elastic"
	eventually lease_count_is 0
}

@test "0.1 upgrades with its records, profile, settings and running jobs" { upgrades_whole adba443 0.1.0; }
@test "0.2 upgrades with its records, profile, settings and running jobs" { upgrades_whole c3a48b4 0.2.0; }

follows_ggml() {
	output=$(numapin status --json)
	json_is --argjson pid "$1" '.leases[] | select(.pid == $pid) | .follows == ["ggml"]'
}

@test "llama.cpp, started by 0.2, goes on following its lease after the upgrade" {
	# shellcheck disable=SC2034  # the helpers read the last two
	local job held PATIENCE=200 WATCH_SECONDS=2
	install_package "$BUILD/released/c3a48b4"
	background "${AS_BOB[@]}" numapin run --no-probe --on-nodes 1 -- \
		"$BUILD/llama/bin/llama-bench" -m "$BUILD/llama/model.gguf" -t 2 -p 0 -n 256 -r 9999
	job=$PID
	eventually follows_ggml "$job"
	eventually working_threads_are "$job" 2
	held=$(leases)

	install_package
	[ "$(leases)" = "$held" ]
	eventually follows_ggml "$job"
	start_job_as alice --on-cpus 4
	eventually all_threads_have_mask "$job" 6
	eventually working_threads_are "$job" 1
	kill "$PID"
	eventually working_threads_are "$job" 2
}
