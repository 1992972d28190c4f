#!/usr/bin/env bats
# Real runtimes beside lighter jobs and strangers. A job rests while it is stopped.
# shellcheck disable=SC2016,SC2030,SC2031  # jobs expand their variables; tests have their own

load ../cli/helpers
load ../cli/restless
load follow

setup() { follow_setup; }

is_waiting() { grep -qs nanosleep "/proc/$1"/task/*/wchan; }

@test "embedded: a light job waits while the server works, and has both cores when it rests" {
	needs_modules onnxruntime onnx
	start_llama --weight 100
	local server=$PID
	start_ready "${RUN[@]}" --weight 1 -- "$PYTHON" "$SOURCE/tests/cli/programs/infer-forever.py" onnx
	eventually is_waiting "$PID"
	eventually working_threads_are "$server" 2
	kill -STOP "$server"
	eventually working_threads_are "$PID" 2
}

@test "a server does without one core for a background job that cannot wait" {
	[ -w /sys/fs/cgroup/cpu/cpu.shares ] || skip "needs root and cgroup v1"
	start_llama --cores 2
	local server=$PID
	GROUP=$(mktemp -d /sys/fs/cgroup/cpu/numapin-test.XXXXXX)
	start_ready sh -c 'echo $$ >"$0" && exec "$@"' "$GROUP/cgroup.procs" \
		"${RUN[@]}" --background -- "$RESTLESS" --busy 2
	eventually session_has_mask "$PID" "$B"
	eventually working_threads_are "$server" 1
	kill "$PID"
	eventually working_threads_are "$server" 2
}

teardown() {
	common_teardown
	[ -z "${GROUP-}" ] || eventually rmdir "$GROUP"
}

@test "a background server without a core still answers and stops" {
	needs_modules torch
	start_ready "${RUN[@]}" --background -- "$PYTHON" "$PROGRAMS/threaded_server.py" "$T/health"
	local job=$PID log=$LOG
	start_ready "${RUN[@]}" --cores 2 -- "$RESTLESS" --busy 2
	eventually is_waiting "$job"
	[ "$(socat -u "UNIX-CONNECT:$T/health" -)" = ok ]
	kill "$job"
	eventually grep -q stopped "$log"
}

# Other tests may run beside this one, and are strangers too. So only the unit tests see one go.
@test "a server steps aside for a stranger, and a firm one stays" {
	start_llama
	local server=$PID
	eventually lease_is "$server" .fixed_threads 0
	sed -i /avoid-busy/d "$NUMAPIN_CONFIG"
	kill -HUP "$SERVICE_PID"
	background taskset -c "$B" sh -c 'while :; do :; done'
	eventually lease_is "$server" '"\(.cores) \(.borrowed_cores) \(.threads)"' '1 0 1'
	eventually working_threads_are "$server" 1
	numapin repin "$server" --cores 2
	eventually working_threads_are "$server" 2
}
