#!/usr/bin/env bats
# Input past each limit is refused with its cause, and the service stays small.

load ../cli/helpers

past() { python3 -B "$SOURCE/tests/faults/limits.py" "$1"; }
needs_root() { ((EUID == 0)) || skip "needs root, to be a second user"; }

# Not an endless stream, which would take all memory from a program that had no limit.
huge_file() { truncate -s 8G "$T/huge"; }
peak_is_small() { python3 -c '
import os, subprocess, sys
child = subprocess.Popen(sys.argv[1:])
_, status, usage = os.wait4(child.pid, 0)
sys.exit(99 if usage.ru_maxrss > 128 << 10 else os.waitstatus_to_exitcode(status))' "$@"; }

@test "arguments past their limits" { past arguments; }
@test "a message without an end" { past endless; }
@test "calls for a locked database whose callers hang up" { past hang_ups; }
@test "1,000 idle, slow and half-written connections stop no launch" { past crowd; }
@test "one user's half-written calls" { needs_root && past hoard; }
@test "one user's waiting calls" { needs_root && past waiters; }
@test "one user's connections, leases, waiters and reservation time" { needs_root && past counts; }

@test "a huge file is refused without being read, and the message gives the limit" {
	huge_file
	run -1 peak_is_small numapin records import "$T/huge"
	[[ $output == *"$T/huge"*"512 MiB"* ]]
	run -1 peak_is_small numapin profiles import "$T/huge"
	[[ $output == *"$T/huge"*"4 MiB"* ]]
	run -1 peak_is_small numapind --check-config --config "$T/huge"
	[[ $output == *"$T/huge"*"1 MiB"* ]]
	run -2 peak_is_small numapin topology --topology "$T/huge"
	[[ $output == *"$T/huge"* ]]
}
