#!/usr/bin/env bats
# What numapin tune finds, and how it says so.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154  # trials expand their own variables; bats sets stderr

load tune

@test "with 3% noise, a known best is found in at least 19 of 20 seeded runs" {
	formulas=('100 + 15 * (threads != 2) + 15 * !bf16' '100 + 15 * (cpus != 1) + 15 * bf16')
	answers=('[2,2,"bf16"]' '[1,1,"fp32"]')
	start_service
	right=0
	for seed in {1..20}; do
		: >"$RUNS"
		best=$(SEED=$seed numapin tune --no-probe --json --dtype auto "${TOOK[@]}" -- \
			"$MODEL" "${formulas[seed % 2]}" | jq -c '.best | [.cores, .threads, .dtype]')
		[ "$best" != "${answers[seed % 2]}" ] || right=$((right + 1))
	done
	((right >= 19))
}

@test "with 3% noise and no difference, it says so in at least 19 of 20, and takes one core" {
	start_service
	for seed in {1..20}; do
		: >"$RUNS"
		SEED=$seed numapin tune --no-probe --json "${TOOK[@]}" -- "$MODEL" 100
	done >results
	output=$(<results)
	json_is -s 'map(select(.verdict == "no-difference" and .best.cores == 1)) | length >= 19'
}

@test "the speed-up comes from fresh, interleaved runs, and has an interval" {
	SEED=1 tuned "${TOOK[@]}" -- "$MODEL" '100 * cpus'
	json_is '.verdict == "faster" and (.speedup - 2 | fabs) < 0.2 and .speedup_low < .speedup and
		.speedup < .speedup_high'
	json_is '.trials | map(select(.phase == "confirm") | .plain)[:4] == [false, true, true, false]'
	json_is 'def mean(p): [.trials[] | select(.phase == "confirm" and .plain == p) | .value | log] |
		add / length; (mean(true) - mean(false) | exp) - .speedup | fabs < 1e-6'
	[ "$(jq -r '.trials[].cpus' <<<"$output")" = "$(cut -d' ' -f1 "$RUNS")" ]
}

@test "the plain command has nothing set, and when it wins, run sets no thread count" {
	command=(sh -c 'echo "took ${OMP_NUM_THREADS:+9}1 ms"; env >>seen')
	tune --max-trials 1 "${TOOK[@]}" -- "${command[@]}"
	[ "$(grep -Ev '^_=' seen | sort)" = "$(sh -c env | grep -Ev '^_=' | sort)" ]
	tuned --max-trials 3 "${TOOK[@]}" -- "${command[@]}"
	json_is '.verdict == "plain" and .best.plain'
	tune "${TOOK[@]}" -- "${command[@]}"
	[[ $output == *"* plain: 2 cores"*"Nothing beats the plain command."* ]]
	run -0 --separate-stderr numapin run -- "${command[@]}"
	[ "$output" = "took 1 ms" ]
}

@test "a tie of the precisions draws the hint at {dtype}, and --expand acts on it" {
	tune --dtype auto "${TOOK[@]}" -- "$MODEL" 100
	[[ $output == *"no difference"*"may be ignoring NUMAPIN_DTYPE"*"{dtype}"* ]]
	fp32=200 bf16=100 tune --dtype auto --expand "${TOOK[@]}" -- \
		bash -c 'echo "took $(($0 / $1)) ms"' '{dtype}' '{threads}'
	[[ $output == *"Best: 2 cores, bf16."*"numapin run --dtype auto --expand -- bash"* ]]
	[[ $output != *ignoring* ]]
}

@test "a list of precisions is searched, and auto never applies an int8 winner" {
	command=(bash -c 'echo "took $((${NUMAPIN_DTYPE:-fp32})) ms in ${NUMAPIN_DTYPE-}"')
	export fp32=400 bf16=200 int8=100
	tune --dtype fp32,bf16,int8 --plot t.svg "${TOOK[@]}" -- "${command[@]}"
	[[ $output == *"Best: 1 core, int8."*"numapin run --dtype fp32,bf16,int8 -- bash"* ]]
	[ "$(grep -c '<polyline' t.svg)" = 3 ]
	run -0 --separate-stderr numapin run --no-probe --dtype fp32,int8 -- "${command[@]}"
	[ "$output" = "took 100 ms in int8" ]
	run -0 --separate-stderr numapin run --no-probe --dtype auto -- "${command[@]}"
	[[ $output == *fp32 && $stderr == *"--dtype int8 would apply"* ]]
}

@test "case 12: the real command overrules the probe, and the disagreement is shown" {
	jq -n --arg one "$A" --arg two "$AB" '[[$one, "fp32", 50], [$two, "fp32", 100],
		[$one, "bf16", 100], [$two, "bf16", 200]] |
		map({workload: "encoder", shape: "128x3072x768", cpus: .[0], dtype: .[1], gflops: .[2]})' |
		numapin records import -
	command=("$MODEL" '100 * cpus * (1 + bf16)')
	tune --dtype auto "${TOOK[@]}" -- "${command[@]}"
	[[ $output == *"Best: 1 core, fp32."* ]]
	[[ $output == *"The probe disagreed: it chose 2 cores in bf16, where this command is 4.00x slower"* ]]
	run -0 --separate-stderr numapin run --dtype auto -- "${command[@]}"
	[ "$output" = "took 100000e-3 ms" ]
	tuned --dtype auto "${TOOK[@]}" -- "$MODEL" '400 / threads / (1 + bf16)'
	json_is '.probe == {cores: 2, instances: 1, dtype: "bf16", contradicted: false}'
}

@test "case 21: start-up is shown apart, and the total decides" {
	# Each worker takes 0.4 s to start, and a second one saves less than that.
	command=(bash -c 'n=${NUMAPIN_THREADS:-2}; sleep 0.$((4 * n)); echo started; sleep 0.$((2 / n))')
	tuned --max-trials 4 --ready '^started$' -- "${command[@]}"
	json_is '.trials | length > 0 and all(.startup_seconds >= 0.4 * .threads and .value == .seconds and
		(.startup_seconds + .work_seconds - .seconds | fabs) < 1e-6)'
	json_is '.best.threads == (.trials | map(select(.plain | not)) | min_by(.seconds).threads)'
	tune --max-trials 2 --ready up -- echo up
	[[ ${lines[0]} == *START-UP*WORK*TIME* ]]
}

@test "throughput runs the instances together, and adds their speeds" {
	# Neither gets past the FIFO without the other.
	mkfifo meet
	command=(bash -c 'case ${NUMAPIN_INSTANCES-}/${NUMAPIN_INSTANCE-} in
		2/0) echo >meet ;; 2/1) read -r <meet ;; esac
		echo "$((10 + ${NUMAPIN_THREADS:-2})) requests/s"')
	tuned --maximize --metric '([0-9]+) req' -- "${command[@]}"
	tuned --goal throughput --maximize --metric '([0-9]+) req' -- "${command[@]}"
	json_is '.best | .instances == 2 and .cores == 1'
	json_is --arg cpus "$AB" '.trials | map(select(.instances == 2)) | all(.value == 22 and .cpus == $cpus)'
	run -0 --separate-stderr numapin run --goal throughput -- "${command[@]}"
	[ "$output" = $'11 requests/s\n11 requests/s' ]
	run -0 --separate-stderr numapin run -- "${command[@]}"
	[[ $stderr == *"using profile"* && ${#lines[@]} == 1 ]]
}

@test "--try adds an axis, what is given stays, and run applies the winner" {
	command=(bash -c 'echo "took $((100 + 50 * (${BATCH:-0} != 8))) ms $LIST"')
	tuned --cores 2 --threads 2 --try BATCH=1,8,32 --try 'LIST=a\,b' "${TOOK[@]}" -- "${command[@]}"
	json_is '.best.env == {BATCH: "8", LIST: "a,b"} and all(.trials[]; .cores == 2 and .threads == 2)'
	BATCH=1 run -0 --separate-stderr numapin run -- "${command[@]}"
	[ "$output" = "took 100 ms a,b" ]
}

@test "a small space is tried whole, which finds choices that help only together" {
	tuned --dtype auto --try FUSE=0,1 "${TOOK[@]}" -- "$MODEL" 'bf16 && FUSE ? 100 : 200'
	json_is '.best | .dtype == "bf16" and .env.FUSE == "1"'
}

@test "--runtime-options finds a wait policy and an allocator that is really loaded" {
	needs_libraries libjemalloc.so.2
	command=(bash -c 'time=100; grep -q jemalloc /proc/$$/maps || time=$((time + 50))
		[ "${OMP_WAIT_POLICY-}${GOMP_SPINCOUNT-}" = passive ] || time=$((time + 50)); echo "took $time ms"')
	tuned --runtime-options "${TOOK[@]}" -- "${command[@]}"
	json_is '.best | .allocator == "jemalloc" and .env == {OMP_WAIT_POLICY: "passive"}'
	json_is 'any(.trials[]; .env.OMP_PROC_BIND == "close")'
	run -0 --separate-stderr numapin run -- "${command[@]}"
	[ "$output" = "took 100 ms" ]
}

@test "--workers keeps whole parts, and the profile remembers them" {
	command=(sh -c 'echo "took 1${NUMAPIN_WORKER_CPUS:+e-1} ms $NUMAPIN_WORKER_CPUS"')
	tuned --workers 2 "${TOOK[@]}" -- "${command[@]}"
	json_is '.best | .cores == 2 and .workers == 2 and .threads == 1'
	run -0 --separate-stderr numapin run -- "${command[@]}"
	[ "$output" = "took 1e-1 ms $A|$B" ]
}

@test "the command's text stays text in the CSV, the SVG and on the terminal" {
	mkdir bin
	ln -s "$MODEL" 'bin/=cmd'
	text=$'</text><script>&"\',\n\033[2J\xff\xef\xbf\xbe'
	PATH=$T/bin:$PATH tune --dtype auto --try 'X=@a,<b>' --csv t.csv --plot t.svg "${TOOK[@]}" -- \
		=cmd '100 * cpus' "$text"
	((status == 0))
	[[ $output != *$'\033'* ]]
	python3 - "$(wc -l <"$RUNS")" <<-'PYTHON'
		import csv, sys, xml.etree.ElementTree as xml
		rows = list(csv.DictReader(open("t.csv", encoding="utf-8", newline="")))
		assert len(rows) == int(sys.argv[1])
		assert all(row["command"].startswith("'=cmd") and "<script>&" in row["command"] for row in rows)
		assert {row["env.X"] for row in rows} == {"", "'@a", "<b>"}
		assert all(float(row["value"]) == 100 * int(row["cores"]) for row in rows)
		svg = xml.parse("t.svg")
		assert "</text><script>&" in svg.findtext("{*}title") and not svg.findall(".//{*}script")
		assert [len(line.get("points").split()) for line in svg.findall("{*}polyline")] == [2, 2]
	PYTHON
}

@test "the plot names every setting of --try, and its band" {
	SEED=1 reported --try 'BATCH=1,8,<32>' --try "MODEL=a,$(printf 'long%.0s' {1..30})" \
		"${TOOK[@]}" -- "$MODEL" '100 + 20 * cpus'
	((status == 0))
	[[ $output == *"BATCH=<32>"* ]]
	grep -q 'plain, and its range (band)' t.svg
}

@test "the metric, the limits and readiness are found around 100 KB of dots on a line" {
	printf '.%.0s' {1..100000} >dots
	tuned --max-trials 1 --maximize --metric '([0-9.]+) requests/s' --ready '[a-z.]+ is up' \
		--limit '([0-9.]+) ms<=9' -- sh -c 'cat dots; printf " it is up, 1 requests/s "
		cat dots; printf " 42.5 requests/s, 7 ms "; cat dots'
	json_is '.trials[0] | .value == 42.5 and .limits == [7] and .startup_seconds > 0'
}

@test "the line to run finds the profile, also of a script of several lines" {
	tune --max-trials 2 -- sh -c $'echo \'a\\b\'\ntrue' $'\033a\xff'
	((status == 0))
	run -0 bash -c "$(sed -n 's/^  numapin run/& --no-probe/p' <<<"$output")"
	[[ $output == *"using profile sh-"* ]]
}

@test "a terminal gets a progress bar with an estimate" {
	run -0 env TERM=xterm script -qec "numapin tune --no-probe --max-trials 3 -- true" /dev/null
	[[ $output == *"] trial 2, up to "*" left: "* ]]
}

@test "bad options get one line, and nothing runs" {
	while read -r expected options; do
		read -ra words <<<"$options"
		tune "${words[@]}" -- "$MODEL" 1
		((status == expected))
		((${#stderr_lines[@]} == 1))
	done <<-'LINES'
		2 --metric (
		2 --metric (\d+)
		2 --maximize
		2 --load true
		2 --limit p99
		2 --limit p99<50
		2 --limit <=50
		2 --limit p99<=50ms
		2 --limit (<=50
		2 --limit (\d+)<=50
		2 --try A
		2 --try A=1 --try A=2
		2 --try LD_PRELOAD=a,b
		2 --try OMP_NUM_THREADS=1,2
		2 --max-trials 0
		2 --time-limit soon
		2 --allocator best
		1 --csv absent/t.csv
		1 --plot .
		1 --cores 8000
	LINES
	[ ! -e "$RUNS" ]
	tune -- ./absent
	[ "$status: $stderr" = "1: numapin: cannot run ./absent: No such file or directory" ]
}
