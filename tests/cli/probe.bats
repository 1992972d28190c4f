#!/usr/bin/env bats
# numapin probe, the first launch and the background probe, with the real numapin-probe.
# shellcheck disable=SC2154  # bats sets stderr

load helpers

TINY=(--shape 16x64x32 --dtype fp32)
MEASURED='(.status == "ok" or .status == "disturbed") and .gflops > 0'
AS_NOBODY=(setpriv --reuid=65534 --regid=65534 --clear-groups)

# The probe logs its arguments in $T/calls. After `once hang [ARGUMENTS]`, `once crash` or
# `once nonsense`, one measurement does that.
setup() {
	common_setup
	use_two_cores
	export NUMAPIN_PROBE=$T/probe
	: >"$T/calls"
	mkdir "$T/orders"
	cat >"$NUMAPIN_PROBE" <<-SCRIPT
		#!/bin/bash
		[ "\$1" != --version ] || exec "$BUILD/numapin-probe" --version
		echo "\$*" >>"$T/calls"
		rm "$T/orders/crash" 2>/dev/null && ulimit -c 0 && kill -ILL \$\$
		rm "$T/orders/nonsense" 2>/dev/null && exec echo '{"status": "ok"'
		grep -qsFf "$T/orders/hang" <<<"\$*" && rm "$T/orders/hang" &&
			echo \$\$ >"$T/orders/hung" && set -- "\$@" --duration 10m
		exec "$BUILD/numapin-probe" --duration 5ms "\$@"
	SCRIPT
	chmod +x "$NUMAPIN_PROBE"
}

once() { echo "${2-}" >"$T/orders/$1"; }
call_count() { wc -l <"$T/calls"; }
cpus_probed() { cut -d' ' -f2 "$T/calls" | tail -n "+${1-1}" | sort -u | xargs; }
records() { run -0 --separate-stderr numapin records --json "$@"; }
launch() { run -0 --separate-stderr numapin run --verbose "$@" -- true; }
configure() { printf '%s\n' "$@" >"$T/conf" && export NUMAPIN_CONFIG=$T/conf; }

# Sets HUNG and INSTANCE, the two processes of the measurement.
await_hang() {
	eventually test -s "$T/orders/hung"
	HUNG=$(<"$T/orders/hung")
	eventually is_named "$HUNG" numapin-probe
	eventually pgrep -P "$HUNG"
	INSTANCE=$(pgrep -P "$HUNG")
}

# rewrite_records FILTER: changes each stored measurement.
rewrite_records() {
	numapin records --json | jq ".measurements[] |= ($1)" >"$T/records.json"
	numapin records forget
	numapin records import "$T/records.json"
}

start_probing_service() {
	export NUMAPIN_SOCKET=$T/socket
	: >"$T/service.log"
	background numapind --socket "$NUMAPIN_SOCKET" --state-dir "$T/service" 2>>"$T/service.log"
	SERVICE_PID=$PID
	eventually service_answers
}

stop_service() { kill "$SERVICE_PID" && wait "$SERVICE_PID"; }

share_with_nobody() {
	((EUID == 0)) || skip "needs root, to act as another user"
	# The build may lie in a home that others cannot enter.
	mkdir "$T/bin"
	cp "$BUILD"/numapin{,d,-probe} "$T/bin"
	PATH=$T/bin:$PATH
	local script
	script=$(<"$NUMAPIN_PROBE")
	echo "${script//"$BUILD/numapin-probe"/"$T/bin/numapin-probe"}" >"$NUMAPIN_PROBE"
	chmod a+x "$BATS_RUN_TMPDIR" "${T%/*}"
	chmod -R a+rwX "$T"
	"${AS_NOBODY[@]}" numapin-probe --version >/dev/null || skip "others cannot run the build"
}

@test "a full probe measures each class in each precision, and the records plan the next launch" {
	run -0 --separate-stderr numapin probe --json --time-limit 10m
	json_is '.complete and ([.measurements[] | [.workload, .dtype]] | unique | length) == 12'
	json_is '[.measurements[] | select(.dtype == "fp32")] | all('"$MEASURED"' and .create_us > 0
		and .parallel_us > 0 and .implementation != "" and .onednn != "" and .budget_cores == 2)'
	json_is '[.measurements[] | select(.workload == "batch" and .dtype == "fp32")
		| [.instances, .threads]] | sort == [[1, 1], [1, 2], [2, 1]]'
	json_is '[.verdicts[].workload] == ["small", "decode", "encoder", "batch"]'
	grep -q -- '--shape 8x256x256 .*--changing' "$T/calls"
	grep -qE -- '--shape 1x4096x4096 .*--rotate [0-9]{8}' "$T/calls"
	grep -qE -- '--shape 128x3072x768 .*--rotate [1-9].* --rewrite' "$T/calls"
	count=$(call_count)
	launch
	[[ $stderr == *"basis: probe"* && $(call_count) == "$count" ]]
}

@test "a list of precisions is probed, chosen from, listed and forgotten" {
	launch --shape 16x64x32 --dtype fp32,int8
	[[ $stderr == *"It computes in "@(fp32|int8)* ]]
	records --dtype auto
	json_is '[.measurements[].dtype] | unique == ["fp32"]'
	numapin records forget --dtype bf16,fp32
	records
	json_is '[.measurements[].dtype] | unique == ["int8"]'
}

@test "records of an older method plan jobs until a launch has measured them again" {
	launch "${TINY[@]}"
	rewrite_records 'del(.method) | .status = "ok"'
	launch "${TINY[@]}" --no-probe
	[[ $stderr == *"basis: probe"* ]]
	count=$(call_count)
	launch "${TINY[@]}"
	(($(call_count) >= count + 2))
}

@test "people get a table with bars and a verdict, and a progress bar only on a terminal" {
	LC_ALL=C run -0 --separate-stderr numapin probe "${TINY[@]}"
	[[ ${lines[0]} == CLASS*GFLOP/S*IMPLEMENTATION && $output == *'################'* ]]
	[[ ${lines[-1]} == "16x64x32: "[12]" core"*", fp32"* && -z $stderr ]]
	TERM=xterm run -0 script -qec "numapin probe ${TINY[*]}" /dev/null </dev/null
	[[ $output == *$'\r['*'] 16x64x32, fp32, 2 cores'* ]]
}

@test "on AVX2 bf16 is unsupported, fp32 is chosen, and the records are kept apart" {
	grep -qw avx2 /proc/cpuinfo || skip "needs AVX2"
	records
	uncapped=$(jq .fingerprint <<<"$output")
	for cap in AVX2 AVX; do
		ONEDNN_MAX_CPU_ISA=$cap run -0 --separate-stderr numapin probe --json --workload small
		json_is '[.measurements[] | select(.dtype == "bf16") | .status] == ["unsupported"]'
		json_is '.verdicts[0] | .dtype == "fp32" and (.text | test("bf16 is unsupported"))'
		ONEDNN_MAX_CPU_ISA=$cap launch --workload small --dtype auto
		[[ $stderr == *fp32*"basis: probe"* && $stderr != *probing* ]]
	done
	# On a host that ends at AVX2, only the lower cap makes another machine of it.
	records --all
	json_is "[.measurements[].fingerprint] | unique | length == 2"
	records
	json_is ".unused > 0 and all(.measurements[]; .fingerprint == $uncapped)"
}

@test "the first launch probes only what it needs, says so, and leaves the job's output alone" {
	run -0 --separate-stderr numapin run --workload small -- echo hello
	[[ $output == hello && $stderr == *"probing this host for small"* ]]
	records
	json_is '[.measurements[] | [.workload, .dtype, .instances]] | unique == [["small", "fp32", 1]]'
	run -0 numapin run --workload small -- true
	[ -z "$output" ]
}

@test "a launch that is sized, or told not to probe, does not" {
	launch --cores 1
	launch --no-probe
	[[ $stderr == *"basis: topology"* && $(call_count) == 0 ]]
}

@test "records from a small budget do not stand in for a larger one" {
	taskset -c "$B" numapin run "${TINY[@]}" -- true
	[ "$(cpus_probed)" = "$B" ]
	launch "${TINY[@]}"
	grep -qF -- "--cpus $AB " "$T/calls"
}

@test "a probe keeps to what Slurm has allocated" {
	SLURM_CPUS_ON_NODE=1 run -0 --separate-stderr numapin probe "${TINY[@]}" --json
	json_is '[.measurements[] | .cores * .instances] | unique == [1]'
	[[ $(cpus_probed) == @("$A"|"$B") ]]
}

@test "launches that start together measure once, and not at the same time" {
	once hang
	background numapin run "${TINY[@]}" --elastic -- true
	first=$PID
	await_hang
	background numapin run "${TINY[@]}" -- true 2>"$T/second"
	eventually pgrep -P "$PID" numapind
	sleep 0.3
	[ "$(call_count)" = 1 ]
	kill "$INSTANCE"
	wait "$first"
	wait "$PID"
	run -1 grep probing "$T/second"
}

@test "without a probe program a launch is placed from the topology, and a probe fails" {
	NUMAPIN_PROBE=$T/absent launch
	[[ $stderr == *"cannot start $T/absent"*"basis: topology"* ]]
	NUMAPIN_PROBE=$T/absent run -1 numapin probe
	NUMAPIN_PROBE=/bin/false run -1 numapin probe "${TINY[@]}"
	[[ $output == *"every measurement failed"* ]]
}

@test "a crash, nonsense or a hang costs one measurement" {
	for trouble in 'crash:signal 4' 'nonsense:no result: ' 'hang:no result within 3 s'; do
		once "${trouble%%:*}"
		run -0 --separate-stderr numapin probe --json --time-limit 9s "${TINY[@]}"
		json_is --arg detail "${trouble#*:}" \
			"[.measurements[] | select(.status == \"failed\") | .detail | contains(\$detail)] == [true]"
		json_is "[.measurements[] | select($MEASURED)] | length == 2"
	done
	is_gone "$(<"$T/orders/hung")"
}

@test "the time limit ends a probe, and blames no measurement" {
	once hang
	run -1 --separate-stderr numapin probe --json --time-limit 300ms "${TINY[@]}"
	json_is '.complete == false and .measurements == []'
	[[ $stderr == *"time limit of 300 ms"* ]]
}

@test "a launch finishes a probe that was interrupted" {
	once hang "--cpus $AB "
	background numapin probe --time-limit 10m "${TINY[@]}"
	await_hang
	daemon=$(pgrep -P "$PID")
	kill -TERM "$PID"
	eventually is_gone "$daemon"
	records
	json_is '[.measurements[] | [.cores, .budget_cores]] == [[1, 0]]'
	# One core would be measured again if two came out slower.
	rewrite_records '.gflops = 0.000001'
	count=$(call_count)
	launch "${TINY[@]}"
	[ "$(cpus_probed $((count + 1)))" = "$AB" ]
}

@test "a disturbed measurement never replaces a clean one" {
	taskset -c "$A" numapin probe "${TINY[@]}" >/dev/null
	rewrite_records '.status = "ok" | .gflops = 1234'
	for _ in 1 2 3; do background taskset -c "$A" bash -c 'while :; do :; done'; done
	sed -i 's/5ms/300ms/' "$NUMAPIN_PROBE"
	run -0 --separate-stderr taskset -c "$A" numapin probe --json "${TINY[@]}"
	json_is '[.measurements[].status] == ["disturbed"]'
	records
	json_is '[.measurements[] | [.status, .gflops]] == [["ok", 1234]]'
}

@test "a launch has stale records measured again, but not every launch" {
	launch "${TINY[@]}"
	for expected in probing ''; do
		rewrite_records '.kernel = "2.6.32"'
		launch "${TINY[@]}"
		[[ $(grep -o probing <<<"$stderr") == "$expected" && $stderr == *"basis: probe"* ]]
	done
}

@test "leased and reserved cores are never probed" {
	configure '[planner]' "reserved-cpus = $B"
	numapin probe "${TINY[@]}" >/dev/null
	[ "$(cpus_probed)" = "$A" ]
	: >"$T/calls"
	configure ''
	start_job --on-cpus "$A"
	numapin probe "${TINY[@]}" >/dev/null
	[ "$(cpus_probed)" = "$B" ]
	start_job --on-cpus "$B"
	run -75 numapin probe
	[[ $output == *"no core is free"* ]]
}

# yields_to_a_launch [PREFIX...]
yields_to_a_launch() {
	once hang
	background "$@" numapin probe --json --time-limit 10m "${TINY[@]}" >"$T/reply"
	prober=$PID
	await_hang
	eventually has_mask "$INSTANCE" "$(cpus_probed)"
	taken=$(cpus_probed)
	start_job --on-cpus "$taken"
	eventually is_gone "$INSTANCE"
	wait "$prober"
	output=$(<"$T/reply")
	json_is --arg taken "$taken" ".measurements | length == 1 and all($MEASURED and .cpus != \$taken)"
}

@test "a probe yields its cores to a launch, embedded" { yields_to_a_launch; }

@test "a probe yields its cores to a launch, in the service" {
	start_service
	yields_to_a_launch
}

@test "a user's own shape is probed embedded, and yields to the service's launches" {
	start_service
	share_with_nobody
	yields_to_a_launch "${AS_NOBODY[@]}"
	kill -KILL "$PID"
	run -0 "${AS_NOBODY[@]}" numapin run --verbose "${TINY[@]}" -- true
	[[ $output == *"basis: probe"* ]]
	records
	json_is '.measurements == []'
}

@test "a user starts no probe by hand, and probes for launches at a limited rate" {
	configure '[limits]' 'probe-interval = 1h'
	start_service
	share_with_nobody
	run -1 "${AS_NOBODY[@]}" numapin probe
	[[ $output == *"only root"* && $(call_count) == 0 ]]
	run -0 "${AS_NOBODY[@]}" numapin run --verbose --workload small -- true
	[[ $output == *probing*"basis: probe"* ]]
	count=$(call_count)
	run -0 "${AS_NOBODY[@]}" numapin run --verbose --workload encoder -- true
	[[ $output == *"basis: topology"* && $(call_count) == "$count" ]]
	launch --workload encoder
	[[ $stderr == *probing* ]]
}

@test "no probe outlives a killed numapind, or the client that asked for it" {
	for victim in embedded client service; do
		[ $victim != client ] || start_service
		rm -f "$T/orders/hung"
		once hang
		background numapin probe --time-limit 10m "${TINY[@]}"
		await_hang
		case $victim in
		embedded) kill -KILL "$(pgrep -P "$PID")" ;;
		client) kill -KILL "$PID" ;;
		service) kill -KILL "$SERVICE_PID" ;;
		esac
		eventually is_gone "$HUNG"
		eventually is_gone "$INSTANCE"
	done
}

@test "the service answers while it probes by itself: at first, for stale records, for a new fingerprint" {
	configure '[probe]' 'time-limit = 10m' '[planner]' "reserved-cpus = $B"
	once hang
	start_probing_service
	await_hang
	service_answers
	kill "$INSTANCE"
	PATIENCE=120 eventually grep -q 'background probe finished' "$T/service.log"
	records
	json_is '[.measurements[] | [.workload, .dtype]] | unique | length == 12'
	[ "$(cpus_probed)" = "$A" ]

	rewrite_records '.status = "ok" | .gflops = 1 | if .workload == "small" then .onednn = "1.0" else . end'
	stop_service
	: >"$T/calls"
	start_probing_service
	eventually grep -q 'background probe finished' "$T/service.log"
	[ "$(cut -d' ' -f4 "$T/calls" | sort -u)" = 8x256x256 ]

	stop_service
	: >"$T/calls"
	ONEDNN_MAX_CPU_ISA=SSE41 start_probing_service
	eventually grep -q 128x3072x768 "$T/calls"
}

@test "bad options get one line, and a simulated machine is not probed" {
	for options in '--shape 1x2' '--shape 99999x99999x99999' '--workload huge' '--dtype int4' \
		'--time-limit soon' '--time-limit 0' '--workload small --shape 8x8x8'; do
		# shellcheck disable=SC2086
		run -2 numapin probe $options
		[ "${#lines[@]}" = 1 ]
	done
	start_service --topology "$XEON"
	run -1 numapin probe
	[[ $output == *simulates* && $(call_count) == 0 ]]
}
