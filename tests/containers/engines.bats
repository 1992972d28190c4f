#!/usr/bin/env bats
# numapin-runtime under Docker and podman.
# shellcheck disable=SC2016  # the containers expand their own variables

load containers

docker() { command docker --config /run/docker-client "$@"; }

podman() {
	command podman --storage-driver vfs --cgroup-manager cgroupfs --events-backend none \
		--conmon "$(command -v conmon)" --runtime "$BUILD/numapin-runtime" "$@" 3>&-
}

setup_file() {
	export CONTAINERS_CONF=/run/containers.conf
	printf '[containers]\ndefault_ulimits = []\ndefault_sysctls = []\n' >$CONTAINERS_CONF
	echo '{"default": [{"type": "insecureAcceptAnything"}]}' >/run/policy.json
	import_image podman load --quiet --signature-policy /run/policy.json --input
	"$BATS_TEST_DIRNAME/start-docker" "$BUILD/numapin-runtime"
}

setup() {
	containers_setup
	ENGINE=${BATS_TEST_DESCRIPTION%%:*}
	RUN=("$ENGINE" run --network none --pull never)
	[ "$ENGINE" = podman ] || RUN+=(--runtime numapin)
}

teardown() {
	local ids id
	mapfile -t ids < <("$ENGINE" ps --all --quiet)
	for id in "${ids[@]}"; do "$ENGINE" logs "$id" || true; done
	((${#ids[@]} == 0)) || "$ENGINE" rm --force "${ids[@]}"
	common_teardown
}

pid_of() { "$ENGINE" inspect --format '{{.State.Pid}}' "$1"; }

# start NAME REQUEST ARGUMENT...: sets JOB.
start() {
	"${RUN[@]}" --detach --name "$1" --env "NUMAPIN_REQUEST=$2" "${@:3}" || return
	JOB=$(pid_of "$1")
}

fills_the_host() {
	local first
	start first '--cores 1' "$IMAGE"
	first=$JOB
	start second '--cores 1' "$IMAGE"
	for pid in "$first" "$JOB"; do
		is_placed "$pid" firm 1
		[ "$(cpuset_of "$pid")" = "$(lease_of "$pid" .cpus)" ]
	done
	[ "$(mask_of "$first")" != "$(mask_of "$JOB")" ]

	run ! start_third
	[[ $output == *"numapin: no room for 1 core: 0 of 2 are free"* ]]
	lease_count_is 2
}

start_third() { "${RUN[@]}" --env 'NUMAPIN_REQUEST=--cores 1' "$IMAGE" true; }

leaves_no_lease() {
	local before
	start job '--cores 2' "$IMAGE"
	before=$(lease_of "$JOB" .lease)
	[ -n "$before" ]
	"$ENGINE" restart job
	JOB=$(pid_of job)
	is_placed "$JOB" firm 2
	[ "$(lease_of "$JOB" .lease)" != "$before" ]
	for verb in stop kill; do
		"$ENGINE" start job
		lease_count_is 1
		"$ENGINE" $verb job
		eventually lease_count_is 0
	done

	# One fails after the hook has started its lease, and one before.
	run ! "${RUN[@]}" --env 'NUMAPIN_REQUEST=--cores 2' "$IMAGE" /missing
	[[ $output == */missing* ]]
	eventually lease_count_is 0
	run ! "${RUN[@]}" --env 'NUMAPIN_REQUEST=--cores 2' --volume /dev/null:/bin/sh/x "$IMAGE" true
	[[ -n $output && $output != *"numapin: "* ]]
	eventually lease_count_is 0
}

is_elastic_with_its_execs() {
	local inside
	start job '' "$IMAGE"
	is_placed "$JOB" elastic 2
	run -0 "$ENGINE" exec --env OWN=kept job sh -c 'echo $NUMAPIN_THREADS $OWN'
	[ "$output" = '2 kept' ]
	"$ENGINE" exec --detach job env -i sleep 601
	eventually pgrep -fx 'sleep 601'
	inside=$(pgrep -fx 'sleep 601')

	start_job --on-cpus "$A"
	eventually has_mask "$JOB" "$B"
	eventually has_mask "$inside" "$B"
	run -0 "$ENGINE" exec job grep Cpus_allowed_list /proc/self/status
	[[ $output == *$'\t'$B ]]
	kill "$PID"
	eventually has_mask "$JOB" "$AB"
	eventually has_mask "$inside" "$AB"
}

follows_a_shrink() {
	local folder volumes=()
	needs_torch
	for folder in "${FOLDERS[@]}"; do volumes+=(--volume "$folder:$folder:ro"); done
	start job '' "${volumes[@]}" "$IMAGE" "${TORCH[@]}"
	shrinks_and_regrows "$JOB" PyTorch
}

keeps_to_its_budget() {
	start limited '' --cpus 1 "$IMAGE"
	is_placed "$JOB" elastic 1
	"$ENGINE" kill limited
	start confined '--cores 1' --cpuset-cpus "$B" "$IMAGE"
	is_placed "$JOB" firm 1
	has_mask "$JOB" "$B"
}

@test "docker: two containers get disjoint cores, and a third is refused" { fills_the_host; }
@test "podman: two containers get disjoint cores, and a third is refused" { fills_the_host; }
@test "docker: restart, stop, kill and a failed start leave no lease" { leaves_no_lease; }
@test "podman: restart, stop, kill and a failed start leave no lease" { leaves_no_lease; }
@test "docker: without a request it is elastic, with what exec starts" { is_elastic_with_its_execs; }
@test "podman: without a request it is elastic, with what exec starts" { is_elastic_with_its_execs; }
@test "docker: a CPU limit or a cpuset is the budget" { keeps_to_its_budget; }
@test "podman: a CPU limit or a cpuset is the budget" { keeps_to_its_budget; }
@test "docker: PyTorch follows a shrink" { follows_a_shrink; }
@test "podman: PyTorch follows a shrink" { follows_a_shrink; }

@test "docker: the limits of [containers] hold, and root's own jobs are not under them" {
	stop_service
	start_default_service '[containers]' 'max-cores = 1' 'max-total-cores = 1'
	run ! start large '--cores 2' "$IMAGE"
	[[ $output == *"numapin: a container may hold 1 core at most"* ]]
	start first '--cores 1' "$IMAGE"
	run ! start second '--cores 1' "$IMAGE"
	[[ $output == *"numapin: all containers together may hold 1 core at most"* ]]
	start_job --cores 1
}

@test "podman: a firm container lends to another only with --lend" {
	local batch
	start closed '--cores 1' --cpuset-cpus "$A" "$IMAGE"
	start lender '--cores 1 --lend' --cpuset-cpus "$B" "$IMAGE"
	start batch --background "$IMAGE" sh -c 'for _ in 1 2; do while :; do :; done & done; wait'
	batch=$JOB
	eventually lease_is "$batch" .borrowed_cpus "$B"
	has_mask "$batch" "$B"
}

@test "docker: a lease ends with its container, whatever else runs on its cores" {
	start placed '--cores 1' "$IMAGE"
	start plain off --cpuset-cpus "$(mask_of "$JOB")" "$IMAGE"
	lease_count_is 1
	docker rm --force placed
	eventually lease_count_is 0
}

@test "docker: the override file of docs/recipes.md places a Compose service" {
	[ -x "${NUMAPIN_TEST_COMPOSE-}" ] || skip "needs docker-compose in NUMAPIN_TEST_COMPOSE"
	mkdir "$T/app"
	printf 'services:\n  embedder: {image: "%s", network_mode: none, environment: [OWN=1]}\n' \
		"$IMAGE" >"$T/app/compose.yaml"
	awk '/^# compose.override.yaml/ { inside = 1 } /^```/ { inside = 0 } inside' \
		"$SOURCE/docs/recipes.md" | sed 's/--cores 8/--cores 1/' >"$T/app/compose.override.yaml"
	DOCKER_CONFIG=/run/docker-client "$NUMAPIN_TEST_COMPOSE" --project-directory "$T/app" \
		up --detach --pull never
	JOB=$(pid_of app-embedder-1)
	is_placed "$JOB" firm 1
	[ "$(variable_of "$JOB" OWN) $(variable_of "$JOB" OMP_NUM_THREADS)" = "1 1" ]
}
