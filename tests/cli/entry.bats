#!/usr/bin/env bats
# The first things that anyone types: numapin without a command, and bootstrap.

load helpers

@test "help goes to standard output, and to standard error when no command is given" {
	run -0 --separate-stderr numapin --help
	[[ $output == "Usage: numapin COMMAND"* ]]
	local help=$output
	run -2 --separate-stderr numapin
	# shellcheck disable=SC2154  # bats sets it
	[[ -z $output && $stderr == "$help" ]]
}

@test "help COMMAND is that command's help" {
	local command commands expected
	commands=$(numapin --help | awk '/^  [a-z]/ { print $1 }')
	grep -qx doctor <<<"$commands"
	for command in $commands nonsense; do
		run numapin "$command" --help
		[[ $output == *"$command"* ]]
		expected="$status $output"
		run numapin help "$command"
		[ "$status $output" = "$expected" ]
	done
}

@test "an unknown command is named in one line, escaped" {
	run -2 numapin $'\e[2Jstatus\n'
	[ "${#lines[@]}" = 1 ]
	[[ $output == *'no command "\x1b[2Jstatus\x0a"'* ]]
}

@test "output that cannot be written is a failure" {
	run -1 sh -c 'numapin --version >/dev/full'
	[[ $output == *"cannot write the output: No space left"* ]]
}

@test "bootstrap refuses a wrong call before it builds or installs anything" {
	export NUMAPIN_BUILD_DIR=$T/build
	run -2 "$SOURCE/bootstrap" packages build nonsense
	[ "${lines[0]}" = "bootstrap: there is no group 'nonsense'" ]
	run -2 "$SOURCE/bootstrap" run sleep 1
	[ "${lines[0]}" = "bootstrap: a command goes after 'run --'" ]
	run -2 "$SOURCE/bootstrap" check now
	run -2 "$SOURCE/bootstrap"
	[ ! -e "$T/build" ]
}
