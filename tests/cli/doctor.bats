#!/usr/bin/env bats
# numapin doctor, for faults that show on two cores beside other load. The guest has the rest.
# shellcheck disable=SC2030,SC2031,SC2034  # each test is a process, and doctor.bash uses AS_DOCTOR

load helpers
load doctor
load restless

setup() {
	common_setup
	use_two_cores
	LLVM_OPENMP=$(PATH=$PATH:/sbin ldconfig -p | awk '$1 == "libomp.so.5" { print $NF; exit }')
}

@test "an idle job has no findings, and doctor leaves nothing behind" {
	admit "$PATIENT" --asleep 30
	run -0 numapin doctor "$PID"
	[ "${lines[0]}" = "patient ($PID): 31 threads, 0 busy, on CPUs $AB" ]
	[ "${lines[1]}" = "no findings" ]
	[ ! -e "$NUMAPIN_STATE_DIR" ]
	has_mask "$PID" "$AB"
}

@test "busy jobs that fit are healthy, whether they pin their threads or not" {
	admit numapin run --no-probe --cores 2 -- "$PATIENT" --busy-on "$A" --busy-on "$B" --asleep 30
	is_healthy "$PID"
	json_is '.jobs[0] | .busy_threads == 2 and .lease != null'
	discharge "$PID"
	admit taskset -c "$B" "$PATIENT" --busy 1
	is_healthy "$PID"
}

# Beside other load the orphan may not be among the busiest, which doctor picks by itself.
judges_unnamed() {
	examine && json_is --arg lease "$2" "any(.jobs[]; .pid == $1 and .lease == \$lease)"
}

orphan_is_in_its_lease() {
	admit numapin run --no-probe --cores 1 -- sh -c "env -i '$PATIENT' --busy 1 & echo \$! >'$T/orphan'; sleep 1.5"
	eventually is_gone "$PID"
	lease=$(numapin status --json | json_value '.leases[0].lease')
	examine "$(<"$T/orphan")"
	json_is ".jobs | map([.lease, .busy_threads]) == [[\"$lease\", 1]]"
	eventually judges_unnamed "$(<"$T/orphan")" "$lease"
}

@test "an orphan with an empty environment is in its lease, embedded" { orphan_is_in_its_lease; }

@test "an orphan with an empty environment is in its lease, with the service" {
	start_service
	orphan_is_in_its_lease
}

@test "the process that took a lease stands for its orphans too" {
	admit numapin run --no-probe --cores 1 -- sh -c "(env -i setsid '$PATIENT' --busy 1 & echo \$! >>'$T/started'); exec sleep 600"
	examine "$PID"
	json_is '.jobs | map([.process_count, .busy_threads]) == [[2, 1]]'
}

@test "children that start during the sample are in their lease" {
	start_service
	admit numapin run --no-probe --cores 1 -- sh -c 'echo ready; while :; do sleep 0.3 & sleep 0.1; done'
	examine "$PID"
	json_is '.jobs | length == 1 and .[0].lease != null and .[0].process_count > 1'
}

@test "a shell that runs doctor is judged without doctor's embedded numapind" {
	run sh -c 'numapin doctor --json $$; :'
	json_is '.jobs | map(.process_count) == [1]'
}

@test "oversubscribed: a restart with the printed command fits the threads" {
	admit env OMP_NUM_THREADS=4 taskset -c "$B" "$PATIENT" --load libgomp.so.1 --busy-team
	finds oversubscribed "$PID"
	[[ $EVIDENCE == "4.0 threads are runnable"*"CPU $B;"*OMP_NUM_THREADS=4 ]]
	[[ $ADVICE == "GNU OpenMP takes OMP_NUM_THREADS=1"* ]]
	apply_restart OMP_NUM_THREADS=4
	has_mask "$PID" "$B"
	is_healthy "$PID"
	json_is '.jobs[0].busy_threads == 1'
}

@test "oversubscribed: children count, and an unknown runtime gets advice" {
	admit sh -c "'$PATIENT' --busy 2 >/dev/null & '$PATIENT' --busy 2"
	eventually finds oversubscribed "$PID"
	json_is '.jobs[0] | .process_count >= 2 and .busy_threads == 4'
	[[ $FIX_KIND == advice && $FIX == *"start 1 thread;"* ]]
}

@test "stacked: threads that inherit OpenMP's binding" {
	admit env OMP_PROC_BIND=close "$PATIENT" --load libgomp.so.1 --busy 2
	finds stacked "$PID"
	[[ $EVIDENCE == *"CPU $A, though the job has CPUs $AB; the cause is OMP_PROC_BIND=close" ]]
	json_is 'all(.findings[]; .id != "oversubscribed")'
	apply_fix
	is_healthy "$PID"
}

@test "stacked: children on one CPU of a lease" {
	admit numapin run --no-probe --cores 2 -- sh -c \
		"'$PATIENT' --busy-on $A >/dev/null & '$PATIENT' --busy-on $A; :"
	eventually finds stacked "$PID"
	apply_fix
	is_healthy "$PID"
}

@test "escaped: a thread outside its lease" {
	admit numapin run --no-probe --on-cpus "$A" -- "$PATIENT" --busy-on "$B"
	finds escaped "$PID"
	[ "$EVIDENCE" = "1 thread may run on CPU $B, outside its lease of CPU $A" ]
	apply_fix
	is_healthy "$PID"
}

@test "escaped: a worker that left the mask of taskset, but not a program that pins itself" {
	admit env _=/usr/bin/taskset taskset -c "$A" "$PATIENT" --busy-on "$B"
	finds escaped "$PID"
	apply_fix
	is_healthy "$PID"
	discharge "$PID"

	admit "$PATIENT" --busy-on "$B"
	taskset -p -c "$A" "$PID"
	finds_no escaped "$PID"
}

@test "serial: one busy thread, and the variable where that is the cause" {
	admit "$PATIENT" --busy 1 --asleep 5
	finds serial "$PID"
	[[ $EVIDENCE == "one of its 7 threads"*"the limit is in the program"* && $FIX_KIND == advice ]]
	discharge "$PID"

	admit env OMP_NUM_THREADS=1 "$PATIENT" --load libgomp.so.1 --busy-team
	finds serial "$PID"
	[[ $EVIDENCE == *OMP_NUM_THREADS=1 ]]
	apply_restart OMP_NUM_THREADS=1
	finds_no serial "$PID"
}

@test "duplicate-openmp: GNU's and LLVM's, until one name leads to the other" {
	[ -n "$LLVM_OPENMP" ] || skip "needs libomp5"
	admit "$PATIENT" --load libgomp.so.1 --load libomp.so.5
	is_healthy "$PID"
	admit "$PATIENT" --load libgomp.so.1 --load libomp.so.5 --asleep 2
	finds duplicate-openmp "$PID"
	json_is '.jobs[0].runtimes == ["LLVM OpenMP", "GNU OpenMP"]'
	[[ $FIX == *"make /"*/libgomp.so.1*" a link to $(realpath "$LLVM_OPENMP")." ]]

	ln -s "$LLVM_OPENMP" "$T/libgomp.so.1"
	admit env LD_LIBRARY_PATH="$T" "$PATIENT" --load libgomp.so.1 --load libomp.so.5 --asleep 2
	is_healthy "$PID"
}

@test "a runtime that is only loaded is not named, and the file that works is" {
	admit taskset -c "$A" "$PATIENT" --load libgomp.so.1 --busy 3
	finds oversubscribed "$PID"
	[[ $EVIDENCE$FIX$ADVICE != *OpenMP* ]]
	json_is '.unread != [] or (.jobs[0].hot_file | endswith("/patient"))'
}

@test "narrowed: it names who has the job's cores, and the option that changes that" {
	ignore_load
	start_two_core_service
	admit numapin run --no-probe -- "$PATIENT" --busy 2
	local job=$PID
	finds_no narrowed "$job"
	start_job --cores 1 --name holder
	eventually finds_that narrowed "$job" '*1 of the 2 cores*50% of its speed; the rest went to holder (firm *'
	[[ $FIX == "Give holder fewer --cores"*"--min-cores 2"* ]]
	discharge "$PID"
	admit numapin run --no-probe --name rival -- "$PATIENT" --busy 2
	eventually finds_that narrowed "$job" '*went to rival (elastic *'
	[[ $FIX == *"numapin repin $job --weight 1000"* ]]
}

# import_speeds WORKLOAD FP32 BF16: records in GFLOP/s for one core.
import_speeds() {
	numapin topology --json | jq --arg cpu "$A" --arg workload "$1" "
		.fingerprint as \$host | {measurements: [[\"fp32\", $2], [\"bf16\", $3]] | map({
			fingerprint: \$host, \$workload, shape: \"128x3072x768\", dtype: .[0], cpus: \$cpu,
			cores: 1, threads: 1, instances: 1, gflops: .[1]})}" >"$T/records.json"
	numapin records import "$T/records.json"
}

@test "bf16-emulated: by the records of the job's own class" {
	import_speeds encoder 80 20
	import_speeds decode 10 25
	admit numapin run --no-probe --cores 1 --dtype bf16 --workload decode -- "$PATIENT"
	is_healthy "$PID"
	discharge "$PID"

	admit numapin run --no-probe --cores 1 --dtype bf16 -- "$PATIENT"
	finds bf16-emulated "$PID"
	[[ $EVIDENCE == *"fp32 was 4.0 times as fast"* ]]
	apply_restart
	is_healthy "$PID"
}

@test "bf16-emulated: after a real probe of a CPU without bf16" {
	export ONEDNN_MAX_CPU_ISA=AVX2
	admit numapin run --no-probe --cores 1 --dtype bf16 --shape 8x64x64 -- "$PATIENT"
	is_healthy "$PID"
	json_is '.unread[0] | contains("no records compare")'
	numapin probe --shape 8x64x64
	finds bf16-emulated "$PID"
	[[ $EVIDENCE == *"no matmul on this CPU" ]]
	apply_restart
	is_healthy "$PID"
}

@test "the worst finding comes first" {
	[ -n "$LLVM_OPENMP" ] || skip "needs libomp5"
	admit taskset -c "$A" "$PATIENT" --load libgomp.so.1 --load libomp.so.5 --busy 4
	examine "$PID"
	json_is '[.findings[].id] - ["overlap", "throttled"] == ["oversubscribed", "duplicate-openmp"]'
	json_is '[.findings[].weight] | . == (sort | reverse)'
}

@test "names and arguments break neither the terminal nor the JSON" {
	admit env OMP_NUM_THREADS=2 taskset -c "$A" "$PATIENT" --load libgomp.so.1 --busy 2 --name $'a) \e[2J\n\xff\xc2\x9b"'
	finds oversubscribed "$PID"
	json_is '.jobs[0].name == "a) \u001b[2J\n\ufffd\u009b\""'
	[[ $FIX_KIND == advice && $FIX == *" -- COMMAND"* ]]
	LC_ALL=C run -1 grep -P '[^ -~]' <<<"$output"

	run -3 numapin doctor "$PID"
	[[ ${lines[0]} == 'a) \x1b[2J\x0a'*'\xc2\x9b" ('* ]]
	iconv -f UTF-8 -t UTF-8 <<<"$output" >/dev/null
	LC_ALL=C run -1 grep -P '[\x00-\x1f\x7f]|\xc2[\x80-\x9f]' <<<"$output"
}

@test "arguments that mean something to a shell survive the restart" {
	admit taskset -c "$A" env OMP_NUM_THREADS=3 "$PATIENT" --load libgomp.so.1 --busy-team \
		--name "it's \$(id) *;"
	finds oversubscribed "$PID"
	apply_restart
	is_named "$PID" "it's \$(id) *;"
}

sleeps_in_sample() { [[ $(<"/proc/$1/wchan") == *nanosleep* ]]; }

@test "a process that exits meanwhile gives valid JSON and one line" {
	background sleep 600
	job=$PID
	PATIENCE=5 eventually sleeps_in_sample "$job" || skip "the kernel hides wchan"
	background numapin doctor --json "$job" >"$T/out" 2>"$T/err"
	# A doctor that ends before it samples has no program any more, which fails the test.
	until sleeps_in_sample "$PID"; do [ -e "/proc/$PID/exe" ]; done
	discharge "$job"
	status=0
	wait "$PID" || status=$?
	output=$(<"$T/out")
	json_is ".exited and .findings == [] and $status == 1"
	[ "$(<"$T/err")" = "numapin: process $job exited while it was watched" ]
}

@test "children that come and go do not disturb it" {
	background sh -c 'while :; do sleep 0.01 & /bin/true; done'
	examine "$PID"
	json_is ".jobs[0].pid == $PID and .unread == []"
}

@test "2,000 threads are all seen, and a thread's id stands for its process" {
	admit "$PATIENT" --asleep 1999
	threads=("/proc/$PID/task/"*)
	is_healthy "${threads[1000]##*/}"
	json_is ".jobs[0] | .thread_count == 2000 and .pid == $PID"
}

@test "a bad pid gets one line" {
	run -2 numapin doctor 0
	run -2 numapin doctor 12x
	run -2 numapin doctor 1 2
	run -1 numapin doctor 2147483647
	[ "$output" = "numapin: there is no process 2147483647" ]
	background sh -c 'true & exec sleep 600'
	eventually pgrep -r Z -P "$PID"
	run -1 numapin doctor "$(pgrep -P "$PID")"
	[[ $output == *"has exited" ]]
}

@test "it works when the service is away or simulates, and says so" {
	admit taskset -c "$A" "$PATIENT" --busy 2
	job=$PID
	NUMAPIN_SOCKET=$T/absent finds oversubscribed "$job"
	json_is '.unread[0] | startswith("leases and records: no service answers")'
	start_service --topology "$XEON"
	finds oversubscribed "$job"
	json_is '.unread[0] | contains("simulates")'
}

@test "without a pid it checks the host, and then the busiest processes" {
	admit "$PATIENT" --busy 12
	finds oversubscribed
	json_is "any(.findings[]; .id == \"oversubscribed\" and .pid == $PID)"
	json_is '[.checks[].id] == ["amx", "governor", "numa-balancing", "huge-pages", "numad",
		"tuned", "records", "memory-policy", "service", "unmanaged"]'
	json_is '.checks[-3:] | all(.ok)'
}

@test "host: refused memory-policy calls, and a service that is away" {
	AS_DOCTOR=("$BUILD/tests/cli/programs/refuse-mempolicy")
	export NUMAPIN_SOCKET=$T/socket
	finds memory-policy
	json_is 'any(.findings[]; .id == "service")'
	start_service
	AS_DOCTOR=()
	finds_no service
	json_is 'all(.findings[]; .id != "memory-policy")'
}

@test "host: records of another kernel are stale until a probe" {
	# That bf16 is unsupported is one result which no load can disturb.
	export ONEDNN_MAX_CPU_ISA=AVX2
	import_speeds encoder 80 20
	jq '.measurements[1].kernel = "4.19.0"' "$T/records.json" >"$T/old.json"
	numapin records import "$T/old.json"
	finds records
	[[ $EVIDENCE == "1 of 2 records was"* && $FIX == "numapin probe --workload encoder" ]]
	apply_fix
	finds_no records
}
