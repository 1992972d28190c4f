#!/usr/bin/env bats
# reserve, release, watch and the capacity answer.
# shellcheck disable=SC2016,SC2154  # jq has variables too, and bats sets $stderr

load helpers

reserve() { numapin reserve --json "$@" | json_value '.placements[].lease'; }
has_lines() { (($(wc -l <"$1") >= $2)); }

start_watch() {
	background numapin watch "$@" >"$T/events" 2>"$T/watch.err"
	WATCH=$PID
	eventually has_lines "$T/events" 1
}

@test "run takes up a reservation, with the service and without" {
	use_two_cores
	for _ in embedded service; do
		lease=$(reserve --on-cpus "$B")
		run -75 numapin run --on-cpus "$B" -- true
		start_job --lease "$lease"
		has_mask "$PID" "$B"
		run -0 numapin status --json
		json_is ".leases | map([.lease, .state, .expires_in]) == [[\"$lease\", \"running\", null]]"
		run -125 numapin run --lease "$lease" -- true
		kill "$PID"
		eventually lease_count_is 0
		[ -n "${NUMAPIN_SOCKET-}" ] || start_service
	done
}

@test "a reservation that is taken up without a name keeps its own, and is called running" {
	start_service
	for name in worker ''; do
		lease=$(call_service Reserve "{\"request\": {\"on_cpus\": \"${CPUS[0]}\"}, \"name\": \"$name\"}" |
			jq -r '.parameters.placements[0].lease')
		background sleep 600
		call_service Launch "{\"lease\": \"$lease\", \"pid\": $PID}"
		run -0 numapin status --json
		json_is --arg name "$name" '[.leases[] | [.name, .state]] == [[$name, "running"]]'
		run -75 numapin run --on-cpus "${CPUS[0]}" -- true
		[[ $output == *"(lease $lease, ${name:-running}, holds 1)"* ]]
		numapin release "$lease"
	done
}

@test "each method that takes a request says NotFound for an unknown profile" {
	start_service
	background sleep 600
	for call in 'Plan {' 'Launch {' 'Reserve {' 'GetCapacity {' "Repin {\"pid\": $PID,"; do
		run -0 call_service "${call%% *}" "${call#* } \"request\": {\"profile\": \"none\"}}"
		json_is '.error == "io.numapin.Manager.NotFound"'
	done
}

@test "release and expiry free the cores, and one bad id does not keep the others held" {
	use_two_cores
	lease=$(reserve --cores all)
	run -75 numapin reserve --cores 1
	run -1 numapin release absent "$lease"
	[[ $output == *'no lease "absent"'* ]]
	lease_count_is 0

	lease=$(reserve --cores all --ttl 100ms)
	eventually lease_count_is 0
	run -125 numapin run --lease "$lease" -- true
	[[ $output == *expired* ]]
}

@test "a repeat with the same key gets the same leases, over a restart too" {
	start_service --topology "$XEON"
	leases=$(reserve --cores 4 --instances 2 --key 'job 1/é' --ttl 10m)
	kill "$SERVICE_PID"
	eventually is_gone "$SERVICE_PID"
	start_service --topology "$XEON"
	[ "$(reserve --cores 4 --instances 2 --key 'job 1/é')" = "$leases" ]
	run -2 numapin reserve --cores 5 --key 'job 1/é'
	[[ $output == *'asked for something else'* ]]
	lease_count_is 2
}

@test "two waiting requests with one key both get the one lease" {
	start_service --topology "$XEON"
	lease=$(reserve --cores all)
	for i in 1 2; do
		background numapin reserve --cores all --key k --if-full wait --json >"$T/reply$i"
		eventually waiting_is $i
	done
	numapin release "$lease"
	eventually has_lines "$T/reply1" 1
	eventually has_lines "$T/reply2" 1
	[ "$(jq -r '.placements[].lease' "$T"/reply? | uniq -c | xargs | cut -c1)" = 2 ]
	lease_count_is 1
}

@test "bad options reserve nothing" {
	run -2 numapin reserve --ttl 0
	run -2 numapin reserve --key ''
	run -2 numapin reserve --key $'\xff'
	run -2 numapin reserve --key "$(printf %0200d 0)"
	run -2 numapin reserve --format yaml
	run -2 numapin reserve --format env --json
	lease_count_is 0
}

@test "200 concurrent clients never get overlapping reservations" {
	start_service --topology "$XEON"
	seq 200 | xargs -P200 -I{} sh -c \
		'numapin reserve --cores 1 --ttl 10m --format cpulist 2>/dev/null || echo "status$?"' >"$T/got"
	[ "$(grep -c status75 "$T/got")" = 88 ]
	[ "$(grep -v status "$T/got" | sort -n)" = "$(seq 0 2 222)" ]
}

@test "the capacity is how often reserve then succeeds" {
	start_service --topology "$XEON"
	numapin reserve --cores 3 --ttl 10m
	for request in '--cores 25' '--cores 2 --memory 100G' '--cores 20 --instances per-node' \
		'--cores 24 --workers 2 --spare 1' '--cores 30 --on-nodes 0'; do
		read -ra request <<<"$request"
		jobs=$(numapin plan --capacity --json "${request[@]}" | jq .jobs)
		((jobs > 0))
		lease_count_is 1
		for ((i = 0; i < jobs; i++)); do reserve "${request[@]}" --ttl 10m; done >"$T/leases"
		run -75 numapin reserve "${request[@]}"
		run -0 numapin plan --capacity "${request[@]}"
		[[ $output == '0 more jobs fit'*'no room'* ]]
		xargs numapin release <"$T/leases"
	done
	run -1 numapin plan --capacity --cores 113
}

@test "the capacity has the measured speed, alone and together, and the age of the records" {
	jq -n '{workload: "encoder", shape: "128x3072x768", cores: 28, threads: 28,
		measured_at: ((now - 3600) * 1e6 | floor)} |
		[. + {gflops: 1000}, . + {instances: 4, gflops: 3000}]' >"$T/records"
	run -0 numapin plan --capacity --cores 28 --topology "$XEON" --records "$T/records" --json
	json_is '[.jobs, .cores, .free_cores, .expected_gflops, .total_gflops, .basis] ==
		[4, 28, 112, 1000, 3000, "probe"] and .records_age >= 3600e6'
}

@test "the capacity does not count on shrinking a running job" {
	use_two_cores
	start_service
	start_job
	run -0 numapin plan --capacity --cores 1 --json
	json_is '.jobs == 0 and .free_cores == 0'
}

@test "no query waits for a probe" {
	printf '#!/bin/sh\necho $$ >%s/probing\nexec sleep 600\n' "$T" >"$T/probe"
	chmod +x "$T/probe"
	NUMAPIN_PROBE=$T/probe start_service
	background numapin probe --time-limit 10m &>/dev/null
	eventually test -s "$T/probing"
	for query in plan 'plan --capacity' metrics features 'reserve --cores all'; do
		run ! is_gone "$PID"
		# shellcheck disable=SC2086
		run -0 --separate-stderr numapin $query
		[ -n "$output" ]
	done
}

@test "watch starts with a snapshot, and then follows each lease to its end" {
	start_service
	lease=$(reserve --cores 1)
	start_watch --json
	numapin run --lease "$lease" -- true
	eventually has_lines "$T/events" 3
	reserve --cores 1 --ttl 10ms
	eventually has_lines "$T/events" 5
	run -0 cat "$T/events"
	json_is -s --arg lease "$lease" '.[0].leases[0].lease == $lease and map([.event, .why]) == [
		["snapshot", null], ["changed", "taken up"], ["removed", "ended"],
		["added", "granted"], ["removed", "expired"]]'
}

@test "watch escapes names, and says when the service is gone or was never there" {
	run -1 numapin watch
	[[ $output == *'needs the service'* ]]
	start_service
	start_watch
	reserve --cores 1 --name $'a\e[2J\nb'
	eventually has_lines "$T/events" 2
	grep -F 'a\x1b[2J\x0ab (granted)' "$T/events" | grep -E '^[0-9-]{10} [0-9:]{8} added '
	kill "$SERVICE_PID"
	eventually grep -q 'service has stopped' "$T/watch.err"
}

@test "a reader that falls behind is told so and dropped, and holds nobody up" {
	start_service --topology 'pack:8 l3:1 group:3 [numa] core:32 pu:2'
	start_watch --json
	kill -STOP "$WATCH"
	for _ in 1 2 3 4 5; do
		numapin reserve --cores 1 --instances fill --ttl 1ms --format cpulist &>/dev/null
		eventually lease_count_is 0
	done
	kill -CONT "$WATCH"
	wait "$WATCH" || status=$?
	[ "$status" = 1 ]
	grep 'fell too far behind' "$T/watch.err"
	start_watch
}
