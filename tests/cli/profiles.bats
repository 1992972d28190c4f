#!/usr/bin/env bats
# How run finds and applies a profile, and numapin profiles.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154  # jobs expand their own variables; bats sets stderr

load tune

# The profile "best": one core, bf16 and MODE=fast, for ./job with the argument "a".
tune_job() {
	cat >job <<-'SCRIPT'
		#!/bin/bash
		state="$NUMAPIN_CPUS $OMP_NUM_THREADS $NUMAPIN_DTYPE ${MODE:-unset}"
		[[ $state == *" 1 bf16 fast" ]] && echo "took 1 ms" >&2 || echo "took 9 ms" >&2
		echo "$state"
	SCRIPT
	chmod +x job
	numapin tune --no-probe --profile best --dtype auto --try MODE=fast "${TOOK[@]}" -- ./job a
}

launch() { run -0 --separate-stderr numapin run --no-probe "$@"; }
import() { run --separate-stderr numapin profiles import - <<<"$1"; }
count_is() { [ "$(numapin profiles --json | jq '.profiles | length')" = "$1" ]; }

@test "run finds the profile by program, arguments and folder, and names a near miss" {
	tune_job
	mkdir other
	ln -s ../job other/job-link
	for program in ./job "$T/job" job-link; do
		PATH=$PATH:$T/other launch -- "$program" a
		[[ $stderr == *"using profile best (1 core, bf16, MODE=fast)"* && $output == *fast ]]
	done
	launch -- ./job b
	[[ $stderr == *"profile best is for this program with other arguments"* && $output == *unset ]]
	launch --no-profile -- ./job a
	[[ $stderr != *profile* && $output == *unset ]]
	cd other
	launch -- ../job a
	[[ $stderr == *"profile best is for this command in another folder"* && $output == *unset ]]
	launch --profile best -- ../job b
	[[ $output == *fast ]]
	run -125 numapin run --profile absent -- true
}

@test "its precision applies only with auto or by name, and flags override it" {
	tune_job
	launch -- ./job a
	[[ $output == *" 1 fp32 fast" && $stderr == *"--dtype auto would apply"* ]]
	launch --dtype auto -- ./job a
	[[ $output == *" 1 bf16 fast" ]]
	launch --profile best -- ./job a
	[[ $output == *" 1 bf16 fast" ]]
	launch --profile best --dtype fp32 --cores 2 -- ./job a
	[ "$output" = "$AB 2 fp32 fast" ]
	[[ $stderr == *"but not its size"* ]]
	run -0 --separate-stderr numapin plan --profile best --json
	json_is '.basis == "profile" and (.placements[0] | .cores == 1 and .env.MODE == "fast")'
}

@test "it is a shape, which fits whichever core is free" {
	start_service
	tune_job
	for pair in "$A $B" "$B $A"; do
		start_job --on-cpus "${pair% *}"
		launch -- ./job a
		[[ $output == "${pair#* } "*fast && $stderr == *"using profile best"* ]]
		kill "$PID"
		eventually lease_count_is 0
	done
}

@test "its size is an upper bound, so the job does not spin" {
	import '[{"name": "wide", "cores": 2, "env": {"OMP_WAIT_POLICY": "active", "MODE": "fast"}}]'
	show=(--profile wide -- sh -c 'echo $NUMAPIN_THREADS $MODE ${OMP_WAIT_POLICY-}')
	OMP_NUM_THREADS=1 launch "${show[@]}"
	[ "$output" = "2 fast" ]
	launch --cores 2 "${show[@]}"
	[ "$output" = "2 fast active" ]
	start_job --profile wide
	start_job --cores 1
	launch "${show[@]}"
	[ "$output" = "1 fast" ]
}

@test "profiles lists, shows, exports, imports and forgets; an imported one applies only when named" {
	tune_job
	run -0 numapin profiles
	[[ ${lines[1]} == "best  1 core, bf16, MODE=fast "*" 9.00x  by itself  ./job a" ]]
	run -0 numapin profiles show best
	[[ $output == *"Folder       $(pwd -P)"* ]]
	numapin profiles export 'my profiles.json'
	before=$(numapin profiles --json | jq -S '.profiles[0] | del(.imported)')
	[[ $before == *'"best"'* ]]
	run -2 numapin profiles forget
	run -1 numapin profiles forget absent
	numapin profiles forget best
	count_is 0
	run -0 numapin profiles import 'my profiles.json'
	[ "$output" = "1 profile imported." ]
	[ "$(numapin profiles --json | jq -S '.profiles[0] | del(.imported)')" = "$before" ]
	launch -- ./job a
	[[ $stderr == *"profile best was imported, so it is not used"* && $output == *unset ]]
	launch --profile best -- ./job a
	[[ $output == *" 1 bf16 fast" ]]
	numapin profiles forget --all
	count_is 0
}

@test "a profile of another fingerprint is flagged" {
	tune_job
	sqlite3 state/numapin.db "UPDATE profiles SET fingerprint = 'other',
		body = json_set(body, '$.fingerprint', 'other')"
	launch -- ./job a
	[[ $stderr == *"another kind of host, so it is not used"* && $output == *unset ]]
	launch --profile best -- ./job a
	[[ $stderr == *"another kind of host, and may not suit"* && $output == *fast ]]
	[[ $(numapin profiles) == *"other host"* ]]
}

@test "an imported profile's misspelt field draws a note" {
	import '[{"name": "a", "cores": 1, "thread": 1}]'
	[[ "$status $stderr" == '0 '*'entry 1 has the unknown field "thread"'* ]]
}

@test "an import holds preloads as names and never as paths, and a bad one changes nothing" {
	for field in '"allocator": "/tmp/a.so"' '"openmp": "../a.so"' '"env": {"LD_PRELOAD": "a.so"}' \
		'"env": {"PYTHONPATH": "lib"}' '"env": {"A": "/tmp/a"}' '"threads": -1' '"dtype": "int4"'; do
		import '[{"name": "good", "cores": 1}, {"name": "bad", "cores": 1, '"$field"'}]'
		[[ "$status $stderr" == "1 numapin: -: profile 2: "* ]]
	done
	count_is 0
	needs_libraries libjemalloc.so.2
	import '[{"name": "good", "cores": 1, "allocator": "jemalloc"}]'
	launch --profile good -- cat /proc/self/maps
	[[ $output == *libjemalloc* ]]
	launch --profile good --allocator none -- cat /proc/self/maps
	[[ $output == *libc.so* && $output != *libjemalloc* ]]
}

@test "a profile's text is escaped on the terminal" {
	import '[{"name": "a", "cores": 1, "command": "\u001b[2J", "directory": "\u009b"}]'
	run -0 numapin profiles show a
	[[ $output == *'\x1b[2J'*'\xc2\x9b'* ]]
	[[ $(numapin profiles) == *'\x1b[2J' ]]
}

@test "an export warns of a profile that an import would refuse" {
	start_service
	call_service SaveProfile '{"profile": {"name": "own", "cores": 1, "env": {"MODEL_PATH": "/x"}}}'
	run -0 numapin profiles export "$T/out.json"
	[[ $output == *"profile own sets MODEL_PATH"* ]]
	run -1 numapin profiles import "$T/out.json"
}

@test "a script is not offered the profile of another script of its interpreter" {
	echo 'echo "took 1 ms" >&2' | tee one.sh >two.sh
	numapin tune --no-probe --profile best "${TOOK[@]}" -- sh one.sh a
	launch -- sh one.sh b
	[[ $stderr == *"with other arguments"* ]]
	launch -- sh two.sh a
	[[ $stderr != *profile* ]]
}
