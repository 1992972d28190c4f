#!/usr/bin/env bats
# The Debian package, in place of the installed build. The tests follow its life, in order.
# shellcheck disable=SC2154  # bats sets stderr

load helpers
load service
load package
load units

@test "the package installs a running service, and an ordinary user's job is placed by it" {
	install_package
	systemctl is-enabled numapind.socket numapind.service
	systemctl is-active numapind.socket numapind.service
	[ "$(systemctl --global is-enabled numapind.socket)" = disabled ]
	[ "$(systemctl is-enabled numapin-nri.service)" = disabled ]
	[ "$(systemctl is-active numapin-nri.service)" = inactive ]
	ls /usr/{bin/numapin-runtime,sbin/numapin-nri} /usr/share/man/*/numapin-{runtime.1,nri.8}.gz
	[ "$(stat -c %U "/proc/$(service_pid)")" = numapin ]
	ls /usr/share/{bash-completion/completions/numapin,zsh/vendor-completions/_numapin} \
		/usr/share/man/{man1/numapin.1,man5/numapind.conf.5,man8/numapind.8}.gz

	start_workload "${AS_ALICE[@]}" numapin run --cores 2 -- "$WORKLOAD" --memory 16
	[[ $(leases) == *" $(mask_of "$PID") $PID" ]]
	pages_are_on "$PID" "$(nodes_of_cpus "$(mask_of "$PID")")"
	run -0 as_user alice /usr/libexec/numapin/compat/numactl -C 5 grep _list /proc/self/status
	[[ ${lines[0]} == *$'\t5' ]]
}

@test "an upgrade replaces the service, and keeps its socket, the leases and the settings" {
	local held service socket
	start_job_as alice --on-cpus 12
	held=$(leases) service=$(service_pid) socket=$(unit_property numapind.socket InvocationID)
	install_package
	[[ $(service_pid) != @(0|"$service") ]]
	[ "$(unit_property numapind.socket InvocationID)" = "$socket" ]
	[[ $(leases) == "$held" && $held == *" 12 $PID" ]]
	grep -q '^background = no' "$CONF"
}

@test "a purge leaves nothing behind but the jobs" {
	start_job_as alice --on-cpus 12
	write_unit test-sleep 'ExecStart=/bin/sleep 600'
	numapin manage test-sleep
	dpkg --purge numapin
	systemctl start test-sleep
	runs_as_before test-sleep
	remove_units
	run -1 pgrep -x numapind
	[[ ! -e /var/lib/numapin && ! -e /run/numapin && ! -e /etc/numapin ]]
	has_mask "$PID" 12
}
