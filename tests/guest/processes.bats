#!/usr/bin/env bats
# Jobs of many processes, with no option.

load helpers
load service

teardown() {
	common_teardown
	stop_units
}

# homes PID: for each child, the one node that it runs on, or "several".
homes() {
	local pid nodes
	for pid in $(pgrep -P "$1"); do
		nodes=$(nodes_of_cpus "$(mask_of "$pid")")
		[[ $nodes == [0-9] ]] && echo "$nodes" || echo several
	done | sort -u | xargs
}

homes_are() { [ "$(homes "$1")" = "$2" ]; }

# A child's 32 MiB is the one mapping of about that many pages.
children_are_local() {
	local pid
	for pid in $(pgrep -P "$1"); do
		pages_are_on "$pid" "$(nodes_of_cpus "$(mask_of "$pid")")" 'anon=8[0-9][0-9][0-9] ' || return
	done
}

all_have_loaded() { [ "$(find . -name 'loaded-*' | wc -l)" = "$1" ]; }

@test "gunicorn's four workers have a node each, with their pages, and give way to a firm job" {
	start_units '[planner]' 'avoid-busy-cpus = no'
	printf '%s\n' 'import os' 'model = b"x" * (32 << 20)' 'open(f"loaded-{os.getpid()}", "w").close()' \
		'def app(environ, start_response): pass' >app.py
	background "${AS_ALICE[@]}" numapin run --no-probe -- gunicorn -w 4 -t 0 -b unix:http.sock app:app
	local job=$PID
	PATIENCE=200 eventually all_have_loaded 4
	homes_are "$job" '0 1 2 3'
	children_are_local "$job"

	start_job_as bob --on-nodes 2 --cores 2
	eventually homes_are "$job" '0 1 3'
	kill "$PID"
	eventually homes_are "$job" '0 1 2 3'
}

@test "xargs -P grows to every node, new children are local, and a firm job gets its cores" {
	start_units '[planner]' 'avoid-busy-cpus = no'
	seq 16 >list
	background "${AS_ALICE[@]}" numapin run --no-probe -- xargs -a list -P 8 -I {} "$WORKLOAD" --work --grow 32
	local job=$PID
	PATIENCE=200 eventually homes_are "$job" '0 1 2 3'
	pkill -P "$job"
	eventually homes_are "$job" '0 1 2 3'
	pkill -USR1 -P "$job"
	eventually children_are_local "$job"

	start_job_as bob --on-nodes 2 --cores 2
	eventually homes_are "$job" '0 1 3'
}
