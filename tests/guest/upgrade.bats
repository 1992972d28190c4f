#!/usr/bin/env bats
# Runs only when it is named: "make check-upgrade" builds the first released package for it.
# shellcheck disable=SC2016  # jq expands its own variables

load helpers
load service
load package

stored() {
	numapin records export "$T/$1-records.json"
	as_user alice numapin profiles export "$T/$1-profiles.json"
	leases | sort >"$T/$1-leases"
	[ "$(wc -l <"$T/$1-leases")" = 2 ]
}

@test "the released package upgrades with its records, profile, settings and running jobs" {
	local firm elastic socket kind
	install_package "$BUILD/released"
	[[ $(numapin --version) == *' 0.1.0'* ]]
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
	[[ $output == 'numapin '* && $output != *' 0.1.0'* ]]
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
