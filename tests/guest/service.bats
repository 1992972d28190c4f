#!/usr/bin/env bats
# The units. The tests share one service, and each leaves it running.
# shellcheck disable=SC2154,SC2016  # bats sets stderr; other shells expand the quoted text

load helpers
load service

setup_file() {
	mkdir -p /run/systemd/system/numapind.service.d
	printf '[Unit]\nStartLimitIntervalSec=0\n[Service]\nWatchdogSec=6s\nLimitCORE=0\n' \
		>/run/systemd/system/numapind.service.d/test.conf
	systemctl daemon-reload
	start_units
}

teardown_file() {
	rm -r /run/systemd/system/numapind.service.d
	stop_units
	systemctl daemon-reload
}

teardown() {
	common_teardown
	[ ! -e unit-started ] || systemctl stop 'test-*'
}

start_unit() {
	: >unit-started
	systemd-run --quiet --collect "$@"
}

status_line_is() { [ "$(unit_property numapind.service StatusText)" = "$1" ]; }
is_replaced() { [[ $(service_pid) != @(0|"$1") ]] && systemctl -q is-active numapind; }
reserves() { [ "$(numapin status --json | jq -r .reserved_cpus)" = "$1" ]; }

@test "the service is its own user with CAP_SYS_NICE alone, and scores 1.5 or less" {
	local status_file
	status_file=/proc/$(service_pid)/status
	grep -qP "^Uid:(\t$(id -u numapin)){4}$" "$status_file"
	[ "$(grep -cP '^Cap(Prm|Eff|Bnd):\t0000000000800000$' "$status_file")" = 3 ]
	grep -qP '^Seccomp:\t2' "$status_file"
	systemd-analyze security --threshold=15 numapind.service
}

@test "a caller starts the service, which shows its job in the status line and the journal" {
	systemctl stop numapind.service
	start_job_as alice --on-cpus 4,6
	eventually status_line_is "1 lease, 6 of 8 cores free, 0 waiting"
	eventually journal_has granted NUMAPIN_PID="$PID" NUMAPIN_UID=1001 NUMAPIN_CPUS=4,6
}

@test "the probe works inside the sandbox, without the capability" {
	local probe
	# One may end before it is seen.
	background sh -ec 'until [ -e seen ]; do
		taskset -c 2 numapin probe --json --workload small --dtype fp32 >probe.json; done'
	has_dropped_it() {
		probe=$(pgrep -n -u numapin numapin-probe) && grep -qP '^CapPrm:\t0+$' "/proc/$probe/status"
	}
	eventually has_dropped_it
	touch seen
	wait "$PID"
	run -0 cat probe.json
	json_is '.measurements[0] | .cpus == "2" and .gflops > 0 and (.implementation | test("jit|brg"))'
	run -0 as_user alice numapin records --json
	json_is '.measurements | length > 0'
	[ "$(stat -c %U /var/lib/numapin/* | sort -u)" = numapin ]
}

@test "a reload applies good settings, and fails on bad ones, which change nothing" {
	local before
	before=$(service_pid)
	write_conf '[planner]' 'reserved-cpus = 0-1'
	systemctl reload numapind
	eventually reserves 0-1
	write_conf '[planner]' 'reserved-cpus = 2-'
	run -1 systemctl reload numapind
	eventually journal_has "numapind.conf:5: reserved-cpus takes" --priority=err
	reserves 0-1
	write_conf
	systemctl reload numapind
	[ "$(service_pid)" = "$before" ]
}

@test "jobs and their leases outlive a restart, a kill, and a hang that the watchdog ends" {
	local held service
	start_job_as alice --cores 2
	start_job_as bob --on-cpus 10
	held=$(leases)
	[[ $held == *" 10 $PID" ]]

	systemctl restart numapind
	[ "$(leases)" = "$held" ]
	kill -KILL "$(service_pid)"
	[ "$(leases)" = "$held" ]

	service=$(service_pid)
	kill -STOP "$service"
	NUMAPIN_TIMEOUT=1s run -125 as_user alice numapin run --no-probe -- touch started-anyway
	[[ $output == *"did not answer within 1"* && ! -e started-anyway ]]
	eventually is_replaced "$service"
	journal_has "Watchdog timeout"
	[ "$(leases)" = "$held" ]
	has_mask "$PID" 10
	run -75 as_user alice numapin run --on-cpus 11 -- true
	kill "$PID"
	eventually as_user alice numapin run --on-cpus 11 -- true
}

@test "a reboot takes the leases" {
	[ "$(stat -f -c %T /run/numapin/leases)" = tmpfs ]
	[ "$(ls /run/numapin/leases)" = "$(</proc/sys/kernel/random/boot_id)" ]
}

@test "a Type=notify unit with a dynamic user runs under numapin as its main process" {
	local job
	start_unit --unit=test-notify -p Type=notify -p DynamicUser=yes \
		/usr/bin/numapin run --no-probe --on-nodes 3 --cores 2 -- python3 -ISc '
import _socket, os, time
_socket.socket(1, 2).sendto(b"READY=1", os.environ["NOTIFY_SOCKET"])
time.sleep(600)'
	job=$(unit_property test-notify MainPID)
	has_mask "$job" 12,14
	run -0 numapin status --json
	json_is "[.leases[] | [.pid, .uid]] == [[$job, $(stat -c %u "/proc/$job")]]"
	systemctl stop test-notify
	lease_count_is 0
}

@test "a pool keeps its cores over a restart of its server, for the users that it names" {
	write_conf '[pool web]' 'cores = 2' 'on-nodes = 1' 'users = alice'
	systemctl restart numapind
	run -75 as_user bob numapin run --on-cpus 4 -- true
	run -125 as_user bob numapin run --pool web -- true
	[[ $output == *"does not name this user"* ]]

	start_unit --unit=test-web --uid=alice /usr/bin/numapin run --pool web -- sleep 600
	eventually runs_sleep "$(unit_property test-web MainPID)"
	has_mask "$(unit_property test-web MainPID)" 4,6
	start_job_as alice --pool web
	has_mask "$PID" 4,6
	systemctl stop test-web
	kill "$PID"
	eventually lease_count_is 1
	run -75 as_user bob numapin run --on-cpus 4 -- true

	write_conf
	systemctl reload numapind
	eventually lease_count_is 0
}

@test "a client in a container runs, under its pid outside" {
	mkdir mounted
	start_workload unshare --pid --fork --mount --mount-proc sh -c '
		mount --bind /run/numapin mounted && mount -t tmpfs none /run && exec "$@"' sh \
		"${AS_ALICE[@]}" NUMAPIN_SOCKET=mounted/numapin.sock \
		numapin run --on-cpus 8 -- "$WORKLOAD"
	local job
	job=$(pgrep -P "$PID")
	grep -qx 'ready 1' "$WORKLOAD_LOG"
	has_mask "$job" 8
	[[ $(leases) == *" 8 $job" ]]
	kill -KILL "$job"
	eventually lease_count_is 0
}

@test "settings that are bad at the start are logged, and a client gets an error" {
	write_conf '[limit]'
	run -1 systemctl restart numapind
	eventually journal_has "numapind.conf:4: there is no section"
	NUMAPIN_TIMEOUT=2s run -1 as_user alice numapin status
	write_conf
	systemctl restart numapind
	as_user alice numapin status
}

@test "a service that is installed but down draws a warning, and the job runs" {
	systemctl stop numapind.socket numapind.service
	run -0 --separate-stderr as_user alice numapin run --on-cpus 6 -- \
		grep Cpus_allowed_list /proc/self/status
	systemctl start numapind
	[[ $output == *$'\t6' && $stderr == *"installed but down"* ]]
}
