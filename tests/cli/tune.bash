# shellcheck shell=bash
# shellcheck disable=SC2034  # the tests use these variables
# What the tests of tune share. They run on two cores without SMT, and print their own metric.

load helpers

MODEL=$SOURCE/tests/cli/programs/scripted-model
TOOK=(--metric 'took ([^ ]+) ms')

setup() {
	common_setup
	use_two_cores
	export RUNS=$T/runs
	cd "$T" || return
}

# tune OPTION...: a tune that may fail, but not die of a signal.
tune() {
	run --separate-stderr numapin tune --no-probe "$@"
	# shellcheck disable=SC2154  # bats sets it
	((status < 128))
}

# tuned OPTION...: a tune that must succeed, with its JSON in $output.
tuned() { run -0 --separate-stderr numapin tune --no-probe --json "$@"; }

# reported OPTION...: a tune whose table, verdict, t.csv and t.svg must agree.
reported() {
	tune --csv t.csv --plot t.svg "$@"
	# shellcheck disable=SC2154  # bats sets it
	python3 "$SOURCE/tests/cli/programs/tune-reports-agree.py" t.csv t.svg <<<"$output"
}

# A trial that computes is disturbed by outside load, and a wrapper such as pyenv's computes enough.
real_python() { python3 -c 'import sys; print(sys.executable)'; }

nothing_is_stored() { [ "$(numapin profiles --json | jq '.profiles | length')" = 0 ]; }

has_lines() { [ -e "$1" ] && (($(wc -l <"$1") >= $2)); }

all_gone() {
	local pid
	[ -s "$1" ] || return
	while read -r pid; do is_gone "$pid" || return; done <"$1"
}
