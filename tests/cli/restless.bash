# shellcheck shell=bash
# shellcheck disable=SC2034  # the tests use these variables
# For the tests that move jobs.

RESTLESS=$BUILD/tests/cli/programs/restless

# What else runs on this machine must not steer the planner.
ignore_load() {
	printf '[planner]\navoid-busy-cpus = no\n' >"$T/numapind.conf"
	export NUMAPIN_CONFIG=$T/numapind.conf
}

# The service leaves every core but those of A and B alone, so that two jobs fill it.
start_two_core_service() {
	local cpu siblings reserved=()
	siblings=$(cat /sys/devices/system/cpu/cpu{"$A","$B"}/topology/thread_siblings_list | paste -sd,)
	for cpu in $(expand_list "$(</sys/devices/system/cpu/online)" | grep -vxFf <(expand_list "$siblings")); do
		reserved+=("$cpu")
	done
	(IFS=, && echo "reserved-cpus = ${reserved[*]}") >>"$NUMAPIN_CONFIG"
	start_service
}

# start_ready COMMAND...: starts a command that prints "ready". Sets PID, and LOG to its output.
start_ready() {
	LOG=$(mktemp "$T/job.XXXXXX")
	background "$@" >"$LOG"
	eventually grep -q '^ready' "$LOG"
}

# masks_in_session PID: the distinct masks of all threads in the session of a background job.
masks_in_session() {
	local pid
	for pid in $(pgrep -s "$1"); do
		grep -hs '^Cpus_allowed_list' "/proc/$pid"/task/*/status || true
	done | cut -f2 | sort -u | xargs
}

session_has_mask() { [ -n "$2" ] && [ "$(masks_in_session "$1")" = "$2" ]; }

# masks_by_thread PID: each thread's mask, in the order in which they were started.
masks_by_thread() {
	local tid
	find "/proc/$1/task" -mindepth 1 -maxdepth 1 -printf '%f\n' | while read -r tid; do
		mask_of "$1/task/$tid"
	done | xargs
}

# lease_of PID FILTER: the jq filter, of the lease of that process.
lease_of() { numapin status --json | jq -r ".leases[] | select(.pid == $1) | $2"; }
# The dot keeps the line's end, which tells an empty value from no lease.
lease_is() { [ "$(lease_of "$1" "$2"; echo .)" = "$3"$'\n.' ]; }

# Its parent is of another session, as the process that takes orphans in is.
is_orphan() { [ "$(ps -o sid= -p "$1")" != "$(ps -o sid= -p "$(ps -o ppid= -p "$1" | xargs)")" ]; }

# holds PID 'SHARE+BORROWED'
holds() { lease_is "$1" '"\(.cpus)+\(.borrowed_cpus)"' "$2"; }
