#!/usr/bin/env bats
# shellcheck disable=SC2154  # bats sets stderr

load helpers

planned() { numapin plan --json "$@" | jq -r '.placements[0] | "\(.cpus) \(.dtype)"'; }
plans() { [ "$(planned --cores 1)" = "$1" ]; }

@test "the shipped file shows every setting, with its default" {
	run -0 numapind --check-config --config /dev/null
	local defaults=$output key
	grep -q '^avoid-busy-cpus = ' <<<"$defaults"
	sed -E 's/^#([a-z])/\1/' "$SOURCE/conf/numapind.conf" >"$T/conf"
	run -0 numapind --check-config --config "$T/conf"
	[ "$output" = "$defaults" ]
	grep -oP '^[a-z-]+' <<<"$defaults" | while read -r key; do
		grep -q "^$key =" "$T/conf"
		grep -qF "\"${key//-/\\-} = " "$SOURCE/man/numapind.conf.5"
	done
}

@test "the example pool of the shipped file is valid" {
	sed -n 's/^#   //p' "$SOURCE/conf/numapind.conf" >"$T/conf"
	run -0 numapind --check-config --config "$T/conf"
	[[ $output == *$'[pool embeddings]\ncores = 8\n'* ]]
}

@test "a mistake is one line with file, line and cause, and no service starts" {
	printf '\xef\xbb\xbf[Limits]\r\n\r\nmax-cores = \033[1mmany\r\n' >"$T/conf"
	run -1 --separate-stderr numapind --check-config --config "$T/conf"
	[ "$output" = "" ]
	[ "${#stderr_lines[@]}" = 1 ]
	[[ $stderr == "numapind: $T/conf:3: max-cores takes a number"* && $stderr != *$'\033'* ]]

	run -1 numapind --config "$T/conf" --socket "$T/socket" --state-dir "$T/service"
	[ ! -e "$T/socket" ]
	NUMAPIN_CONFIG=$T/conf run -1 numapin plan
	[[ $output == *"$T/conf:3: max-cores"* ]]
}

@test "the check refuses what a reload would refuse" {
	printf '[access]\nadmin-group = no-such-group\n' >"$T/conf"
	run -1 numapind --check-config --config "$T/conf"
	[[ $output == *"no-such-group does not exist"* ]]
}

@test "reserved CPUs and defaults shape a plan, and a request overrides a default" {
	printf '[planner]\nreserved-cpus = 1,500\n[defaults]\ndtype = bf16\n' >"$T/conf"
	start_service --config "$T/conf" --topology 'core:4 pu:2'
	grep -q 'reserved-cpus names 500, which this host lacks' "$T/service.log"
	[ "$(planned --cores 3)" = "2,4,6 bf16" ]
	[ "$(planned --cores 3 --dtype fp32)" = "2,4,6 fp32" ]
	run -0 numapin topology
	[[ $output == *"Reserved CPUs 1"* ]]
}

@test "SIGHUP applies new settings, and keeps the old when the new are bad" {
	: >"$T/conf"
	start_service --config "$T/conf" --topology 'core:4 pu:1'
	plans "0 fp32"
	printf '[planner]\nreserved-cpus = 0-1\n' >"$T/conf"
	kill -HUP "$SERVICE_PID"
	eventually plans "2 fp32"
	printf '[planner]\nreserved-cpus = 0\nnonsense\n' >"$T/conf"
	kill -HUP "$SERVICE_PID"
	eventually grep -q 'conf:3: .*the old settings stay' "$T/service.log"
	plans "2 fp32"
}
