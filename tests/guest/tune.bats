#!/usr/bin/env bats
# Tuning, profiles and instances under the system service, on nodes with SMT.
# shellcheck disable=SC2016,SC2154  # jobs expand their own variables; bats sets stderr

load helpers
load service

setup_file() { start_units; }
teardown_file() { stop_units; }

# Prints the job's mask and its memory policy, and starts no process for that.
SHOW='while read -r name mask; do [ "$name" != Cpus_allowed_list: ] || break; done </proc/$$/status
	read -r _ policy _ </proc/$$/numa_maps; echo "$mask $policy"'

@test "tune finds SMT over two nodes with local memory, and only its owner's run applies that" {
	command=(sh -c "$SHOW"'; time=100
		[ "${NUMAPIN_THREADS-}" = 4 ] || time=$((time + 50))
		[ "${NUMAPIN_MEMS-}" = 2-3 ] || time=$((time + 50))
		[ "$policy" = local ] || time=$((time + 20))
		echo "took $time ms"')
	run -0 --separate-stderr "${AS_ALICE[@]}" numapin tune --no-probe --json --on-nodes 2-3 --cores 2 \
		--metric 'took ([0-9]+)' -- "${command[@]}"
	json_is '.verdict == "faster" and (.best | .smt and .threads == 4 and .nodes == 2 and .mem_policy == "local")'

	run -0 --separate-stderr "${AS_ALICE[@]}" numapin run --on-nodes 2-3 -- "${command[@]}"
	[[ $(nodes_of_cpus "${lines[0]% *}") == 2,3 && ${lines[1]} == "took 100 ms" ]]
	[ "$(expand_list "${lines[0]% *}" | wc -l)" = 4 ]
	run -0 "${AS_BOB[@]}" numapin run --no-probe -- "${command[@]}"
	[[ $output == *"took "* && $output != *profile* ]]
	run -0 "${AS_BOB[@]}" numapin profiles --json
	json_is '.profiles == []'
}

@test "instances get a node or a socket each, with their memory" {
	run -0 --separate-stderr "${AS_ALICE[@]}" numapin run --instances per-node --cores all --smt --mem-policy bind \
		-- sh -c "$SHOW"
	[ "$(sort -n <<<"$output")" = $'0-3 bind:0\n4-7 bind:1\n8-11 bind:2\n12-15 bind:3' ]
	run -0 --separate-stderr "${AS_ALICE[@]}" numapin run --instances per-socket --cores all --smt \
		-- sh -c "$SHOW"
	[ "$(sort -n <<<"$output")" = $'0-7 interleave:0-1\n8-15 interleave:2-3' ]
}
