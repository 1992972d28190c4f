#!/usr/bin/env bats
# numapin status: the picture, the memory and the table.

load helpers

setup() {
	common_setup
	unset COLUMNS NO_COLOR CLICOLOR_FORCE
	export LC_ALL=C.UTF-8
}

# reserve PARAMETERS: takes a lease on the test's service.
reserve() {
	printf '{"method":"io.numapin.Manager.Reserve","parameters":%s}\0' "$1" |
		socat -t 5 - "UNIX-CONNECT:$NUMAPIN_SOCKET" | tr -d '\0' | json_value .parameters.placements
}

# The letters of the cores, without labels and brackets.
marks() { sed -n '/^socket/,/^NODE/p' <<<"$output" | grep -oP '(?<=\[)[^]]*' | tr -d '\n'; }
count_marks() { marks | tr -cd "$1" | wc -c; }
fits() { (($(wc -L <<<"$output") <= $1)); }
row_of() { numapin status | grep "^[A-Z] [0-9a-f]* .* $1 "; }
row_matches() { [[ $(row_of "$1") =~ $2 ]]; }

@test "224 CPUs and their leases fit 80 columns, and read without colour" {
	start_service --topology "$XEON"
	reserve '{"request":{"cores":32,"smt":true,"memory":68719476736},"name":"llama-server"}'
	reserve '{"request":{"cores":56},"name":"a-program-with-a-very-long-name-indeed"}'
	reserve '{"request":{"cores":4}}'
	run -0 numapin status
	fits 80
	[[ $output != *$'\e'* ]]
	[ "${lines[0]}" = "20 of 112 cores free, 3 leases (simulated)" ]
	[ "$(count_marks a) $(count_marks b) $(count_marks c) $(count_marks .)" = "32 56 4 20" ]
	grep -E '^[01] +\[█{5} +\] .* 64 GiB$' <<<"$output"
	grep -E '^B [0-9a-f]{12} +reserved .* -/56 .* a-prog.*~$' <<<"$output"

	COLUMNS=160 run -0 numapin status
	grep -E "^B .* $(id -un) .* a-program-with-a-very-long-name-indeed$" <<<"$output"
}

@test "more leases than letters, on 1,536 CPUs, still fit" {
	start_service --topology 'pack:8 l3:1 group:3 [numa] core:32 pu:2'
	reserve '{"request":{"cores":20,"smt":true,"instances":30}}'
	run -0 numapin status
	fits 80
	[ "$(grep -c '^[A-Z] [0-9a-f]\{12\} ' <<<"$output")" = 30 ]
}

@test "cores that leases share, and reserved ones, have marks of their own" {
	printf '[planner]\nreserved-cpus = 0\n' >"$T/conf"
	start_service --topology 'pack:1 l3:1 core:4 pu:1' --config "$T/conf"
	reserve '{"request":{"cores":3}}'
	reserve '{"request":{"cores":1},"if_full":"share"}'
	run -0 numapin status
	[ "$(count_marks -) $(count_marks +) $(count_marks a)" = "1 1 2" ]
	[[ $output == *"+ shared"* && $output == *"- reserved"* ]]
}

@test "colour adds nothing but the codes that watch -c knows" {
	start_service --topology "$XEON"
	reserve '{"request":{"cores":8}}'
	plain=$(numapin status)
	run -0 numapin status --color always
	[[ $output == *$'\e[32ma'* ]]
	[ "$(sed -E $'s/\e\\[(0|1|2|7|3[0-7])m//g' <<<"$output")" = "$plain" ]
	CLICOLOR_FORCE=1 run -0 numapin status --color never
	[ "$output" = "$plain" ]
	run -2 numapin status --color sometimes
}

@test "a busy job works its core, and a sleeping one has no busy thread" {
	use_two_cores
	background numapin run --no-probe --on-cpus "$A" -- sh -c 'while :; do :; done & wait'
	busy=$PID
	start_job --on-cpus "$B"
	eventually row_matches "$busy" " firm +$busy +$A +1/1 +[0-9]+% +0 +sh$"
	row_matches "$PID" " $B +0/1 +[0-9]+% +0 +sleep$"
	letter=$(row_of "$busy" | cut -c1)
	run -0 numapin status
	grep -E "^(  node .* CPUs [^ ]+ |    ).*$letter" <<<"$output"
	[[ $output == *"A working"* ]]
}

shows_intruder() {
	local shown
	shown=$(numapin status)
	[[ $shown == *"! leased, used by others"*"A has an intruder on its cores: "* && $shown != *"A working"* ]]
}

@test "a sleeping job whose core another program loads is not working" {
	start_job --on-cpus "${CPUS[0]}"
	background taskset -c "${CPUS[0]}" sh -c 'while :; do :; done'
	eventually shows_intruder
}

@test "a job whose first process has left is still counted" {
	run -0 numapin run --no-probe --cores 1 -- \
		sh -c "setsid sh -c 'echo \$\$ >>$T/started; while :; do :; done' >/dev/null 2>&1 3>&- &"
	eventually row_matches firm ' 1/1 '
}

orphan_is_counted() {
	background numapin run --no-probe --cores 1 -- sh -c 'env -i sh -c "while :; do :; done" & sleep 1.5'
	eventually is_gone "$PID"
	eventually row_matches firm ' 1/1 '
}

@test "an orphan with an empty environment counts in its lease, embedded" { orphan_is_counted; }

@test "an orphan with an empty environment counts in its lease, with the service" {
	start_service
	orphan_is_counted
}

@test "a job's name cannot reach the terminal" {
	name=$'\e[2J\n\xff'
	ln -s "$(command -v sleep)" "$T/$name"
	background numapin run --no-probe --cores 1 -- "$T/$name" 600
	eventually lease_count_is 1
	run -0 numapin status
	[[ $output != *$'\e'* && $output != *$'\xff'* && ${lines[-1]} == *'\x1b[2J\x0a'* ]]
}

@test "--json reads no other process, and does not sleep" {
	start_job --cores 1
	ASAN_OPTIONS=${ASAN_OPTIONS-}:detect_leaks=0 \
		run -0 strace -o "$T/calls" -e trace=openat,nanosleep,clock_nanosleep numapin status --json
	json_is ".leases[0].pid == $PID and has(\"free_cpus\")"
	run -1 grep -E "sleep|/proc/(stat|$PID/)" "$T/calls"
}

@test "only a job that has had more cores is called shrunk" {
	use_two_cores
	start_service
	start_job
	local first=$PID
	run -0 numapin status
	[[ $output == *"1 lease"* && $output != *shrunk* && $output != *"suit it"* ]]
	start_job
	run -0 numapin status
	[[ $output == *"A is shrunk to 1 of its 2 cores"* && $output != *"B is shrunk"* ]]
	[[ $output == *"B has 1 of the 2 cores that suit it"* ]]

	kill "$first"
	eventually has_mask "$PID" "$AB"
	start_job --cores 1
	run -0 numapin status
	[[ $output == *"A is shrunk to 1 of its 2 cores"* && $output != *"B is shrunk"* && $output != *"suit it"* ]]
}

@test "a job that was adopted with fewer cores than it asked for is not shrunk" {
	use_two_cores
	start_service
	start_job --cores 1
	local firm=$PID
	background sleep 600
	eventually is_named "$PID" sleep
	numapin repin "$PID" --elastic --cores 2
	run -0 numapin status
	[[ $output == *"B has 1 of the 2 cores"* && $output != *shrunk* ]]
	kill "$firm"
	eventually has_mask "$PID" "$AB"
}

@test "a lease's CPUs can be read on a large host, however it numbers them" {
	start_service --topology "$XEON"
	numapin reserve --on-cpus "$(seq -s, 0 2 110)" --format cpulist
	numapin reserve --on-cpus 113,115,121-123,141 --smt --format cpulist
	run -0 numapin status
	[[ $output == *" 0-110:2 "* && $output == *" 113,115,121-123,141 "* ]]
}
