#!/usr/bin/env bats
# numapin repin and unpin, as far as one node shows them. tests/guest/repin.bats has the pages.
# shellcheck disable=SC2016  # jq expands the quoted text

load helpers
load restless

setup() {
	common_setup
	use_two_cores
	ignore_load
}

# call METHOD PARAMETERS: what any Varlink client would get.
call() {
	printf '{"method":"io.numapin.Manager.%s","parameters":%s}\0' "$1" "$2" |
		socat -t 30 - "UNIX-CONNECT:$NUMAPIN_SOCKET" | tr -d '\0'
}

@test "a running process is adopted with all its threads and children, and unpin gives it back" {
	start_ready sh -c "taskset -c $A '$RESTLESS' --idle 5; true"
	run -0 --separate-stderr numapin repin "$PID" --on-cpus "$B" --json
	json_is --arg b "$B" '.placements[0] | .cpus == $b and .kind == "firm" and .lease != null'
	json_is '.thread_count == 7 and (.pids | length) == 2 and .skipped == [] and .basis != null'
	json_is '.pages | has("moved") and has("shared") and has("left")'
	session_has_mask "$PID" "$B"
	lease_is "$PID" '"\(.name) \(.cpus)"' "sh $B"

	numapin repin "$PID" --on-cpus "$A"
	lease_count_is 1
	run -0 numapin unpin "$PID"
	[[ $output == "Unpinned 7 threads of 2 processes"* ]]
	has_mask "$PID" "$AB"
	[ "$(masks_by_thread "$(pgrep -P "$PID")")" = "$A $A $A $A $A $A" ]
	lease_count_is 0
	run -1 numapin unpin "$PID"
	[[ $output == *"has no lease"* ]]
}

@test "instances stay when their launcher is named, and it says so" {
	background numapin run --no-probe --cores 1 --instances 2 -- "$RESTLESS" >"$T/ready"
	eventually both_are_ready
	run -0 numapin repin "$PID" --on-cpus "$A" --elastic
	[[ $output == *"children with leases of their own stay where they are (2, "* ]]
	[ "$(for child in $(pgrep -P "$PID"); do masks_by_thread "$child"; done | sort -n | xargs)" = "$A $B" ]
}

both_are_ready() { [ "$(grep -c ready "$T/ready")" = 2 ]; }

@test "the help offers no option that repin refuses" {
	run -0 numapin repin --help
	[[ $output == *--memory* && $output != *--instances* && $output != *--mem-policy* ]]
}

moves_a_growing_tree() {
	start_ready "$RESTLESS" --relay 8 --fork 2
	for cpu in "$A" "$B" "$A" "$B"; do
		numapin repin "$PID" --on-cpus "$cpu" --force
		"$@" session_has_mask "$PID" "$cpu"
	done
	numapin unpin "$PID"
	session_has_mask "$PID" "$AB"
}

@test "a tree that keeps creating threads and children converges, with no monitor to help" {
	moves_a_growing_tree
}

@test "such a tree converges through the service too" {
	start_two_core_service
	moves_a_growing_tree eventually
}

@test "threads that have a core each keep one, and get their own back from unpin" {
	start_ready "$RESTLESS" --pin "$B" --pin "$A"
	numapin repin "$PID" --cores 2
	[ "$(masks_by_thread "$PID")" = "$AB $B $A" ]
	numapin repin "$PID" --on-cpus "$A"
	[ "$(masks_by_thread "$PID")" = "$A $A $A" ]
	numapin unpin "$PID"
	[ "$(masks_by_thread "$PID")" = "$AB $B $A" ]
}

@test "a launched job keeps its lease when it is moved, also when a child is named" {
	local lease
	start_two_core_service
	start_ready numapin run --no-probe --on-cpus "$A" -- sh -c "'$RESTLESS' --idle 2; true"
	lease=$(lease_of "$PID" .lease)
	run -0 numapin repin "$(pgrep -P "$PID")" --cores 2
	[[ $output == *"runs in the lease of process $PID"* ]]
	session_has_mask "$PID" "$AB"
	lease_is "$PID" '"\(.lease) \(.cpus) \(.threads)"' "$lease $AB 1"

	numapin repin "$PID" --on-cpus "$B"
	numapin run --no-probe --on-cpus "$A" -- true
	numapin unpin "$PID"
	session_has_mask "$PID" "$AB"
}

@test "a lease that is nested in the job's follows it" {
	local inner
	start_ready numapin run --no-probe --on-cpus "$A" -- \
		sh -c "numapin run --no-probe --cores 1 -- '$RESTLESS' --idle 1; true"
	inner=$(pgrep -s "$PID" -x restless)
	numapin repin "$PID" --on-cpus "$B"
	session_has_mask "$PID" "$B"
	lease_is "$inner" .cpus "$B"
}

@test "without a size it gets a core for each busy thread" {
	start_ready "$RESTLESS" --idle 20 --busy 1
	run -0 --separate-stderr numapin repin "$PID" --json
	json_is '.busy_threads == 1 and .placements[0].cores == 1'
	kill "$PID"
	eventually lease_count_is 0

	start_ready taskset -c "$A" "$RESTLESS" --idle 20 --busy 2
	run -0 --separate-stderr numapin repin "$PID" --on-nodes "$(numapin plan --json | jq -r '.placements[0].mems')" --json
	json_is '.busy_threads == 2 and .placements[0].cores == 2'
}

@test "without a size an idle job keeps its width, as far as there is room" {
	start_ready "$RESTLESS" --idle 3
	local job=$PID
	numapin repin "$job"
	lease_is "$job" '"\(.kind) \(.cpus)"' "firm $AB"
	numapin unpin "$job"
	start_job --on-cpus "$A"
	numapin repin "$job"
	lease_is "$job" '"\(.kind) \(.cpus)"' "firm $B"
}

@test "shrinking below the busy threads is refused, unless it is forced or the job is elastic" {
	start_ready "$RESTLESS" --busy 2
	run -1 numapin repin "$PID" --on-cpus "$A"
	[[ $output == *"2 busy threads and would get 1 CPU"*"25 times slower"*--force* ]]
	session_has_mask "$PID" "$AB"
	lease_count_is 0
	numapin repin "$PID" --on-cpus "$A" --force
	# That is no longer a shrink.
	numapin repin "$PID" --on-cpus "$B"
	kill "$PID"
	eventually lease_count_is 0

	start_ready numapin run --no-probe -- "$RESTLESS" --busy 2
	numapin repin "$PID" --on-cpus "$B"
	session_has_mask "$PID" "$B"
}

@test "it takes cores from an elastic job, and none from a firm one" {
	local elastic firm
	start_job
	elastic=$PID
	start_ready "$RESTLESS"
	firm=$PID
	numapin repin "$firm" --on-cpus "$A"
	has_mask "$elastic" "$B"
	start_ready "$RESTLESS"
	run -75 numapin repin "$PID" --on-cpus "$A"
	has_mask "$PID" "$AB"
	has_mask "$firm" "$A"
}

@test "it takes up a reservation, in place of a lease that the job had" {
	local lease
	start_job --on-cpus "$A"
	lease=$(numapin reserve --on-cpus "$B" --json | jq -r '.placements[0].lease')
	run -2 numapin repin "$PID" --lease "$lease" --cores 1
	numapin repin "$PID" --lease "$lease"
	has_mask "$PID" "$B"
	run -0 numapin status --json
	json_is --arg id "$lease" --argjson pid "$PID" \
		'.leases | map([.lease, .state, .pid, .name, .expires_in]) == [[$id, "running", $pid, "sleep", null]]'
	run -2 numapin repin "$PID" --lease "$lease"
	kill "$PID"
	eventually lease_count_is 0
}

@test "after a failure half way, the masks and the lease are as they were" {
	# The kernel refuses the third thread. LeakSanitizer cannot run under a tracer.
	local failing=(env "ASAN_OPTIONS=${ASAN_OPTIONS-}:detect_leaks=0" strace -f -o "$T/trace"
		-e trace=sched_setaffinity -e inject=sched_setaffinity:error=EBUSY:when=3)
	strace -o /dev/null true || skip "needs strace"
	start_ready "$RESTLESS" --pin "$A" --idle 2
	run -1 "${failing[@]}" numapin repin "$PID" --on-cpus "$B"
	[[ $output == *"cannot move thread"*"as it was"* ]]
	[ "$(masks_by_thread "$PID")" = "$AB $A $AB $AB" ]
	lease_count_is 0

	numapin repin "$PID" --on-cpus "$A"
	run -1 "${failing[@]}" numapin repin "$PID" --on-cpus "$B"
	session_has_mask "$PID" "$A"
	lease_is "$PID" .cpus "$A"
}

@test "a process whose main thread has exited is still moved" {
	start_ready "$RESTLESS" --idle 2 --leave
	eventually grep -q '^State:.Z' "/proc/$PID/status"
	numapin repin "$PID" --on-cpus "$B"
	[[ $(masks_by_thread "$PID") == *" $B $B" ]]
}

@test "what is no running process is refused, and nothing moves" {
	local zombie
	start_two_core_service
	background sh -c 'sleep 0.1 & exec sleep 600'
	eventually pgrep -P "$PID" -r Z
	zombie=$(pgrep -P "$PID")
	run -1 numapin repin "$zombie" --cores 1
	[[ $output == *zombie* ]]

	start_ready "$RESTLESS" --idle 1
	run -1 numapin repin "$(find "/proc/$PID/task" -mindepth 1 -maxdepth 1 -printf '%f\n' | tail -1)"
	[[ $output == *"a thread of process $PID"* ]]
	run -1 numapin repin 2147483647 --cores 1
	[[ $output == *"there is no process 2147483647"* ]]
	run -1 numapin repin "$SERVICE_PID" --cores 1
	for bad in 0 -1 x 1.5 ''; do
		run -2 numapin repin -- "$bad"
		run -2 numapin unpin -- "$bad"
	done
	run -2 numapin repin "$PID" --instances 2
	run -2 numapin repin "$PID" --mem-policy bind

	run -0 call Repin '{"pid": 0, "request": {"cores": 1}}'
	json_is '.error | endswith("InvalidRequest")'
	run -0 call Repin "{\"pid\": $PID, \"start_time\": 1, \"request\": {\"cores\": 1}}"
	json_is '(.error | endswith("NoSuchProcess")) and (.parameters.message | test("another has its pid"))'
	session_has_mask "$PID" "$AB"
	has_mask "$SERVICE_PID" "$AB"
	lease_count_is 0
}

@test "any Varlink caller can re-pin, and the service keeps what it adopts in place" {
	start_two_core_service
	start_ready "$RESTLESS" --stray "$A"
	run -0 call Repin "{\"pid\": $PID, \"request\": {\"on_cpus\": \"$B\"}}"
	json_is --argjson pid "$PID" '.parameters.pids == [$pid]'
	session_has_mask "$PID" "$B"
	kill -USR1 "$PID"
	eventually lease_is "$PID" .repairs 1
	session_has_mask "$PID" "$B"

	call CountMigration "{\"lease\": \"$(lease_of "$PID" .lease)\", \"bytes\": 8192}"
	run -0 numapin status --json
	json_is '.migrated_bytes == 8192'
}

@test "a service that simulates a machine moves nothing" {
	start_service --topology "$XEON"
	start_ready "$RESTLESS"
	run -1 numapin repin "$PID" --cores 1
	[[ $output == *simulates* ]]
	has_mask "$PID" "$AB"
}

@test "a model counts toward the memory that is booked, each of its files once" {
	mkdir -p "$T/model/"{blobs,snapshots/main,.git}
	head -c 3M /dev/zero | tee "$T/model/.git/copy" >"$T/model/blobs/weights"
	head -c 1M /dev/zero >"$T/model/blobs/more"
	ln -s ../../blobs/weights "$T/model/snapshots/main/model.safetensors"
	ln -s .. "$T/model/snapshots/loop"
	ln -s missing "$T/model/dangling"
	mkfifo "$T/model/pipe"

	run -0 --separate-stderr numapin plan --model "$T/model" --memory 2M --json
	json_is '.placements[0].memory == 6 * 1048576'
	start_job --cores 1 --model "$T/model/snapshots/main"
	lease_is "$PID" .memory $((3 << 20))
}

@test "a model that cannot be read stops the launch" {
	mkfifo "$T/pipe"
	run -125 numapin run --model "$T/absent" -- touch "$T/ran"
	[ "$output" = "numapin: cannot read the model $T/absent: No such file or directory" ]
	run -125 numapin run --model "$T/pipe" -- touch "$T/ran"
	[[ $output == *"neither a file nor a folder" ]]
	run -2 numapin plan --model ''
	[ ! -e "$T/ran" ]
}

@test "a process of root's that only acts as the caller is not the caller's to move" {
	local nobody=(setpriv --reuid=65534 --regid=65534 --clear-groups)
	"${nobody[@]}" true || skip "needs root"
	start_service
	cp "$BUILD/numapin" "$T/numapin"
	chmod a+x "$BATS_RUN_TMPDIR" "$T/.." "$T"
	background setpriv --euid=65534 sleep 600
	eventually is_named "$PID" sleep
	run -1 "${nobody[@]}" taskset -pc "$A" "$PID"
	run -1 "${nobody[@]}" "$T/numapin" repin "$PID" --on-cpus "$A"
	[[ $output == *"another user's"* ]]
	has_mask "$PID" "$AB"

	background "${nobody[@]}" sleep 600
	eventually is_named "$PID" sleep
	run -0 "${nobody[@]}" "$T/numapin" repin "$PID" --on-cpus "$A"
	has_mask "$PID" "$A"
}
