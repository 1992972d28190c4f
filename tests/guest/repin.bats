#!/usr/bin/env bats
# Re-pinning across nodes, the monitor and model files, through the installed service.
# shellcheck disable=SC2016  # other shells expand the quoted text

load helpers
load service
load ../cli/restless

setup_file() { start_units '[planner]' 'avoid-busy-cpus = no'; }
teardown_file() { stop_units; }

teardown() {
	local cpu
	for cpu in 4 5; do echo 1 >/sys/devices/system/cpu/cpu$cpu/online; done
	rm -f /var/tmp/repin-*
	common_teardown
	eventually lease_count_is 0
}

# cache_file NAME MIB NODE: /var/tmp/repin-NAME, on the disk and in that node's cache.
cache_file() {
	numactl -m "$3" dd if=/dev/zero of="/var/tmp/repin-$1" bs=1M count="$2" conv=fsync status=none
}

cached_pages() { fincore --raw --noheadings --output PAGES "$1"; }

@test "threads, pages and new allocations move, and a job that maps the same file keeps its pages" {
	local job log other tracer
	cache_file weights 8 0
	start_workload "${AS_BOB[@]}" taskset -c 2 "$WORKLOAD" --map /var/tmp/repin-weights
	other=$PID
	start_workload "${AS_ALICE[@]}" numapin run --no-probe --on-cpus 0 -- \
		"$WORKLOAD" --memory 32 --threads 3 --grow 32 --map /var/tmp/repin-weights
	job=$PID log=$WORKLOAD_LOG

	# The client is stopped in the middle of the pages, and the service answers meanwhile.
	background strace -o trace -e trace=move_pages -e inject=move_pages:signal=STOP:when=4 \
		"${AS_ALICE[@]}" numapin repin "$job" --on-nodes 2 --cores 2 --json >reply
	tracer=$PID
	eventually grep -qs 'stopped by SIGSTOP' trace
	lease_is "$job" .cpus 8,10
	kill -CONT -- "-$tracer"
	wait "$tracer"
	output=$(<reply)
	json_is '.pages | .moved >= 8192 and .shared >= 2048 and .left < .moved / 20'
	all_threads_have_mask "$job" 8,10
	pages_are_on "$job" 2
	grow_workload "$job" "$log"
	pages_are_on "$job" 2
	pages_are_on "$other" 0 repin-weights
	[ "$(numapin status --json | jq '.migrated_bytes >= 32 * 1048576')" = true ]

	run -1 as_user alice numapin repin "$job" --on-nodes 3 --move-shared
	numapin repin "$job" --on-nodes 3
	pages_are_on "$job" 3
	pages_are_on "$other" 0 repin-weights
	numapin repin "$job" --on-nodes 3 --move-shared
	pages_are_on "$other" 3 repin-weights
}

@test "pages that a job shares with its own fork follow for root, evenly over two nodes" {
	# shellcheck disable=SC2016
	start_ready taskset -c 0 perl -e '$big = 0 x 16e6; fork or sleep; syswrite STDOUT, "ready\n"; wait'
	numapin repin "$PID" --on-nodes 2,3 --cores 4
	pages_are_on "$PID" 2-3
	pages_are_on "$(pgrep -P "$PID")" 2-3
	(($(percent_on_nodes "$PID" 2) > 25 && $(percent_on_nodes "$PID" 3) > 25))
}

@test "without room for the pages nothing moves, and a policy that stays behind is named" {
	local job
	start_workload numactl -N 0 -m 0 "$WORKLOAD" --memory 160
	job=$PID
	start_workload numactl -m 1 "$WORKLOAD" --memory 360
	run -75 numapin repin "$job" --on-nodes 1 --cores 1
	[[ $output == *"no room for the job's pages"*--no-migrate* ]]
	has_mask "$job" 0-3

	run -0 numapin repin "$job" --on-nodes 1 --cores 1 --no-migrate
	[[ $output == *"policy bind, so it keeps allocating on node 0"*"0 B moved"* ]]
	has_mask "$job" 4
	pages_are_on "$job" 0
}

@test "naming a small child checks the room for all of its job" {
	local job
	start_workload numapin run --no-probe --cores 1 --on-nodes 0 -- \
		sh -c 'sleep 600 & exec "$0" --memory 160' "$WORKLOAD"
	job=$PID
	start_workload numactl -m 1 "$WORKLOAD" --memory 360
	run -75 numapin repin "$(pgrep -P "$job")" --on-nodes 1 --cores 1
	[[ $output == *"no room for the job's pages"* ]]
	has_mask "$job" 0
}

@test "threads keep a core each, and processes that are not the caller's are refused or skipped" {
	local job child
	start_ready sh -c '"$0" & exec "$@"' "$RESTLESS" "${AS_ALICE[@]}" "$RESTLESS" --pin 2 --pin 1 --pin 6
	job=$PID
	eventually has_more_lines "$LOG" 1
	child=$(pgrep -P "$job")
	run -1 as_user bob numapin repin "$job" --cores 1
	[[ $output == *"another user's"* ]]
	run -1 numapin repin 2 --cores 1
	[[ $output == *"kernel thread"* ]]
	has_mask 2 0-15

	run -0 as_user alice numapin repin "$job" --on-cpus 8,10,12,14
	[[ $output == *"process $child (restless) is skipped"* ]]
	[ "$(masks_by_thread "$job")" = "8,10,12,14 10 8 12" ]
	has_mask "$child" 0-15
	run -1 as_user bob numapin unpin "$job"
	as_user alice numapin unpin "$job"
	[ "$(masks_by_thread "$job")" = "0-15 2 1 6" ]
}

@test "wiped pins are repaired, and a lease leaves a CPU that goes offline" {
	local job
	start_workload "${AS_ALICE[@]}" numapin run --no-probe --on-cpus 4 -- "$WORKLOAD" --threads 2
	job=$PID
	systemd-run -q --scope -p AllowedCPUs=12-15 true
	eventually all_threads_have_mask "$job" 4

	echo 0 >/sys/devices/system/cpu/cpu4/online
	eventually all_threads_have_mask "$job" 5
	echo 0 >/sys/devices/system/cpu/cpu5/online
	eventually all_threads_have_mask "$job" 6
	lease_is "$job" '"\(.kind) \(.cpus) \(.repairs >= 2)"' "firm 6 true"
	[ "$(numapin topology --json | jq .core_count)" = 7 ]

	echo 1 >/sys/devices/system/cpu/cpu5/online
	eventually numapin run --no-probe --on-cpus 5 -- true
}

@test "a re-pin stays inside the cpuset and the quota, and the lease follows the cpuset" {
	local job
	start_ready systemd-run -q --scope --unit repin-job -p AllowedCPUs=4-11 -p CPUQuota=200% \
		"$RESTLESS" --idle 2
	job=$PID
	run -1 numapin repin "$job" --on-cpus 0
	run -1 numapin repin "$job" --cores 3
	[[ $output == *quota* ]]
	numapin repin "$job" --on-cpus 4,6
	systemctl set-property --runtime repin-job.scope AllowedCPUs=6-11
	eventually all_threads_have_mask "$job" 8,10
	lease_is "$job" .cpus 8,10
}

@test "a child that its cpuset holds back undoes the re-pin" {
	start_ready sh -c 'systemd-run -q --scope -p AllowedCPUs=0-3 "$0" --idle 1; true' "$RESTLESS"
	run -1 numapin repin "$PID" --on-cpus 8
	[[ $output == *"its cpuset has none of them"* ]]
	[ "$(masks_in_session "$PID")" = "0-15 0-3" ]
	lease_count_is 0
}

@test "users get even shares, also one whose server has lost its shell, and the first grows back" {
	local first second
	start_ready "${AS_ALICE[@]}" taskset -c 0-7 numapin run --no-probe --workload batch -- \
		sh -c 'setsid "$0" --stray 15 & echo $! >orphan' "$RESTLESS"
	first=$(<orphan)
	echo "$first" >>"$T/started"
	has_mask "$first" 0,2,4,6
	kill -USR1 "$first"
	eventually lease_is "$PID" .repairs 1

	start_ready "${AS_BOB[@]}" taskset -c 0-7 numapin run --no-probe --workload batch -- "$RESTLESS"
	second=$PID
	[ "$(numapin status --json | jq -r '[.leases[].cpus] | join(" ")')" = "0,2 4,6" ]
	[ "$(thread_masks "$first") $(thread_masks "$second")" = "0,2,4,6 0,2,4,6" ]
	start_job_as bob --on-cpus 6
	all_threads_have_mask "$first" 0,2,4
	kill "$second" "$PID"
	eventually all_threads_have_mask "$first" 0,2,4,6
}

@test "a model's node is preferred; otherwise its pages are brought, but for those that a job maps" {
	local model=/var/tmp/repin-model live
	cache_file model 24 1
	cache_file bystander 4 1
	[ "$(as_user alice numapin plan --cores 1 --model $model --json | jq -r '.placements[0].mems')" = 1 ]

	# alice may not write to the file, so the kernel tells her less about it than it tells root.
	start_workload "${AS_ALICE[@]}" numapin run --no-probe --on-nodes 0 --model $model -- \
		"$WORKLOAD" --map $model
	live=$PID
	pages_are_on "$live" 0 repin-model
	[ "$(cached_pages /var/tmp/repin-bystander)" = 1024 ]

	run -0 numapin run --no-probe --on-nodes 2 --model $model -- true
	[[ $output == *"24"*"of the model stays on other nodes"* ]]
	pages_are_on "$live" 0 repin-model
	kill "$live"
	eventually is_gone "$live"
	start_workload numapin run --no-probe --on-nodes 3 --model $model -- "$WORKLOAD" --map $model
	pages_are_on "$PID" 3 repin-model
}

@test "what is not cached of a model is not read" {
	local model=/var/tmp/repin-model
	cache_file model 32 1
	dd if=$model iflag=nocache count=0 status=none
	numapin run --no-probe --cores 1 --model $model -- touch ran
	rm ran
	[ "$(cached_pages $model)" = 0 ]
	as_user alice numapin run --no-probe --cores 1 --model $model -- touch ran
	rm ran
	(($(cached_pages $model) < 8192 / 10))
	"$SOURCE/tests/cli/programs/write-model.py" $model.gguf llama 15 $((32 << 20))
	sync $model.gguf
	dd if=$model.gguf iflag=nocache count=0 status=none
	numapin plan -- true $model.gguf | grep 'Going by'
	[ "$(cached_pages $model.gguf)" = 0 ]
	rm $model.gguf
}
