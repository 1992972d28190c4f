#!/usr/bin/env bats
# What --format prints, in the hands of the programs that it is for, and the metrics timer.
# shellcheck disable=SC2046  # the options are meant to be split

load helpers

TEXTFILES=/var/lib/prometheus/node-exporter

setup_file() { systemctl start numapind.socket; }

teardown_file() {
	systemctl stop numapin-metrics.timer numapind.socket numapind.service
	rm -rf /var/lib/prometheus /var/lib/numapin/* /run/numapin/{leases,numapin.sock} \
		/run/systemd/system/embedder.service
}

# Prints the mask, the memory policy and the thread count that it runs with.
# shellcheck disable=SC2016
REPORT='BEGIN {
	while ((getline <"/proc/self/status") > 0) if (/^Cpus_allowed_list/) mask = $2
	getline <"/proc/self/numa_maps"
	print mask, $2 ($3 ~ /many/ ? $3 : ""), ENVIRON["OMP_NUM_THREADS"]
}'

@test "numactl and systemd-run apply each memory policy" {
	local -A kernel=([local]=local [bind]=bind:2-3 [interleave]=interleave:2-3 [preferred]=prefer:2)
	echo "$REPORT" >report.awk
	for policy in "${!kernel[@]}"; do
		request=(--cores 4 --on-nodes 2-3 --mem-policy "$policy")
		run -0 systemd-run --quiet --pipe $(numapin plan "${request[@]}" --format systemd) \
			awk -f "$T/report.awk"
		[ "$output" = "8,10,12,14 ${kernel[$policy]} 4" ]
		run -0 numactl $(numapin plan "${request[@]}" --format numactl) awk -f report.awk
		[ "$output" = "8,10,12,14 ${kernel[$policy]/prefer:2/prefer(many):2-3} " ]
	done
}

@test "with the drop-in of docs/recipes.md a unit runs on a lease, which ends with it" {
	local unit=/run/systemd/system/embedder.service
	printf '[Service]\nUser=alice\nExecStart=/bin/false\n' >$unit
	awk '/^```/ { inside = /^```systemd/; next } inside' "$SOURCE/docs/recipes.md" |
		sed 's|-- /usr/local/bin/ollama serve|--cores 2 --memory 64M -- /bin/sleep 600|' |
		install -D -m 644 /dev/stdin $unit.d/override.conf
	systemctl start embedder
	pid=$(systemctl show --property=MainPID --value embedder)
	eventually is_named "$pid" sleep
	run -0 numapin status --json
	json_is ".leases | map([.pid, .cores, .cpus]) == [[$pid, 2, \"$(mask_of "$pid")\"]]"
	systemctl stop embedder
	eventually lease_count_is 0
}

@test "a key, a lease and a prolog's task are one user's own" {
	reserve() { as_user "$1" numapin reserve --cores 1 --key k --ttl 10m --json | json_value '.placements[].lease'; }
	alices=$(reserve alice)
	bobs=$(reserve bob)
	[ "$alices" != "$bobs" ]
	run -1 as_user bob numapin release "$alices"
	[[ $output == *"another user's"* ]]
	numapin release "$alices" "$bobs"

	background "${AS_ALICE[@]}" sleep 600
	eventually is_named "$PID" sleep
	SLURM_TASK_PID=$PID run -0 as_user bob numapin slurm-prolog
	[[ $output == *"process $PID is another user's" ]]
	has_mask "$PID" 0-15
}

@test "the timer writes a file that node_exporter's user can read" {
	install -d -o bob $TEXTFILES
	numapin reserve --cores 1 --on-nodes 2 --ttl 10m
	systemctl start numapin-metrics.timer
	eventually test -e $TEXTFILES/numapin.prom
	run -0 as_user bob cat $TEXTFILES/numapin.prom
	[[ $output == *'numapin_free_cores{node="2"} 1'*'numapin_leased_cores{node="2"} 1'* ]]
	[[ $output != *'node="4"'* ]]
}
