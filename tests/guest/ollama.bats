#!/usr/bin/env bats
# Runs only when it is named, by "make check-ollama".
# Real ollama and a hardened Python unit, from the package's installation to its removal.

load helpers
load service
load package
load units

teardown() {
	remove_units
	common_teardown
}

answers() {
	printf 'GET /api/version HTTP/1.0\r\n\r\n' | socat -t 20 - TCP:127.0.0.1:11434,shut-none | grep -q version
}

both_are_placed() { is_placed test-ollama.service && is_placed test-py.service; }

@test "two unedited units share a node, and survive a crash, an upgrade and a restart of numapind" {
	local pid held
	write_unit test-ollama "ExecStart=$BUILD/ollama/bin/ollama serve" User=bob Restart=always
	write_python_unit test-py
	systemctl start test-ollama test-py
	install_package
	numapin manage test-ollama --on-nodes 1 --now
	numapin manage test-py --on-nodes 1 --now
	eventually both_are_placed
	eventually answers
	pid=$(main_pid test-ollama)
	has_library "$pid"
	pages_are_on "$pid" 1
	[ "$(unit_lease test-ollama.service .cores) $(unit_lease test-py.service .cores)" = "1 1" ]
	[ "$(unit_lease test-ollama.service .workload)" = decode ]

	kill -KILL "$pid"
	eventually is_placed_anew test-ollama.service "$pid"
	held=$(leases)
	install_package
	systemctl restart numapind
	[ "$(leases)" = "$held" ]
	eventually answers

	numapin unmanage test-ollama --now
	runs_as_before test-ollama
	eventually answers
	dpkg --remove numapin
	systemctl restart test-py
	runs_as_before test-py
}
