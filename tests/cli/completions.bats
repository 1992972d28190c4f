#!/usr/bin/env bats
# shellcheck disable=SC2016  # other shells expand these

load helpers

# offered WORD...: what bash offers for the last word, sorted, on one line.
offered() {
	bash -c 'source <(numapin completions bash)
		COMP_WORDS=(numapin "$@") COMP_CWORD=$#
		_numapin
		printf "%s\n" "${COMPREPLY[@]}" | sort -u | xargs' bash "$@"
}

# typed SHELL LINE: the command that an interactive shell runs after those keys.
typed() {
	mkdir -p "$T/functions"
	numapin completions zsh >"$T/functions/_numapin"
	python3 "$SOURCE/tests/cli/programs/type-keys.py" "$T/typed" "$@"
}

@test "bash offers commands, options and their values" {
	[ "$(offered top)" = topology ]
	[ "$(offered help comp)" = completions ]
	[ "$(offered topology --)" = "--help --json --topology" ]
	[ "$(offered plan --dtype '')" = "auto bf16 fp32 int8" ]
	[ "$(offered plan --dtype = b)" = bf16 ]
	[ "$(offered plan --instances per)" = "per-node per-socket" ]
	[ "$(offered plan --threads '')" = "" ]
	[ "$(offered completions '')" = "bash zsh" ]
}

@test "bash offers programs where a job's command starts, and no option after it" {
	[[ $(offered run --cores 2 -- numapin-p) == *numapin-probe* ]]
	[[ $(offered run --smt numapin-p) == *numapin-probe* ]]
	[ "$(offered run -- true --cor)" = "" ]
}

@test "bash offers every option that a command's help lists" {
	local command commands option options all
	commands=$(offered '')
	[[ " $commands " == *" doctor "* ]]
	for command in $commands; do
		[[ $command != @(help|numactl) ]] || continue
		all=" $(offered "$command" --) "
		options=$(numapin "$command" --help | grep -oP '^ +\K--[a-z-]+')
		for option in $options; do
			[[ $all == *" $option "* ]]
		done
	done
}

@test "the Tab key completes in bash" {
	cd "$T"
	touch machine.xml
	run -0 typed bash 'source <(numapin completions bash)' \
		$'numapin pl\t--dty\tb\t--goal=thr\t--topology mach\t'
	[ "$output" = "plan --dtype bf16 --goal=throughput --topology machine.xml" ]
}

@test "the Tab key completes in zsh" {
	command -v zsh >/dev/null || skip "needs zsh"
	local start='fpath=($PWD/functions $fpath); autoload compinit; compinit -u -D'
	cd "$T"
	touch machine.xml
	run -0 typed zsh "$start" $'numapin pl\t--dty\tb\t--goal thr\t--topology mach\t'
	[ "$output" = "plan --dtype=bf16 --goal throughput --topology machine.xml" ]
	run -0 typed zsh "$start" $'numapin run --sm\t-- numapin-exam\tmach\t'
	[ "$output" = "run --smt -- numapin-example machine.xml" ]
	run -0 typed zsh "$start" $'numapin run -- numapin topol\t--js\t'
	[ "$output" = "run -- numapin topology --json" ]
}

@test "another shell is refused" {
	run -2 numapin completions fish
	[[ $output == *'bash and zsh, not "fish"'* ]]
}
