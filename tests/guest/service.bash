# shellcheck shell=bash
# shellcheck disable=SC2034  # the tests use these variables
# The installed units, for files that test through them. Load it after helpers.

CONF=/etc/numapin/numapind.conf
SOCKET=/run/numapin/numapin.sock

# write_conf LINE...: the background probe is off, since it would slow all else.
write_conf() { printf '%s\n' '[probe]' 'background = no' 'time-limit = 2m' "$@" >$CONF; }

# start_units LINE...: with those settings.
start_units() {
	id numapin &>/dev/null || systemd-sysusers
	write_conf "$@"
	systemctl start numapind.service
}

# Leaves the machine as it booted.
stop_units() {
	systemctl stop numapind.socket numapind.service
	systemctl reset-failed
	rm -rf /run/numapin /var/lib/numapin /home/*/.local/state/numapin
	cp "$SOURCE/conf/numapind.conf" $CONF
}

unit_property() { systemctl show --value --property="$2" "$1"; }
service_pid() { unit_property numapind.service MainPID; }
journal_has() { journalctl --unit=numapind --output=cat "${@:2}" | grep -q "$1"; }

# "LEASE CPUS PID" lines.
leases() { numapin status --json | jq -r '.leases[] | "\(.lease) \(.cpus) \(.pid)"'; }

# start_job_as USER OPTION...: a sleeping job. Returns once it runs, and sets PID.
start_job_as() {
	local -n become=AS_${1^^}
	background "${become[@]}" numapin run --no-probe "${@:2}" -- sleep 600
	eventually runs_sleep "$PID"
}

runs_sleep() { [ "$(<"/proc/$1/comm")" = sleep ]; }

# call_as USER METHOD PARAMETERS: the service's reply.
call_as() {
	printf '{"method":"io.numapin.Manager.%s","parameters":%s}\0' "$2" "$3" |
		as_user "$1" socat -t 60 - UNIX-CONNECT:$SOCKET | tr -d '\0'
}
