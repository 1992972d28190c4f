#!/usr/bin/env bats
# The interface, as the varlink package from PyPI sees it.

load helpers

INTERFACE=$SOURCE/daemon/api/io.numapin.Manager.varlink
# What clients may have been written against. Replace it at each release.
RELEASED=$SOURCE/tests/data/io.numapin.Manager.varlink

need_varlink() {
	for PYTHON in "${NUMAPIN_TEST_PYTHON-}" python3; do
		"$PYTHON" -c 'import varlink' 2>/dev/null && return
	done
	skip "needs a NUMAPIN_TEST_PYTHON with the varlink package"
}

peer() { "$PYTHON" "$SOURCE/tests/cli/programs/varlink-peer.py" "$@"; }

@test "the client introspects the service and calls every method, and every reply has its type" {
	need_varlink
	start_service
	peer call "$NUMAPIN_SOCKET"
}

@test "the interface only adds to the released one" {
	need_varlink
	peer compare "$RELEASED" "$INTERFACE"
}

@test "the comparison tells an addition from a break" {
	need_varlink
	compare_after() { peer compare "$RELEASED" <(sed "$1" "$RELEASED"); }
	run -0 compare_after 's/^type Budget (/&more: ?int, /; s/^type Lease (/&more: int, /'
	run -1 compare_after '/^method Release/d'
	[[ $output == *'Release in is gone'* ]]
	run -1 compare_after 's/^type Budget (/&more: int, /'
	[ "$output" = 'Budget: the new more is not optional' ]
	run -1 compare_after 's/quota: ?float/quota: ?int/'
	[ "$output" = 'Budget: quota was ?float, and is ?int' ]
}

@test "numapin-varlink(7) names every method, type, error and field" {
	grep -v '^ *#' "$INTERFACE" | grep -oP '^(method|type|error) \K\w+|\w+(?=:)' >"$T/names"
	grep -oP '\w+' "$SOURCE/man/numapin-varlink.7" >"$T/words"
	grep -qx Reserve "$T/names"
	run -1 grep -vxFf "$T/words" "$T/names"
}

@test "the client of docs/recipes.md has 15 lines at most, and runs a job on its reservation" {
	need_varlink
	start_service
	awk '/^```/ { inside = /^```python/; next } inside' "$SOURCE/docs/recipes.md" |
		sed "s|/run/numapin/numapin.sock|$NUMAPIN_SOCKET|; s/\"cores\": 8/\"cores\": 1/" >"$T/recipe.py"
	(($(wc -l <"$T/recipe.py") <= 15))
	grep -qF "unix:$NUMAPIN_SOCKET" "$T/recipe.py"
	# The recipe gives no budget, so the job must be free to use the whole host.
	[ "$(mask_of $$)" = "$(</sys/devices/system/cpu/online)" ] || skip "needs every CPU"
	run -0 "$PYTHON" "$T/recipe.py" numapin status --json
	output=${output#*$'\n'}
	json_is '.leases | map([.state, .cores]) == [["running", 1]]'
}
