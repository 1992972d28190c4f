#!/usr/bin/env bats
# Counts that follow who is working. A job rests while it is stopped.
# shellcheck disable=SC2030,SC2031  # each test has variables of its own

load ../cli/helpers
load ../cli/restless
load follow

setup() { follow_setup; }

# Of the jobs FIRST and SECOND.
take_turns() {
	eventually working_threads_are "$FIRST" 1
	eventually working_threads_are "$SECOND" 1
	kill -STOP "$SECOND"
	eventually working_threads_are "$FIRST" 2
	kill -CONT "$SECOND"
	eventually working_threads_are "$FIRST" 1
	session_has_mask "$FIRST" "$AB"
	session_has_mask "$SECOND" "$AB"
}

@test "embedded: two jobs have a core each while both work, and one alone has both" {
	needs_modules onnxruntime onnx
	start_llama
	FIRST=$PID
	start_ready "${RUN[@]}" -- "$PYTHON" "$SOURCE/tests/cli/programs/infer-forever.py" onnx
	SECOND=$PID
	take_turns
	kill -KILL "$FIRST"
	eventually working_threads_are "$SECOND" 2
}

@test "two users' jobs take turns while the service is down, and after its restart" {
	needs_llama
	allow_nobody
	chmod o+x "$T/service"
	cp "$LIBRARY" "$T"
	start_llama
	FIRST=$PID
	# The runtimes may lie in a home folder that only root can enter.
	RUN=("${AS_NOBODY[@]}" --{inh,ambient}-caps=+dac_read_search "$T/numapin" run --no-probe)
	start_llama
	SECOND=$PID
	eventually lease_is "$SECOND" '"\(.uid) \(.follows[0])"' '65534 ggml'
	kill "$SERVICE_PID"
	wait "$SERVICE_PID"
	take_turns
	start_service
	eventually holds "$FIRST" "$A+"
	kill -STOP "$SECOND"
	eventually working_threads_are "$FIRST" 2
}

@test "a false claim keeps a job's share for some seconds at most" {
	start_ready "${RUN[@]}" -- python3 "$PROGRAMS/claim.py" false
	start_llama
	eventually lease_is "$PID" '.follows[0]' ggml
	eventually working_threads_are "$PID" 2
}

@test "embedded: a job works on with its share beside a flooded board, and with all without one" {
	start_llama
	local job=$PID
	start_ready "${RUN[@]}" -- python3 "$PROGRAMS/claim.py" flood
	eventually working_threads_are "$job" 1
	: >"$(dirname "$(variable_of "$job" NUMAPIN_PAGE)")/board"
	eventually working_threads_are "$job" 2
}

@test "embedded: ONNX Runtime stops spinning after a request only if it has a neighbour or a second worker" {
	needs_modules onnxruntime onnx
	local alone beside
	alone=$("${RUN[@]}" -- "$PYTHON" "$PROGRAMS/onnx_idle.py")
	beside=$("${RUN[@]}" -- "$PYTHON" "$PROGRAMS/onnx_idle.py" worker)
	((alone > 3 * beside + 3))
	start_job
	beside=$("${RUN[@]}" -- "$PYTHON" "$PROGRAMS/onnx_idle.py")
	((alone > 3 * beside + 3))
}
