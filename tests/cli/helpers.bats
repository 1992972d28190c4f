#!/usr/bin/env bats
# The helpers that other tests judge by must fail when there is nothing to judge.

load helpers
load restless

# rejects TEXT COMMAND...: the command fails when $output is that text.
rejects() {
	output=$1
	! "${@:2}"
}

@test "json_is fails on empty output, whatever the filter" {
	for text in '' $' \n'; do
		rejects "$text" json_is true
		rejects "$text" json_is -s 'all(.ok)'
	done
}

@test "json_is judges every document and every result" {
	run -0 echo '{"ok": true} {"ok": 1}'
	json_is .ok
	# shellcheck disable=SC2016  # jq expands it
	json_is -s --argjson count 2 'length == $count'
	rejects '{"ok": false} {"ok": true}' json_is .ok
	rejects '7 {"ok": true}' json_is .ok
	rejects '{"ok": true} {"ok"' json_is .ok
	rejects '[false, true]' json_is '.[]'
	rejects '[]' json_is '.[]'
	rejects '{}' json_is .ok
}

@test "json_value fails where there is no value" {
	[ "$(json_value .lease <<<'{"lease": "a1"}')" = a1 ]
	for text in '' '{}' 'numapin: no room'; do
		run ! json_value .lease <<<"$text"
	done
}

@test "a process that is not there has no mask, variable or lease, and a missing pid has not gone" {
	local absent=2147483647
	run -1 has_mask $absent ''
	run -1 session_has_mask $absent ''
	run -1 lease_is $absent .borrowed_cpus ''
	[ -n "$(PATIENCE=0 variable_of $absent HOME)" ]
	is_gone $absent
	run -1 is_gone ''
}
