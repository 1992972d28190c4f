# shellcheck shell=bash
# Units for "numapin manage". Load it after service.

# write_unit NAME LINE...: a service with those settings.
write_unit() { printf '%s\n' '[Service]' "${@:2}" >"/run/systemd/system/$1.service"; }

# It reports from its first instant, as a runtime that sizes its pool would see things.
write_python_unit() {
	cat >/run/server.py <<-'END'
		import os, signal, socket
		cpus = ",".join(map(str, sorted(os.sched_getaffinity(0))))
		note = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
		note.sendto(f"STATUS={cpus}\nREADY=1".encode(), os.environ["NOTIFY_SOCKET"])
		signal.pause()
	END
	write_unit "$1" 'ExecStart=/usr/bin/python3 -S /run/server.py' Type=notify Restart=on-failure \
		DynamicUser=yes PrivateNetwork=yes PrivateDevices=yes PrivateUsers=yes ProtectHome=yes \
		ProtectProc=invisible ProtectControlGroups=yes MemoryDenyWriteExecute=yes \
		CapabilityBoundingSet= SystemCallFilter=@system-service "${@:2}"
}

remove_units() {
	local file name
	for file in /run/systemd/system/test*.service; do
		name=${file##*/}
		systemctl stop "${name/@./@*.}" "${name%.*}.socket" 2>/dev/null || true
	done
	rm -rf /{run,etc}/systemd/system/test*
	systemctl daemon-reload
}

main_pid() { unit_property "$1" MainPID; }
first_cpus() { unit_property "$1" StatusText; }
has_library() { grep -q libnumapin-follow "/proc/$1/maps"; }

# unit_lease UNIT FILTER
unit_lease() { numapin status --json | jq -r --arg name "$1" ".leases[] | select(.name == \$name) | $2"; }
is_placed() { [ "$(unit_lease "$1" "any(.pids[]; . == $(main_pid "$1"))")" = true ]; }
is_placed_anew() { [[ $(main_pid "$1") != @(0|"$2") ]] && is_placed "$1"; }

runs_as_before() {
	local pid
	pid=$(main_pid "$1")
	has_mask "$pid" 0-15
	! has_library "$pid" && [ -z "$(variable_of "$pid" NUMAPIN_LEASE)" ]
}
