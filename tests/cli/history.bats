#!/usr/bin/env bats
# What jobs have done, and what they are called.
# shellcheck disable=SC2016,SC2154  # the jobs expand their own variables; bats sets stderr

load helpers
load restless
load doctor

setup() {
	common_setup
	use_two_cores
	ignore_load
	start_two_core_service
}

RUN=(numapin run --no-probe)

history_is() { numapin history --json "${@:2}" | jq -e "$1" >/dev/null; }

# near FIELD NAME SECONDS SLACK: within 5%, or so many seconds.
near() {
	run -0 numapin history --json "$2"
	json_is ".jobs[0].$1 - $3 | fabs <= ([0.05 * $3, $4] | max)"
}

kernel_times() { awk '{ ran += $1; waited += $2 } END { print ran / 1e9, waited / 1e9 }' "/proc/$1"/task/*/schedstat; }
agrees_with_kernel() {
	local ran waited
	read -r ran waited < <(kernel_times "$1")
	near cpu_seconds "$2" "$ran" 0.05 && near wait_seconds "$2" "$waited" 0.1
}

@test "totals agree with the kernel's, and go on across a restart of the service" {
	admit "${RUN[@]}" --name crowd --cores 1 -- "$PATIENT" --busy 3
	local job=$PID
	eventually history_is '.jobs[0].cpu_seconds > 2' crowd
	kill -STOP "$job"
	eventually agrees_with_kernel "$job" crowd
	json_is '.jobs[0] | .ended == null and .wait_seconds > 1.5 * .cpu_seconds and .narrowed_seconds == 0'
	kill "$SERVICE_PID"
	wait "$SERVICE_PID"
	start_service
	agrees_with_kernel "$job" crowd
	kill -KILL "$job"
	eventually history_is '.jobs | length == 1 and .[0].ended > .[0].started'
	grep -E 'totals of [0-9a-f]{12} \(crowd\) over .* of CPU time, .* waiting for a CPU, .* narrowed' "$T/service.log"
}

@test "so do those of a job of short-lived children" {
	start_ready "${RUN[@]}" --name brief -- bash -c \
		'for _ in {1..150}; do awk "BEGIN { for (i = 0; i < 300000; i++); }"; done; echo ready; exec sleep 600'
	eventually near cpu_seconds brief "$(awk '{ print ($14 + $15 + $16 + $17) / 100 }' "/proc/$PID/stat")" 0.03
}

@test "and those of children that nobody waits for" {
	start_ready "${RUN[@]}" --name careless -- python3 -c 'if True:
		import os, signal, time
		signal.signal(signal.SIGCHLD, signal.SIG_IGN)
		for _ in range(2):
			done, working = os.pipe()
			if not os.fork():
				while time.process_time() < 1: pass
				time.sleep(2.5)
				os._exit(0)
			os.close(working)
			os.read(done, 1)
		print("ready", flush=True)
		time.sleep(600)'
	eventually history_is '.jobs[0].cpu_seconds | . > 1.9 and . < 2.3' careless
}

@test "the timeline and the plot show narrowing and pauses, and a name stays text" {
	local name=$'<a&b> "\e[2J'
	admit "${RUN[@]}" --name "$name" -- "$PATIENT" --busy 2
	start_job --cores 1
	eventually history_is '.jobs[0].narrowed_seconds > 0.3' "$name"
	numapin pause
	eventually history_is '[.timeline[].paused_seconds] | add > 0.5' "$name"
	LC_ALL=C run -0 numapin history "$name" --plot "$T/plot.svg"
	[[ ${lines[1]} == *' <a&b> "\x1b[2J' && $output != *$'\e'* ]]
	for track in cores waiting narrowed paused; do grep -E "^$track *\|.*[^ ].*\| 0-" <<<"$output"; done
	python3 -c 'import sys, xml.etree.ElementTree as x; assert "<a&b>" in x.parse(sys.argv[1]).getroot()[0].text' "$T/plot.svg"
}

@test "a counter goes on when its job is restarted" {
	local before
	counter() { numapin metrics | awk '/^numapin_job_cpu_seconds_total.name="again"/ { print $2 }'; }
	exceeds() { [ "$(counter | wc -l)" = 1 ] && jq -en "$(counter) > $1" >/dev/null; }
	admit "${RUN[@]}" --name again -- "$PATIENT" --busy 1
	eventually exceeds 0.5
	discharge "$PID"
	eventually lease_count_is 0
	before=$(counter)
	start_job --name again
	exceeds "$before - 0.001"
}

@test "--since takes a duration, a date or a time of day" {
	"${RUN[@]}" -- true
	for since in 1h 2001-02-03 '2001-02-03 04:05' "$(date -d '2 hours ago' +%R)"; do
		eventually history_is '.jobs | map(.name) == ["true"]' --since "$since"
	done
	history_is '.jobs == []' --since 2100-01-01
	run -2 numapin history --since yesternight
	[[ $output == *'not "yesternight"'* ]]
}

@test "a user sees of other users' jobs only what status shows" {
	allow_nobody
	"${RUN[@]}" --name over -- true
	start_job --name going
	eventually history_is '[.jobs[].ended] | map(. == null) | sort == [false, true]'
	run -0 "${AS_NOBODY[@]}" "$T/numapin" history --json going
	json_is '.timeline == [] and (.jobs | map(keys) == [["ended", "lease", "name", "started", "uid"]])'
	run -0 "${AS_NOBODY[@]}" "$T/numapin" history --json
	json_is '.jobs | map(.name) == ["going"]'
	run -0 "${AS_NOBODY[@]}" "$T/numapin" metrics --json
	json_is '.series == []'
}

@test "a damaged file, or one that cannot be written, costs history and nothing else" {
	start_job --name kept
	history_is '.jobs | length == 1'
	head -c 8192 /dev/urandom >"$T/service/history.db"
	history_is '.jobs[0].name == "kept"'
	grep 'history is lost: the database was damaged' "$T/service.log"
	rm "$T/service/history.db"
	mkdir "$T/service/history.db"
	run -1 numapin history
	[[ $output == *"cannot read "*history.db* ]]
	"${RUN[@]}" -- true
	numapin records --json
}

@test "a job is named by what it runs, and never by an argument" {
	local expected command
	mkdir "$T/bin" "$T/shop"
	for program in python3 gunicorn torchrun; do
		printf '#!/bin/sh\nexec %s status --json\n' "$(command -v numapin)" >"$T/bin/$program"
		chmod +x "$T/bin/$program"
	done
	touch "$T"/{embed,python_client,01_step}.py "$T/shop/web.py"
	cd "$T"
	while read -r expected command; do
		eventually lease_count_is 0
		# shellcheck disable=SC2086  # it has several words
		PATH=$T/bin:$PATH run -0 --separate-stderr "${RUN[@]}" -- $command </dev/null
		json_is ".leases[0].name == \"$expected\""
	done <<-END
		embed.py python3 -u -W ignore $T/embed.py --token hunter2
		embed.py env KEY=hunter2 nice -n 3 python3 embed.py
		embed.py torchrun --rdzv-id hunter2 embed.py
		vllm.server python3 -m vllm.server --api-key hunter2
		shop.web python3 -m gunicorn --env user:hunter2 shop.web:app
		gunicorn gunicorn --header key:hunter2 elsewhere:app
		python_client.py python3 python_client.py -m hunter2
		01_step.py python3 01_step.py --split test
		python3 python3 -c hunter2 embed.py
		python3 python3 hunter2 embed.py
	END
}
