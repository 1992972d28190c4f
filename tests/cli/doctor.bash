# shellcheck shell=bash
# shellcheck disable=SC2034,SC2154  # the tests use these variables, and bats sets others
# For the tests of numapin doctor, on the host and in the guest. Load it after helpers.

PATIENT=$BUILD/tests/cli/programs/patient

# admit COMMAND...: starts a job, waits until it prints "ready" or $READY, and sets PID.
admit() {
	local log=$T/ready.$RANDOM$RANDOM
	if [ -n "${READY-}" ]; then background "$@" &>"$log"; else background "$@" >"$log"; fi
	PATIENCE=120 eventually grep -q "${READY:-^ready}" "$log"
}

discharge() {
	kill -KILL -- "-$1"
	wait "$1" 2>/dev/null || true
}

# examine [PID]: sets $output to doctor's JSON, and checks the exit status against it.
examine() {
	run --separate-stderr "${AS_DOCTOR[@]}" numapin doctor --json "$@"
	json_is "$status == (if .findings == [] then 0 else 3 end)"
}

# finds ID [PID]: sets EVIDENCE, FIX, FIX_KIND and ADVICE.
finds() {
	examine "${@:2}" || return
	{ read -r EVIDENCE && read -r FIX && read -r FIX_KIND && read -r ADVICE; } < <(
		jq -r "first(.findings[] | select(.id == \"$1\")) | .evidence, .fix, .fix_kind, .advice" \
			<<<"$output"
	)
}

# finds_that ID PID PATTERN: the pattern is of the evidence.
finds_that() {
	finds "$1" "$2" || return
	echo "evidence: $EVIDENCE"
	# shellcheck disable=SC2053
	[[ $EVIDENCE == $3 ]]
}

# finds_no ID [PID]
finds_no() { examine "${@:2}" && json_is "all(.findings[]; .id != \"$1\")"; }

# Runs the printed command as it stands.
apply_fix() {
	echo "fix: $FIX"
	[ "$FIX_KIND" = command ]
	"${AS_DOCTOR[@]}" bash -ec "$FIX"
}

# apply_restart [VARIABLE=VALUE...]: ends the job, and starts the printed command in its place.
apply_restart() {
	echo "restart: $FIX"
	[ "$FIX_KIND" = restart ]
	discharge "$PID"
	admit env "$@" bash -c "exec ${FIX/numapin run/numapin run --no-probe}"
}

# On a host that others use, they can truly be in a job's way, or use up a quota above both.
is_healthy() {
	examine "$1" && json_is '(.jobs | length > 0) and [.findings[].id] - ["overlap", "throttled"] == []'
}
