#!/usr/bin/env bats
# Replays each fuzz target's corpus, which needs no clang.

load ../cli/helpers

replay() { TMPDIR=$T "$BUILD/tests/fuzz/$1" "$SOURCE/tests/fuzz/corpus/$1"/*; }

@test "framing and method arguments" { replay calls; }
@test "lists and sizes" { replay values; }
@test "configuration" { replay config; }
@test "imports" { replay imports; }
@test "/proc and cgroup text" { replay kernel; }
@test "model headers" { replay models; }
@test "bundles" { replay bundles; }

@test "NRI" {
	[ -e "$BUILD/numapin-nri" ] || skip "needs protobuf-c"
	replay nri
}
@test "a trial's output" { replay output; }
