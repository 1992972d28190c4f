#!/usr/bin/env bats
# Debian's slurmctld, slurmd and munge, on one node, with the lines that conf/slurm ships.
# shellcheck disable=SC2016,SC2086  # jq has variables too, and options are meant to be split

load helpers

# import_record FIELDS [PREFIX...]: one measurement of this host.
import_record() {
	: "${FINGERPRINT:=$(numapin topology --json | jq .fingerprint)}"
	"${@:2}" numapin records import - <<<"[{$1, \"fingerprint\": $FINGERPRINT, \"cpus\": \"0,2\",
		\"workload\": \"encoder\", \"shape\": \"128x3072x768\", \"gflops\": 9}]"
}

setup_file() {
	local features
	systemctl start numapind.socket
	# The emulated CPU has no AMX, so the node is given the record of one that has.
	import_record '"dtype": "bf16", "implementation": "brg:avx512_core_amx_bf16"'
	features=$(numapin features)

	mkdir -p /var/spool/slurm/{controller,node}
	cat >/etc/slurm/slurm.conf <<-CONF
		ClusterName=test
		SlurmctldHost=guest(127.0.0.1)
		SlurmUser=root
		StateSaveLocation=/var/spool/slurm/controller
		SlurmdSpoolDir=/var/spool/slurm/node
		ProctrackType=proctrack/linuxproc
		MessageTimeout=60
		SchedulerParameters=batch_sched_delay=0
		Include /usr/share/numapin/slurm/slurm.conf
		NodeName=guest NodeAddr=127.0.0.1 Sockets=2 CoresPerSocket=4 ThreadsPerCore=2 RealMemory=1024 Features=$features
		NodeName=other NodeAddr=127.0.0.1 Port=7000 State=DOWN Features=other
		PartitionName=all Nodes=ALL Default=YES
	CONF
	# Prints what the task got, and what Slurm had given it. Then it waits for its peer.
	# nproc counts as OpenMP does: by OMP_NUM_THREADS, or else by the mask.
	cat >/usr/local/bin/report <<-'SCRIPT'
		#!/bin/sh
		while read -r name value; do
			[ "$name" != Cpus_allowed_list: ] || mask=$value
		done </proc/$$/status
		echo "task $mask $(nproc) ${NUMAPIN_LEASE:--} ${SLURM_CPU_BIND_LIST:-$GIVEN}"
		[ -n "$MEET" ] || exit 0
		: >"$MEET/$$"
		until set -- "$MEET"/* && [ $# -ge 2 ]; do sleep 0.5; done
	SCRIPT
	chmod 755 /usr/local/bin/report
	systemctl start munge slurmctld slurmd
	eventually node_is_idle
}

teardown_file() {
	systemctl stop slurmd slurmctld munge numapind.socket numapind.service
	rm -rf /etc/slurm/slurm.conf /usr/local/bin/report /var/spool/slurm /var/lib/numapin/* \
		/run/numapin/leases /home/alice/.local/state/numapin
}

setup() {
	guest_setup
	mkdir -m 777 meet
	export MEET=$T/meet
	REPORT=/usr/local/bin/report
}

node_is_idle() { [ "$(sinfo -h -n guest -o %t 2>/dev/null)" = idle ]; }

# tasks_are_apart CORES: $output has two tasks with that many cores and threads each, under leases,
# with no core in common, and inside the masks that Slurm gave.
tasks_are_apart() {
	local word mask threads lease bound allocation cpu count taken=0 tasks=0
	while read -r word mask threads lease bound; do
		[ "$word" = task ] || continue
		allocation=$((${bound//,/|})) count=0
		for cpu in $(expand_list "$mask"); do
			((allocation >> cpu & 1))
			((!(taken >> cpu / 2 & 1)))
			taken=$((taken | 1 << cpu / 2)) count=$((count + 1))
		done
		[ "$count $threads" = "$1 $1" ]
		[ "$lease" != - ]
		tasks=$((tasks + 1))
	done <<<"$output"
	((tasks == 2))
}

tasks_were_bound_alike() { grep -E '^task .* (0x\w+),\1$' <<<"$output"; }

@test "the tasks of a plain srun -n2 get a core each" {
	run -0 as_user alice srun -n2 $REPORT
	tasks_are_apart 1
}

@test "the wrapper splits an allocation that two tasks share" {
	NUMAPIN_PROLOG=off run -0 as_user alice srun -n2 -c4 --cpu-bind=sockets -m block:block \
		numapin run -- $REPORT
	tasks_are_apart 2
	tasks_were_bound_alike
}

@test "the prolog splits an allocation that two tasks share" {
	run -0 as_user alice srun -n2 -c4 --cpu-bind=sockets -m block:block $REPORT
	tasks_are_apart 2
	tasks_were_bound_alike
}

@test "a task that is bound apart keeps its cores, under the prolog and the wrapper together" {
	OMP_NUM_THREADS=64 run -0 as_user alice srun -n2 -c6 numapin run -- $REPORT
	tasks_are_apart 3
}

@test "a batch script's steps split its lease, and scancel frees them all" {
	job=$(as_user alice sbatch --parsable -n2 -c4 -m block:block -o "$T/output" --wrap \
		"env >$T/output.env; srun -c4 --cpu-bind=sockets sh -c '$REPORT; exec sleep 600'")
	eventually has_more_lines "$T/output" 1 2>/dev/null
	run cat "$T/output"
	tasks_are_apart 2
	tasks_were_bound_alike
	grep -q ^NUMAPIN_LEASE= "$T/output.env"
	run -1 grep -E '_NUM_THREADS=|_THREADS_BIND=' "$T/output.env"
	run -0 numapin status --json
	json_is --arg job "slurm-$job" '.leases | .[0].lease as $batch |
		map([.name, .cores, .uid, .parent]) ==
		[["\($job).batch", 4, 1001, null], ["\($job).0", 2, 1001, $batch], ["\($job).0", 2, 1001, $batch]]'
	scancel "$job"
	eventually lease_count_is 0
}

@test "a constraint on a feature selects the node, and srun takes the options of plan" {
	options=$(numapin plan --cores 3 --memory 64M --mem-policy bind --format slurm)
	MEET='' NUMAPIN_PROLOG=off run -0 as_user alice srun --constraint='amx&bf16_native' $options \
		sh -c "echo \$SLURMD_NODENAME \$OMP_NUM_THREADS; $REPORT"
	[ "${lines[0]}" = 'guest 3' ]
	read -r _ mask threads _ <<<"${lines[1]}"
	[ "$(expand_list "$mask" | wc -l) $threads" = '3 3' ]
	run ! srun --constraint='amx&other' --immediate true
}

@test "srun puts its tasks on the cores of a reservation" {
	options=$(numapin reserve --cores 1 --instances 2 --on-nodes 3 --mem-policy bind --format slurm)
	NUMAPIN_PROLOG=off run -0 salloc --quiet --exclusive srun $options $REPORT
	[ "$(cut -d' ' -f2,3 <<<"$output" | sort | xargs)" = '12 1 14 1' ]
	numapin status --json | jq -r '.leases[].lease' | xargs numapin release
}

@test "a task runs when the service hangs" {
	systemctl kill --signal=STOP numapind.service
	MEET='' NUMAPIN_TIMEOUT=1s run as_user alice srun $REPORT
	systemctl kill --signal=CONT numapind.service
	[ "$status" = 0 ]
	[[ $output == 'task '*' - 0x'* ]]
	eventually journalctl --quiet --identifier numapin-prolog --grep 'runs as Slurm has placed it'
}

@test "a job array needs no service, and shares a home folder" {
	systemctl stop numapind.socket numapind.service
	rm -f /run/numapin/numapin.sock
	import_record '"dtype": "fp32"' as_user alice
	# One task's start-up would pass for another program's load.
	printf '[planner]\navoid-busy-cpus = no\n' >embedded.conf
	NUMAPIN_CONFIG=$T/embedded.conf NUMAPIN_PROLOG=off \
		as_user alice sbatch --array=0-1 -c4 -o "$T/output" --open-mode=append \
		--wrap 'mask=$(taskset -p $$); GIVEN=0x${mask##* } numapin run --no-probe --verbose -- '$REPORT
	eventually two_tasks_reported
	run cat "$T/output"
	tasks_are_apart 2
	[ "$(grep -c 'basis: probe' "$T/output")" = 2 ]
}

two_tasks_reported() { [ "$(grep -cs ^task "$T/output")" = 2 ]; }
