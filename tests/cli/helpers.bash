# shellcheck shell=bash
# shellcheck disable=SC2034  # the tests use these variables
# Loaded by every bats file. Each test gets a state of its own, and leaves no process behind.

bats_require_minimum_version 1.5.0

SOURCE=${NUMAPIN_SOURCE_DIR:-$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)}
BUILD=${NUMAPIN_BUILD_DIR:-$SOURCE/build}
TOPOLOGIES=${NUMAPIN_TOPOLOGIES:-$SOURCE/../shared/topologies}
XEON='pack:2 numa:1(memory=256GB) l3:1 core:56 pu:2'

common_setup() {
	PATH=$BUILD:$PATH
	T=$BATS_TEST_TMPDIR
	unset NUMAPIN_SOCKET NUMAPIN_LEASE OMP_NUM_THREADS
	export NUMAPIN_STATE_DIR=$T/state NUMAPIN_CONFIG=$T/test.conf
	# Whatever else runs on this machine must not change a plan.
	printf '[planner]\navoid-busy-cpus = no\n' >"$NUMAPIN_CONFIG"
	: >"$T/started"
	mapfile -t CPUS < <(expand_list "$(mask_of $$)")
}

common_teardown() {
	local pid
	# Subshells may have started some, so the list is a file.
	while read -r pid; do
		kill -KILL -- "-$pid" "$pid" 2>/dev/null || true
		wait "$pid" 2>/dev/null || true
	done <"$T/started"
}

setup() { common_setup; }
teardown() { common_teardown; }

# background COMMAND...: starts it in a process group that teardown kills, and sets PID.
background() {
	setsid "$@" 3>&- &
	PID=$!
	echo "$PID" >>"$T/started"
}

# eventually COMMAND...: retries until it succeeds. The limit only keeps a failure from hanging.
eventually() {
	local deadline=$((SECONDS + ${PATIENCE:-30}))
	until "$@"; do
		if ((SECONDS > deadline)); then
			echo "never came true: $*" >&2
			return 1
		fi
		sleep 0.05
	done
}

# start_service [OPTION...]: a numapind of this test's own. Sets SERVICE_PID and NUMAPIN_SOCKET.
start_service() {
	export NUMAPIN_SOCKET=${SERVICE_SOCKET:-$T/socket}
	background "${SERVICE_PROGRAM:-numapind}" --socket "$NUMAPIN_SOCKET" --state-dir "$T/service" \
		--no-background-probe "$@" 2>>"$T/service.log"
	SERVICE_PID=$PID
	eventually service_answers
}

service_answers() {
	local reply
	reply=$(numapin status --json 2>/dev/null) && [ -n "$reply" ]
}

# start_job OPTION...: a sleeping job under numapin run. Returns once it runs, and sets PID.
start_job() {
	background numapin run --no-probe "$@" -- sleep 600
	eventually is_named "$PID" sleep
}

is_named() { [ "$(cat "/proc/$1/comm" 2>/dev/null)" = "$2" ]; }
is_gone() { [ -n "$1" ] && ! grep -qs '^State:.[^Z]' "/proc/$1/status"; }
# During an exec a process has its new name, and for a moment no environment. A process that is not
# there must not pass for one that lacks the variable.
variable_of() {
	{ eventually grep -zh . "/proc/$1/environ" || printf '%s=(no process)\0' "$2"; } |
		sed -zn "s/^$2=//p" | tr '\0' '\n'
}
mask_of() { sed -n 's/^Cpus_allowed_list:\t//p' "/proc/$1/status"; }
has_mask() { [ -n "$2" ] && [ "$(mask_of "$1")" = "$2" ]; }
waiting_is() { [ "$(numapin status --json | jq .waiting)" = "$1" ]; }
lease_count_is() { [ "$(numapin status --json | jq '.leases | length')" = "$1" ]; }

# expand_list 0-2,5: one number a line.
expand_list() {
	local range
	for range in ${1//,/ }; do seq "${range%-*}" "${range#*-}"; done
}

# Confines the test to two CPUs on different cores, A and B, which together are the list AB.
use_two_cores() {
	local cpu siblings=/sys/devices/system/cpu/cpu${CPUS[0]}/topology/thread_siblings_list
	A=${CPUS[0]}
	for cpu in "${CPUS[@]}"; do
		if ! expand_list "$(<"$siblings")" | grep -qx "$cpu"; then
			B=$cpu
			taskset -pc "$A,$B" $BASHPID >/dev/null
			AB=$(mask_of $BASHPID)
			return
		fi
	done
	skip "needs two cores"
}

# needs_libraries NAME...: asks the system, since a failure of numapin must not become a skip.
needs_libraries() {
	local name
	for name; do
		PATH=$PATH:/sbin ldconfig -p | grep -qF "$name" || skip "needs $name"
	done
}

# json_is [JQ_OPTION...] FILTER: asserts that $output has a document, and that the filter is true of
# each. A plain "jq -e" judges only the last result, and version 1.6 passes when there is none.
json_is() {
	local of_each="[inputs | [${!#}] | length > 0 and all] | all"
	# shellcheck disable=SC2154  # bats sets it
	if [[ $output != *[![:space:]]* ]]; then
		echo "no output to judge by: $*" >&2
		return 1
	fi
	jq -en "${@:1:$#-1}" "$of_each" <<<"$output" >/dev/null || {
		echo "not true: $*" >&2
		return 1
	}
}

# json_value FILTER: prints that part of the document on standard input, and fails if there is none.
json_value() { jq -ern "input | ($1) // null"; }

AS_NOBODY=(setpriv --reuid=65534 --regid=65534 --clear-groups)

# Lets that user reach the test's socket, and run $T/numapin.
allow_nobody() {
	((EUID == 0)) || skip "needs root"
	chmod o+x "$BATS_RUN_TMPDIR" "$(dirname "$T")" "$T"
	cp "$BUILD/numapin" "$T"
}

# call_service [COMMAND...] METHOD PARAMETERS: prints the service's reply to one call.
call_service() {
	printf '{"method": "io.numapin.Manager.%s", "parameters": %s}\0' "${@: -2}" |
		"${@:1:$#-2}" socat -t 30 - "UNIX-CONNECT:$NUMAPIN_SOCKET" | tr -d '\0'
}

# working_threads_are PID COUNT: of those that gain an eighth of the busiest one's time.
working_threads_are() {
	local before
	before=$(grep -H . "/proc/$1"/task/*/schedstat)
	sleep "${WATCH_SECONDS:-0.3}"
	[ "$(grep -H . "/proc/$1"/task/*/schedstat | cat <(echo "$before") - | awk -F '[: ]' '
		$1 in then { gain[$1] = $2 - then[$1]; if (gain[$1] > most) most = gain[$1] }
		{ then[$1] = $2 }
		END { for (thread in gain) count += gain[thread] > most / 8; print count }')" = "$2" ]
}
