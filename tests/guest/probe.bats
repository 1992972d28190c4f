#!/usr/bin/env bats
# The probe on several nodes.
# shellcheck disable=SC2016  # jq has variables too

load helpers

HUGE_PAGES=/sys/kernel/mm/transparent_hugepage/enabled

teardown() {
	common_teardown
	[ -z "${huge_pages-}" ] || echo "$huge_pages" >"$HUGE_PAGES"
}

@test "the probe climbs from a core to a node, a socket and the host, and tries SMT and layouts" {
	NUMAPIN_STATE_DIR=$T/state run -0 --separate-stderr \
		numapin probe --json --shape 8x32x32 --dtype fp32 --time-limit 170s
	json_is '.complete and all(.measurements[]; .gflops > 0)'
	json_is '[.measurements[] | [.instances, .cores, .threads, .nodes]] as $seen
		| [[1, 1, 1, 1], [1, 2, 2, 1], [1, 4, 4, 2], [1, 8, 8, 4], [1, 8, 16, 4], [4, 2, 2, 1],
			[2, 4, 4, 2]] - $seen == []'
	json_is 'any(.measurements[]; .cores == 4 and (.cpus == "0,2,4,6" or .cpus == "8,10,12,14"))'
}

@test "a measurement's pages are on its own node, or spread over those that it spans" {
	local cpus_and_nodes instance
	# The kernel would deal out so few huge pages unevenly.
	huge_pages=$(grep -oP '(?<=\[)\w+' "$HUGE_PAGES")
	echo never >"$HUGE_PAGES"
	for cpus_and_nodes in 8:2 4,12:1,3; do
		background "$BUILD/numapin-probe" --cpus "${cpus_and_nodes%:*}" --shape 1x256x256 \
			--rotate 32M --duration 10m
		eventually pgrep -P "$PID"
		instance=$(pgrep -P "$PID")
		eventually has_weights "$instance"
		kill -STOP "$instance"
		for node in $(expand_list "${cpus_and_nodes#*:}"); do
			(($(percent_on_nodes "$instance" "$node") >= 35))
		done
		(($(percent_on_nodes "$instance" "${cpus_and_nodes#*:}") >= 85))
		kill -KILL "$PID"
	done
}

has_weights() { awk '/^RssAnon:/ { exit $2 < 32768 }' "/proc/$1/status"; }
