#!/usr/bin/env bats
# numapin run with several instances, logs and preloaded libraries.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154  # jobs expand their own variables; bats sets stderr

load tune

launch() { run --separate-stderr numapin run --no-probe "$@"; }
launched() { run -0 --separate-stderr numapin run --no-probe "$@"; }

start_two() {
	background numapin run --no-probe --instances 2 -- bash -c "$1"'
		echo $$ >>pids; while :; do sleep 0.05; done'
	eventually has_lines pids 2
}

@test "each instance has its own core, number and lease" {
	for count in 2 fill; do
		launch --instances $count --cores 1 --expand -- sh -c \
			'echo "$0/$NUMAPIN_INSTANCES $NUMAPIN_LEASE $(taskset -pc $$ | sed "s/.* //")"' '{instance}'
		((status == 0))
		[ "$(cut -d' ' -f1 <<<"$output" | sort)" = $'0/2\n1/2' ]
		[ "$(cut -d' ' -f2 <<<"$output" | sort -u | wc -l)" = 2 ]
		[ "$(cut -d' ' -f3 <<<"$output" | sort -n)" = "$A"$'\n'"$B" ]
	done
	lease_count_is 0
}

@test "it takes all its leases or none, and starts all instances or none" {
	start_job --cores 1
	launch --instances 2 --cores 1 -- touch ran
	((status == 75))
	lease_count_is 1
	kill "$PID"
	eventually lease_count_is 0
	mkdir -p logs/instance-1.log
	launch --instances 2 --log-dir logs -- touch ran
	[[ "$status $stderr" == "125 "*"instance-1.log: Is a directory"*"no instance is started"* ]]
	[ ! -e ran ]
	lease_count_is 0
}

@test "it waits for all, and ends non-zero if any did" {
	launch --instances 2 -- sh -c '[ $NUMAPIN_INSTANCE = 0 ] && exit 7; sleep 0.2; echo late'
	[ "$status $output" = "7 late" ]
	[ "$stderr" = "numapin: instance 0 exited with status 7" ]
	launch --instances 2 -- sh -c '[ $NUMAPIN_INSTANCE = 0 ] || kill -KILL $$'
	((status == 137))
	run -127 numapin run --no-probe --instances 2 --log-dir logs -- ./absent
	[[ $output == *"cannot run ./absent"* ]]
}

@test "signals reach every instance, and it dies as they do" {
	start_two 'trap "echo \$NUMAPIN_INSTANCE >>got" USR1'
	kill -USR1 "$PID"
	eventually has_lines got 2
	kill -TERM "$PID"
	wait "$PID" || ended=$?
	((ended == 143))
	all_gone pids
	[ "$(sort got)" = $'0\n1' ]
}

@test "Ctrl-C on a terminal stops them all" {
	echo 'echo $$ >>pids; exec sleep 600' >job
	python3 - <<-'PYTHON'
		import os, pty, signal, time
		pid, terminal = pty.fork()
		if pid == 0:
		    signal.signal(signal.SIGINT, signal.SIG_DFL)
		    os.execvp("numapin", "numapin run --no-probe --instances 2 -- sh job".split())
		signal.alarm(60)
		while not os.path.exists("pids") or len(open("pids").readlines()) < 2:
		    time.sleep(0.02)
		os.write(terminal, b"\x03")
		assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == -signal.SIGINT
	PYTHON
	all_gone pids
}

@test "an instance that ends frees its core, and none outlives a killed parent" {
	start_service
	start_two :
	[ "$(numapin status --json | jq '.leases[].pid' | sort)" = "$(sort pids)" ]
	kill "$(head -1 pids)"
	eventually lease_count_is 1
	kill -KILL "$PID"
	eventually all_gone pids
	eventually lease_count_is 0
}

@test "--log-dir gives each its own log, and keeps an earlier run's" {
	for count in 2 1; do
		launch --instances $count --log-dir 'new/my logs' -- sh -c 'echo out $NUMAPIN_INSTANCE; echo error >&2'
		[ "$status$output$stderr" = 0 ]
	done
	[ "$(<'new/my logs/instance-0.log')" = $'out 0\nerror\nout 0\nerror' ]
	[ "$(<'new/my logs/instance-1.log')" = $'out 1\nerror' ]
	launch --log-dir started/logs -- true
	[[ "$status $stderr" == "125 numapin: cannot keep logs in started/logs"* ]]
}

@test "--allocator and --openmp load the real libraries, beside the user's own" {
	needs_libraries libjemalloc.so.2 libtcmalloc_minimal.so.4 libomp.so.5
	launched --allocator jemalloc --openmp llvm --instances 2 -- cat /proc/self/maps
	[[ $output == *libjemalloc* && $output == *libomp* ]]
	launched --allocator TCMalloc -- env -u NUMAPIN_LEASE cat /proc/self/maps
	[[ $output == *libtcmalloc* && $output != *libjemalloc* ]]
	LD_PRELOAD=libm.so.6 ASAN_OPTIONS=verify_asan_link_order=0 launched --allocator jemalloc -- printenv LD_PRELOAD
	[[ $output == /*/libjemalloc.so*:libm.so.6:/*/libnumapin-follow.so ]]
}

@test "Intel's runtime is found in an environment, and LLVM's link of that name is not taken for it" {
	launch --openmp intel -- cat /proc/self/maps
	[[ $output != */libiomp5* ]] || skip "Intel's runtime is installed here"
	mkdir -p venv/lib
	cp "$(ldd "$BUILD/numapin" | awk '/libjansson/ { print $3 }')" venv/lib/libomp.so
	ln -s libomp.so venv/lib/libiomp5.so
	VIRTUAL_ENV=$T/venv launch --openmp intel -- touch ran
	[[ "$status $stderr" == "125 numapin: --openmp intel: cannot find libiomp5.so"*"install intel-openmp"* ]]
	[ ! -e ran ]
	mv venv/lib/libomp.so venv/lib/libiomp5.so
	VIRTUAL_ENV=$T/venv launched --openmp intel -- cat /proc/self/maps
	[[ $output == */venv/lib/libiomp5.so* ]]
	launch --allocator "$T/venv/lib/libiomp5.so" -- true
	[[ "$status $stderr" == "125 numapin: --allocator takes jemalloc|tcmalloc|none"* ]]
}
