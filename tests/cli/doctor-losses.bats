#!/usr/bin/env bats
# numapin doctor on jobs that lose time, on jobs that share cores, and where /proc misleads.
# shellcheck disable=SC2030,SC2031,SC2034  # each test is a process, and doctor.bash uses AS_DOCTOR

load helpers
load doctor
load restless

RUN=(numapin run --no-probe)

setup() {
	common_setup
	use_two_cores
}

@test "overlap: a rival on a firm job's cores is named when no core is idle" {
	admit "${RUN[@]}" --cores 2 -- "$PATIENT" --busy 2
	job=$PID
	admit "$PATIENT" --busy 6 --name rival
	eventually finds_that overlap "$job" "*rival ($PID)*, and no core is idle"
	[[ $FIX_KIND == advice && $FIX == "Stop the other work"* ]]
	json_is '.jobs[0].lost.waiting > 0.3'
}

@test "overlap: a rival is moved to the cores that no lease holds" {
	admit taskset -c "$B" "$PATIENT" --busy 1
	admit "${RUN[@]}" --on-cpus "$A" -- "$PATIENT" --busy 1
	job=$PID
	admit taskset -c "$A" "$PATIENT" --busy 3 --name rival
	eventually finds_that overlap "$job" "*rival ($PID)*"
	# The fix names whatever else was on that core too, so it is not run.
	[[ $FIX == *"taskset -a -p -c "*"$PID"* || $FIX == *" $PID"*"taskset -a -p -c "* ||
		$FIX == Stop* ]]
}

@test "overlap: short-lived rivals, of a job that yields to them" {
	admit "${RUN[@]}" --on-cpus "$A" -- nice -n 19 "$PATIENT" --busy 1
	job=$PID
	background taskset -c "$A" sh -c "while :; do timeout 0.05 '$PATIENT' --busy 3; done" >/dev/null
	eventually finds_that overlap "$job" "*at nice 19 it yields to others"
}

@test "paging: a mapped model that is read from disk again and again" {
	dd if=/dev/urandom of="$T/model.gguf" bs=1M count=16 conv=fsync status=none
	dd if="$T/model.gguf" iflag=nocache count=0 status=none
	(($(fincore -nbo RES "$T/model.gguf") == 0)) || skip "needs a temporary folder on a disk"
	admit taskset -c "$A" "$PATIENT" --map "$T/model.gguf" --evict --scan
	eventually finds_that paging "$PID" "it waits for pages *; it maps 16 MiB of $T/model.gguf"
	discharge "$PID"

	cat "$T/model.gguf" >/dev/null
	admit taskset -c "$A" "$PATIENT" --map "$T/model.gguf" --scan
	is_healthy "$PID"
}

@test "page-faults: memory that is given back and taken again" {
	admit taskset -c "$A" "$PATIENT" --churn
	eventually finds page-faults "$PID"
	[[ $FIX == *MALLOC_MMAP_MAX_=0* ]]
	discharge "$PID"

	admit env MALLOC_MMAP_MAX_=0 taskset -c "$A" "$PATIENT" --churn
	eventually finds page-faults "$PID"
	[[ $FIX == "Have the program reuse its buffers"* ]]
}

@test "page-faults: also where they take under half of the job's time" {
	admit taskset -c "$A" "$PATIENT" --churn --busy 1
	eventually finds_that page-faults "$PID" 'it spends [34]?% of its CPU time*'
}

@test "blocked: a job that waits in the kernel, and one that is stopped" {
	admit "$PATIENT" --block
	eventually finds_that blocked "$PID" "*waits for a disk*"
	discharge "$PID"

	admit taskset -c "$A" "$PATIENT" --busy 1
	kill -STOP "$PID"
	eventually finds_that blocked "$PID" "*is stopped, by a signal or a debugger"
	[[ $FIX == *"kill -CONT $PID"* ]]
	kill -CONT "$PID"
	is_healthy "$PID"
}

spins() { examine "$1" && json_is '.jobs[0].lost.spinning > 0'; }

@test "spinning: a team that waits for its leader is never without a finding" {
	admit env OMP_NUM_THREADS=2 GOMP_SPINCOUNT=infinite "$PATIENT" --lead-team
	examine "$PID"
	[[ $output != *"perf_event_open is refused"* ]] || skip "needs perf_event_open"
	json_is '.unread == []'
	eventually spins "$PID"
	json_is '.jobs[0].lost | .spinning + .waiting >= 0.45'
	# Beside other load, the team is held up as well.
	json_is 'any(.findings[]; .id == "overlap" or .id == "waiting" or .id == "throttled" or
		(.id == "spinning" and (.fix | startswith("Unset GOMP_SPINCOUNT."))))'
}

@test "oversubscribed: a firm lease grows where cores are free, and else the threads give way" {
	start_two_core_service
	admit "${RUN[@]}" --cores 1 -- "$PATIENT" --busy 2
	job=$PID
	start_job --cores 1
	finds oversubscribed "$job"
	[[ $FIX == "Have the program start 1 thread"* ]]
	kill "$PID"
	eventually lease_count_is 1

	finds oversubscribed "$job"
	[ "$FIX" = "numapin repin $job --cores 2" ]
	apply_fix
	session_has_mask "$job" "$AB"
	is_healthy "$job"
}

@test "oversubscribed: threads that live for one operation, as in ollama" {
	admit taskset -c "$A" "$PATIENT" --busy-briefly 4
	eventually finds oversubscribed "$PID"
	discharge "$PID"

	admit taskset -c "$A" "$PATIENT" --busy-briefly 1
	finds_no oversubscribed "$PID"
}

waits_most_of_the_time() { examine "$1" && json_is '.jobs[0].lost.waiting > 0.5'; }

@test "waiting: children that each live for a moment" {
	admit taskset -c "$A" sh -c \
		'echo ready; yes | xargs -n 1 -P 4 awk "BEGIN { while (i++ < 300000); }"'
	eventually waits_most_of_the_time "$PID"
	json_is '.findings != []'
}

@test "advice: a variable that is in force is not advised" {
	admit env OMP_NUM_THREADS=1 taskset -c "$A" "$PATIENT" --load libgomp.so.1 --busy 3
	finds oversubscribed "$PID"
	[[ $FIX_KIND == advice && $FIX == "OMP_NUM_THREADS=1 is in force, so the program"* ]]
}

@test "advice: an inherited limit is named with its source, and the restart drops it" {
	admit env OMP_THREAD_LIMIT=1 sh -c "'$PATIENT' --load libgomp.so.1 --busy 1; :"
	finds serial "$(pgrep -P "$PID")"
	[[ $EVIDENCE == *"OMP_THREAD_LIMIT=1, inherited from sh ($PID)" ]]
	[[ $FIX == "env -u OMP_THREAD_LIMIT numapin run"* ]]
}

@test "advice: an unknown program's own variable is named where it is the count" {
	admit env MY_THREADS=3 OTHER_THREADS=40 taskset -c "$A" "$PATIENT" --busy 3
	finds oversubscribed "$PID"
	[[ $FIX == "Change MY_THREADS=3 to 1."* ]]
}

@test "healthy: a job that lends, and the one that borrows" {
	start_two_core_service
	admit "${RUN[@]}" -- "$PATIENT" --busy 2
	borrower=$PID
	start_job
	eventually lease_is "$borrower" .borrowed_cores 1
	is_healthy "$PID"
	is_healthy "$borrower"
	json_is ".jobs[0] | .cpus == \"$AB\" and .busy_threads == 2"
}

@test "healthy: a background job on free cores and on a loan, and its firm lender" {
	start_two_core_service
	admit "${RUN[@]}" --background -- "$PATIENT" --busy 2
	batch=$PID
	is_healthy "$batch"
	start_job --cores 2
	eventually lease_is "$batch" .borrowed_cores 2
	is_healthy "$batch"
	is_healthy "$PID"
}

@test "starved: a background job is told who holds the cores" {
	start_two_core_service
	admit "${RUN[@]}" --background -- "$PATIENT" --busy 2
	batch=$PID
	admit "${RUN[@]}" --cores 2 --name server -- "$PATIENT" --busy 2
	eventually finds_that starved "$batch" \
		"it runs in the background and no core is free or lent, *held by server ($PID)"
	json_is '[.findings[].id] - ["throttled"] == ["starved"]'
	is_healthy "$PID"
	discharge "$PID"
	eventually is_healthy "$batch"
}

@test "blocked: a frozen job is told from an idle one, and from one that waits for a disk" {
	tried=0
	while read -r type mount; do
		group=$mount/numapin-test-$$
		if [ "$type" = cgroup2 ]; then
			file=cgroup.freeze on=1 off=0
		else
			file=freezer.state on=FROZEN off=THAWED
		fi
		mkdir -p "$group/inner" 2>/dev/null || continue
		admit "$PATIENT" --asleep 1
		echo "$PID" >"$group/inner/cgroup.procs"
		echo $on >"$group/$file"
		finds blocked "$PID" || EVIDENCE=
		echo $off >"$group/$file"
		run numapin doctor "$PID"
		discharge "$PID"
		eventually rmdir "$group/inner" "$group"
		[[ $status == 0 && $output == *"no findings"* && $EVIDENCE == *"/numapin-test-$$ is frozen" ]]
		[[ $FIX == *"writing $off to $group/$file." ]]
		tried=1
	done < <(findmnt -nro FSTYPE,TARGET -t cgroup2; findmnt -nro FSTYPE,TARGET -t cgroup -O freezer)
	((tried)) || skip "cannot make a cgroup"
}

@test "spinning: yielding counts, and other work in the kernel does not" {
	for work in --read --send; do
		admit "$PATIENT" $work $work
		examine "$PID"
		json_is '.jobs[0].lost.spinning == 0'
		discharge "$PID"
	done
	admit "$PATIENT" --yield --yield
	eventually spins "$PID"
}

# with_hidepid LEVEL COMMAND...: as nobody, under a /proc of its own.
with_hidepid() {
	unshare -m sh -c "mount -t proc -o hidepid=$1 proc /proc && exec \"\$@\"" - \
		"${AS_NOBODY[@]}" env NUMAPIN_STATE_DIR="$T/nobody" "${@:2}"
}

@test "hidepid is named as the cause, by doctor and by a service that it blinds" {
	allow_nobody
	cp "$BUILD/numapind" "$T"
	install -d -o 65534 "$T/nobody"
	with_hidepid 2 true || skip "cannot mount /proc"
	admit taskset -c "$A" "$PATIENT" --busy 3
	for level in 1 2; do
		run -1 with_hidepid $level "$T/numapin" doctor "$PID"
		[[ ${lines[0]} == *"/proc hides process $PID: it is mounted with hidepid" ]]
		run --separate-stderr with_hidepid $level "$T/numapin" doctor --json
		json_is 'any(.unread[]; contains("hidepid"))'
		run -0 with_hidepid $level "$T/numapin" run --no-probe --cores 1 -- true
	done

	admit "${AS_NOBODY[@]}" taskset -c "$A" sh -c 'echo ready; while :; do :; done'
	AS_DOCTOR=(with_hidepid 2 env "PATH=$T:$PATH")
	eventually finds_that overlap "$PID" "processes that /proc hides (hidepid) use *"

	export NUMAPIN_SOCKET=$T/nobody/socket
	background unshare -m sh -c 'mount -t proc -o hidepid=2 proc /proc && exec "$@"' - \
		"${AS_NOBODY[@]}" "$T/numapind" --socket "$NUMAPIN_SOCKET" --no-background-probe \
		--state-dir "$T/nobody/service"
	eventually service_answers
	run -125 "${RUN[@]}" -- true
	[[ $output == *"from numapind: it is mounted with hidepid"* ]]
}

@test "the /proc of another pid namespace is named as the cause" {
	unshare -pf true || skip "cannot make a pid namespace"
	for command in "run --no-probe -- true" doctor "doctor 1" "repin 1 --cores 1" "unpin 1" \
		"tune -- true"; do
		# shellcheck disable=SC2086  # several words
		run ! unshare -pf numapin $command
		((status == 1 || status == 125))
		[[ $output == *"/proc is that of another pid namespace"*--mount-proc* ]]
	done
	run -0 unshare -pf numapin status
	[[ $output == *"/proc is that of another pid namespace"* ]]
	run -0 unshare -pf --mount-proc "${RUN[@]}" -- true
}
