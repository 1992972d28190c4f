#!/usr/bin/env bats
# How numapin tune runs its trials: leases, failures, servers, limits and interruptions.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154  # trials expand their own variables; bats sets stderr

load tune

@test "trials run under a lease, and never on another job's cores" {
	start_service
	start_job --on-cpus "$A"
	tuned "${TOOK[@]}" -- sh -c 'numapin status --json >>status; exec "$0" 100' "$MODEL"
	[ "$(cut -d' ' -f1 "$RUNS" | sort -u)" = "$B" ]
	output=$(<status)
	json_is -s --arg cpus "$B" 'all(any(.leases[]; .cpus == $cpus and .kind == "firm"))'
	lease_count_is 1
	tune --cores 2 -- true
	((status == 75))
	start_job --on-cpus "$B"
	tune -- true
	[[ "$status $stderr" == "75 numapin: no room to tune"* ]]
}

@test "inside a job, it draws on that job's lease" {
	run -0 numapin run --no-probe --on-cpus "$B" -- numapin tune "${TOOK[@]}" -- "$MODEL" 100
	[ "$(cut -d' ' -f1 "$RUNS" | sort -u)" = "$B" ]
}

@test "inside a job that has cleared NUMAPIN_LEASE, it takes what no nested lease holds" {
	start_service
	run -0 numapin run --no-probe --cores 2 -- sh -ec '
		numapin reserve --on-cpus "$0"
		env -u NUMAPIN_LEASE "$@"' "$A" numapin tune --no-probe "${TOOK[@]}" -- "$MODEL" 100
	[ "$(cut -d' ' -f1 "$RUNS" | sort -u)" = "$B" ]
}

@test "it keeps to what Slurm has allocated, as run does" {
	export SLURM_CPUS_ON_NODE=1
	run -125 --separate-stderr numapin run --no-probe --cores 2 -- true
	[[ $stderr == *quota* ]]
	refusal=$stderr
	tune --cores 2 "${TOOK[@]}" -- "$MODEL" 100
	[[ $status == 1 && $stderr == "$refusal" && ! -e $RUNS ]]
	tuned "${TOOK[@]}" -- "$MODEL" 100
	json_is '[.trials[].cores] | unique == [1]'
	[[ $(cut -d' ' -f1 "$RUNS" | sort -u) == @("$A"|"$B") ]]
}

@test "a trial that fails, crashes, hangs or prints no metric never wins, and its output is kept" {
	tuned --cores 1 --trial-timeout 2s --try WAY=exit,crash,hang,mute,zero,work "${TOOK[@]}" -- bash -c '
		echo "last words of ${WAY-}" >&2
		case ${WAY-} in
		exit) echo took 1 ms; exit 3 ;;
		crash) echo took 1 ms; kill -KILL $$ ;;
		hang) echo took 1 ms; sleep 600 ;;
		mute) ;;
		zero) echo took 0 ms ;;
		*) echo took 50 ms ;;
		esac'
	json_is '.best.env.WAY == "work"'
	[[ $stderr == *"status 3"*"signal 9"*"not done after 2 s"*"nothing that --metric matches"*"not above 0"* ]]
	jq -r '.trials[] | select(.status == "failed") | "\(.env.WAY) \(.log)"' <<<"$output" >failed
	has_lines failed 5
	while read -r way log; do grep -qx "last words of $way" "$log"; done <failed
}

@test "when nothing works it fails, and stores no profile" {
	tune -- false
	[[ "$status $stderr" == "1 "*"no setting works"* ]]
	nothing_is_stored
}

@test "no process of a trial is left, however it hides, and the caller's own are left alone" {
	cat >hide <<-'SCRIPT'
		(setsid sh -c 'trap "" TERM; echo $$ >>pids; exec sleep 600' &)
		until [ -s pids ]; do sleep 0.01; done
	SCRIPT
	background sh -c 'sleep 600 & echo $! >own; exec numapin tune --no-probe --max-trials 1 -- sh hide'
	wait "$PID"
	all_gone pids
	is_named "$(<own)" sleep
}

@test "killing tune outright ends its trial, and frees its cores" {
	background numapin tune --no-probe -- sh -c 'setsid sleep 600 & printf "%s\n" $! $$ >pids; wait'
	eventually has_lines pids 2
	kill -KILL "$PID"
	eventually all_gone pids
	eventually lease_count_is 0
}

@test "a server is loaded once it is ready, though it buffers its output, and is then ended" {
	cat >server.py <<-'PYTHON'
		import os, socket
		print(os.getpid(), file=open("pids", "a"), flush=True)
		server = socket.socket(socket.AF_UNIX)
		server.bind("server.sock")
		server.listen()
		print("took 1 ms to start, and is listening")
		while True:
		    server.accept()[0].send(b"took %d ms\n" % (100 * len(os.sched_getaffinity(0))))
	PYTHON
	tuned --max-trials 3 --ready listening --load 'socat -u UNIX:server.sock - && rm server.sock' \
		"${TOOK[@]}" -- env -u PYTHONUNBUFFERED "$(real_python)" -S server.py
	json_is '.best.cores == 1 and all(.trials[]; .value == 100 * .cores and .startup_seconds > 0)'
	all_gone pids
	tune --max-trials 1 --ready up --load 'exit 4' -- sh -c 'echo up; exec sleep 600'
	[[ $stderr == *"the load exited with status 4"* ]]
	tune --max-trials 1 --ready up --load 'touch loaded' -- true
	[[ $stderr == *"printed nothing that --ready matches"* && ! -e loaded ]]
}

@test "instances that fail on one port draw a hint at {instance}, which works" {
	# An abstract socket is held and freed as a port is, and its name is sure to be free.
	options=(--max-trials 5 --ready listening --load 'echo "took $((8 / NUMAPIN_INSTANCES)) ms"'
		"${TOOK[@]}")
	server=(socat -d -d /dev/null)
	for layout in --goal=throughput --instances=fill --instances=2; do
		tune "$layout" "${options[@]}" -- "${server[@]}" "ABSTRACT-LISTEN:$T/port"
		[[ $stderr == *"an instance exited with status 1"*"--expand and {instance}"* ]]
	done
	tune --goal throughput "${options[@]}" -- "${server[@]}" "ABSTRACT-LISTEN:$T/port{instance}"
	[[ $stderr == *"{instance} is replaced only with --expand"* ]]
	tuned --goal throughput --expand "${options[@]}" -- "${server[@]}" "ABSTRACT-LISTEN:$T/port{instance}"
	json_is '.best.instances == 2 and all(.trials[]; .status != "failed")'
	[[ $stderr != *"{instance}"* ]]
	tune --goal throughput -- false
	[[ $stderr == *"an instance exited"* && $stderr != *"{instance}"* ]]
}

@test "each trial reads a file on standard input from its start" {
	echo 'took 7 ms' >input
	tuned --max-trials 3 "${TOOK[@]}" -- cat <input
	json_is '.trials | map(.value) == [7, 7, 7]'
}

@test "--max-trials and --time-limit bound it" {
	tuned --dtype auto --max-trials 3 "${TOOK[@]}" -- "$MODEL" 100
	json_is '(.trials | length) == 3 and .speedup == null and .verdict == "unconfirmed"'
	[ "$(wc -l <"$RUNS")" = 3 ]
	tune --time-limit 1s --trial-timeout 10m -- sleep 600
	[[ "$status $stderr" == "1 numapin: no trial ended within the --time-limit"* ]]
}

@test "Ctrl-C keeps what was measured, and the same command resumes" {
	arguments=(--dtype auto --csv t.csv "${TOOK[@]}" -- bash -c '
		if [ -e stall ] && [ "$(wc -l <runs)" = 3 ]; then echo $$ >pids; exec sleep 600; fi
		exec "$0" "100 * cpus * (2 - bf16)"' "$MODEL")
	touch stall runs
	background numapin tune --no-probe "${arguments[@]}" >table
	eventually has_lines pids 1
	kill -INT -- "-$PID"
	wait "$PID" || ended=$?
	((ended == 130))
	all_gone pids
	has_lines table 4
	has_lines t.csv 4
	nothing_is_stored

	rm stall
	tuned "${arguments[@]}"
	[[ $stderr == *"resuming after 3 trials"* ]]
	json_is --argjson runs "$(wc -l <runs)" '.best.cores == 1 and .best.dtype == "bf16" and
		(.trials | length == $runs and (map(select(.resumed)) | length) == 3)'
	tuned "${arguments[@]}"
	json_is '.trials | length > 0 and all(.resumed | not)'
}

@test "a tune starts anew when its script has been edited" {
	echo 'echo >>runs; [ "$(wc -l <runs)" != 3 ] || { echo $$ >pids; exec sleep 600; }' >job.sh
	background numapin tune --no-probe -- sh job.sh runs
	eventually has_lines pids 1
	kill -INT -- "-$PID"
	wait "$PID" || true
	cp -p job.sh before.sh
	echo true >job.sh
	tuned -- sh job.sh runs
	json_is '.trials | length > 0 and all(.resumed | not)'
	mv before.sh job.sh
	tuned -- sh job.sh runs
	json_is 'any(.trials[]; .resumed)'
}
