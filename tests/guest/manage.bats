#!/usr/bin/env bats
# Units that are placed without an edit.
# shellcheck disable=SC2154  # bats sets stderr

load helpers
load service
load units

setup_file() { start_units; }
teardown_file() { stop_units; }

teardown() {
	remove_units
	systemctl start numapind.socket
	common_teardown
}

@test "a hardened unit is placed from its first instant, after a crash too, and then is as before" {
	local pid
	write_python_unit test-py Environment=LD_PRELOAD=libm.so.6 EnvironmentFile=/run/test.env
	echo 'OMP_NUM_THREADS="1"' >/run/test.env
	systemctl start test-py
	run -0 numapin manage test-py --on-nodes 2 --dry-run
	[[ $output == *'=--on-nodes 2"' && $output != *ExecStart* && ! -e /etc/systemd/system/test-py.service.d ]]
	run -0 numapin manage test-py --on-nodes 2
	[[ $output == "wrote /etc/"*"systemctl restart test-py.service" ]]
	systemctl start test-py
	lease_count_is 0

	systemctl restart test-py
	eventually is_placed test-py.service
	pid=$(main_pid test-py)
	[ "$(first_cpus test-py)" = 8,10 ]
	pages_are_on "$pid" 2
	[[ $(variable_of "$pid" LD_PRELOAD) == libm.so.6?/usr/*/libnumapin-follow.so ]]
	[ "$(variable_of "$pid" OMP_NUM_THREADS) $(variable_of "$pid" NUMAPIN_THREADS)" = "1 1" ]
	kill -KILL "$pid"
	eventually is_placed_anew test-py.service "$pid"

	systemctl stop numapind.socket numapind.service
	systemctl restart test-py
	runs_as_before test-py
	systemctl start numapind.socket
	numapin unmanage test-py --now
	runs_as_before test-py
	[[ ! -e /etc/systemd/system/test-py.service.d && -z $(systemctl --failed --no-legend) ]]
}

@test "where a filter forbids setting masks the unit starts, and manage and doctor name the setting" {
	write_python_unit test-py SystemCallFilter=~@resources
	systemctl start test-py
	run -0 numapin manage test-py --on-cpus 4 --now
	[[ $output == *SystemCallFilter=*restarted* ]]
	eventually has_mask "$(main_pid test-py)" 4
	run -3 numapin doctor "$(main_pid test-py)"
	[[ $output == *sandboxed*SystemCallFilter=* ]]
}

@test "a unit's own taskset stands, and its lease is on the node of its NUMAMask=" {
	write_unit test-bound 'ExecStart=/usr/bin/taskset -c 15 /bin/sleep 600' NUMAPolicy=bind NUMAMask=2
	numapin manage test-bound
	systemctl start test-bound
	eventually is_placed test-bound.service
	eventually is_named "$(main_pid test-bound)" sleep
	has_mask "$(main_pid test-bound)" 15
	[ "$(nodes_of_cpus "$(unit_lease test-bound.service .cpus)")" = 2 ]
}

@test "a template that forks, with an odd name, a user and a memory policy" {
	local name='test-fork@a\x2db:c.service'
	write_unit test-fork@ Type=forking User=bob ExecStartPre=/bin/true \
		"ExecStart=/bin/sh -c '/bin/sleep 600 &'"
	numapin manage test-fork@ --cores 1 --on-nodes 3 --mem-policy bind
	systemctl start "$name"
	eventually is_placed "$name"
	[ "$(nodes_of_cpus "$(mask_of "$(main_pid "$name")")")" = 3 ]
	grep -q bind:3 "/proc/$(main_pid "$name")/numa_maps"
	run -0 numapin manage --json
	json_is '.units == [{unit: "test-fork@.service", request: "--cores 1 --on-nodes 3 --mem-policy bind"}]'
	run -0 numapin unmanage test-fork@
	[[ $output == *"restart '$name'" ]]
}

@test "a unit that a socket starts keeps its socket, and doctor names it until it is managed" {
	ln -s /bin/sleep "$T/llama-server"
	write_unit test-llm "ExecStart=$T/llama-server 600"
	printf '[Socket]\nListenStream=/run/test.sock\n' >/run/systemd/system/test-llm.socket
	systemctl start test-llm.socket test-llm.service
	run -3 numapin doctor --json
	json_is 'any(.findings[]; .id == "unmanaged" and .fix == "numapin manage --now test-llm.service")'
	numapin manage test-llm
	systemctl stop test-llm.service
	socat -u /dev/null UNIX-CONNECT:/run/test.sock
	eventually is_placed test-llm.service
	[ "$(variable_of "$(main_pid test-llm)" LISTEN_PID)" = "$(main_pid test-llm)" ]
	[ "$(unit_lease test-llm.service .workload)" = decode ]
	run numapin doctor --json
	json_is 'any(.checks[]; .id == "unmanaged" and .ok)'
}

@test "a user manages their own units and no others, and mistakes are named" {
	local own=(as_user alice "XDG_RUNTIME_DIR=/run/user/1001")
	run -1 as_user alice numapin manage numapind
	[[ $output == *"runs numapind already"* ]]
	run -1 as_user alice numapin manage dbus
	run -1 numapin manage nothing
	[[ $output == *"no service nothing.service"* ]]
	run -2 numapin manage $'a\nExecStart=b'
	[[ $output == *'a\x0aExecStart=b" is no unit'* ]]

	systemctl start user@1001.service
	as_user alice mkdir -p /home/alice/.config/systemd/user
	printf '[Service]\nExecStart=/bin/sleep 600\n' >/home/alice/.config/systemd/user/own.service
	"${own[@]}" numapin manage --user own --on-cpus 6
	"${own[@]}" systemctl --user start own
	eventually has_own_unit
	systemctl stop user@1001.service
	rm -r /home/alice/.config/systemd
}

has_own_unit() { [ "$(unit_lease own.service '"\(.uid) \(.state) \(.cpus)"')" = "1001 running 6" ]; }
