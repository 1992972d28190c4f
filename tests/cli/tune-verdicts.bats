#!/usr/bin/env bats
# What keeps a setting from winning a tune: disturbance, fresh runs and --limit.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154  # trials expand their own variables; bats sets stderr

load tune

# A larger batch serves more and answers later. $P99 is a formula of BATCH and trial.
SERVER=(bash -c 'echo >>runs; mapfile earlier <runs; trial=${#earlier[@]} BATCH=${BATCH:-$PLAIN}
	echo "$((100 * BATCH)) requests/s, p99 $((P99)) ms, score 0.$((100 - BATCH))"')
SERVED=(--cores 1 --try 'BATCH=1,4,16' --maximize --metric '([0-9]+) requests/s')

is_refused() {
	[[ $status == 1 && $stderr == *"$1"*"no profile is stored"* && $output != *Best* ]]
	nothing_is_stored
}

# A busy loop on A, and compute.py LAST, which computes in each trial up to LAST and then ends it.
start_rival() {
	background taskset -c "$A" sh -c 'while :; do :; done'
	export RIVAL=$PID
	cat >compute.py <<-'PYTHON'
		import os, sys, time
		print(file=open("runs", "a"), flush=True)
		trial, last = os.path.getsize("runs"), int(sys.argv[1])
		while trial <= last and time.process_time() < 0.4:
		    pass
		if trial == last:
		    os.kill(int(os.environ["RIVAL"]), 9)
		print("took 100 ms")
	PYTHON
}

@test "trials that keep swinging from 46 to 10 are called disturbed, and nothing is stored" {
	for formula in 'trial % 2 ? 46 : 10' 'trial % 4 ? 46 : 10' 'trial / 3 % 2 ? 10 : 46'; do
		: >"$RUNS"
		reported --maximize "${TOOK[@]}" -- "$MODEL" "$formula"
		is_refused "stayed disturbed"
		[[ $output == *"No winner: "*" trials were disturbed."*"differed by up to 4.6x"* ]]
		[[ $output != *360%* ]]
	done
}

@test "so are trials that slow down for good, early or late" {
	for last in 1 3 6; do
		: >"$RUNS"
		tune --json --max-trials 16 "${TOOK[@]}" -- "$MODEL" "(trial > $last ? 46 : 10) * (9 - threads)"
		is_refused "stayed disturbed"
		json_is '.verdict == "disturbed" and .best == null and .profile == null and .speedup == null'
	done
}

@test "a tune that stays disturbed leaves the earlier profile as it was" {
	command=("$MODEL" 'SWING && trial % 2 ? 460 : 100 * cpus')
	SWING=0 tuned "${TOOK[@]}" -- "${command[@]}"
	run -0 --separate-stderr numapin profiles --json
	json_is '.profiles | length == 1'
	before=$output
	SWING=1 tune "${TOOK[@]}" -- "${command[@]}"
	[[ $status == 1 && $(numapin profiles --json) == "$before" ]]
	run ! has_lines "$RUNS" 100
}

@test "the trials of a passing spell are repeated, and the true best wins" {
	# The first spell hides the only run of the best setting; the second falls on fresh runs.
	for spell in 'trial <= 3' 'trial >= 5 && trial <= 7'; do
		: >"$RUNS"
		reported "${TOOK[@]}" -- "$MODEL" "100 * cpus * ($spell ? 5 : 1)"
		[[ $status == 0 && $output == *"Best: 1 core, fp32."*"2.00x as fast"*"disturbed, and left out"* ]]
	done
}

@test "another program on a trial's CPU disturbs it, though the metric is steady" {
	start_rival
	reported --on-cpus "$A" --max-trials 3 "${TOOK[@]}" -- "$(real_python)" -S compute.py 99
	is_refused "was disturbed: other programs took"
	[[ $output == *"3 of 3 trials were disturbed"*"Other programs took up to"* ]]
}

@test "once that program has ended, the tune goes on" {
	start_rival
	tuned --on-cpus "$A" "${TOOK[@]}" -- "$(real_python)" -S compute.py 2
	json_is '.profile and (.trials | map(.status == "disturbed") | indices(true)) == [0, 1]'
}

@test "a winner that fresh runs refute is not stored" {
	# One core is fastest in its first run only: a little, or by far.
	for later in 120 400; do
		: >"$RUNS"
		reported --max-trials 12 "${TOOK[@]}" -- "$MODEL" "cpus == 2 ? 100 : trial <= 4 ? 80 : $later"
		is_refused "fresh runs refute the winner"
		[[ $output == *"fresh runs refute 1 core, fp32."*"It gave 80 in the search, and $later in"* ]]
	done
}

@test "ties, short tunes and a host that slows a little are stored, and their reports agree" {
	for trials in 1 3 8 100; do
		SEED=$trials reported --max-trials "$trials" "${TOOK[@]}" -- "$MODEL" 100
		[[ $status == 0 && $output == *"Stored as profile"* && $output != *disturbed* ]]
	done
	: >"$RUNS"
	reported "${TOOK[@]}" -- "$MODEL" '(cpus == 1 ? 100 : 110) * (trial > 4 ? 13 : 10)'
	[[ $status == 0 && $output == *"Best: 1 core, fp32."* ]]
}

@test "the most throughput under a --limit wins, and run applies it" {
	export PLAIN=1 P99='10 * BATCH'
	reported "${SERVED[@]}" --limit 'p99 ([0-9]+) ms<=40' -- "${SERVER[@]}"
	[[ $status == 0 && $output == *"LIMIT<=40"*"broken: 160"*"Best: 1 core, fp32, BATCH=4."*"4.00x"* ]]
	[ "$(grep -c '"over-limit".*,160$' t.csv)" = 1 ]
	run -0 --separate-stderr numapin run -- "${SERVER[@]}"
	[[ $output == "400 requests/s"* ]]
	tuned "${SERVED[@]}" --limit 'p99 ([0-9]+) <= 500' --limit 'score (.*)>=0.97' -- "${SERVER[@]}"
	json_is '.best.env.BATCH == "1" and .trials[0].limits == [10, 0.99]'
}

@test "a setting that breaks a limit never wins: not in one fresh run, nor as the plain command" {
	PLAIN=1 P99='BATCH == 16 && trial == 5 ? 99 : 9' \
		tuned "${SERVED[@]}" --limit 'p99 ([0-9]+)<=40' -- "${SERVER[@]}"
	json_is '.best.env.BATCH == "4" and (.trials[4] | .phase == "confirm" and .status == "over-limit")'
	PLAIN=32 P99='10 * BATCH' tuned "${SERVED[@]}" --limit 'p99 ([0-9]+)<=40' -- "${SERVER[@]}"
	json_is '.best.env.BATCH == "4" and .verdict == "slower" and (.speedup - 0.125 | fabs) < 1e-6'
}

@test "when every setting breaks the limit, that is the verdict" {
	export PLAIN=1 P99='10 * BATCH'
	reported "${SERVED[@]}" --limit 'p99 ([0-9]+)<=5' -- "${SERVER[@]}"
	is_refused "no setting keeps to --limit"
	[[ $output == *"breaks a limit."*"The closest is 1 core, fp32, BATCH=1, with 10 against 5."* ]]
	tune --json "${SERVED[@]}" --limit 'p99 ([0-9]+)<=5' -- "${SERVER[@]}"
	json_is '.verdict == "over-limit" and .best == null and all(.trials[]; .status == "over-limit")'
	tune "${SERVED[@]}" --limit 'p99 ([0-9]+) <= 5 ' --limit 'p95 ([0-9]+)<=5' -- "${SERVER[@]}"
	is_refused "printed nothing that --limit matches (p95 "
}

@test "a limit holds for the worst instance, and under --load for what the load prints" {
	tuned --goal throughput --limit 'p99 ([0-9]+)<=15' "${TOOK[@]}" -- \
		bash -c 'echo "took 9 ms, p99 $((10 + 10 * ${NUMAPIN_INSTANCE:-0}))"'
	json_is '.best.instances == 1 and any(.trials[]; .instances == 2 and .limits == [20])'
	tuned --max-trials 2 --ready up --load 'echo p99 7' --limit 'p99 ([0-9]+)<=15' -- \
		sh -c 'echo p99 99, and up; exec sleep 600'
	json_is '[.trials[].limits] | unique == [[7]]'
}

@test "a resumed tune remembers which trials broke the limit" {
	arguments=("${SERVED[@]}" --limit 'p99 ([0-9]+)<=40' -- sh -c '
		if [ -e stall ] && [ "$(wc -l <runs)" = 4 ]; then echo $$ >pids; exec sleep 600; fi
		exec "$@"' sh "${SERVER[@]}")
	export PLAIN=1 P99='10 * BATCH'
	touch stall runs
	background numapin tune --no-probe "${arguments[@]}"
	eventually has_lines pids 1
	kill -INT -- "-$PID"
	wait "$PID" || true
	rm stall
	tuned "${arguments[@]}"
	json_is '.best.env.BATCH == "4" and any(.trials[]; .resumed and .limits == [160])'
}
