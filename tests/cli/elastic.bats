#!/usr/bin/env bats
# Elastic jobs shrink when others arrive, and grow back when they leave.

load helpers
load restless

setup() {
	common_setup
	use_two_cores
	ignore_load
}

# Sets ELASTIC.
start_elastic() {
	start_ready numapin run --no-probe -- "$@"
	ELASTIC=$PID
	lease_is "$ELASTIC" '"\(.kind) \(.cpus)"' "elastic $AB"
}

@test "an elastic job and its children make room for a firm one, and grow back" {
	start_two_core_service
	start_elastic sh -c "'$RESTLESS' --idle 3; true"
	start_job --on-cpus "$A"
	has_mask "$PID" "$A"
	session_has_mask "$ELASTIC" "$B"
	lease_is "$ELASTIC" '"\(.cpus) \(.threads)"' "$B 2"

	kill "$PID"
	eventually lease_is "$ELASTIC" .cpus "$AB"
	session_has_mask "$ELASTIC" "$AB"
	lease_is "$ELASTIC" .repairs 0
}

@test "three unsized jobs: a core each for two, and the third takes the first that comes free" {
	local second third
	start_two_core_service
	start_elastic "$RESTLESS"
	start_job
	second=$PID
	holds "$ELASTIC" "$A+$B"
	holds "$second" "$B+$A"
	run -0 numapin status
	[[ $output == *"A may also run on CPU $B"* ]]
	start_job
	third=$PID
	lease_is "$third" .kind shared

	kill "$second"
	eventually lease_is "$third" '"\(.kind) \(.cpus)"' "elastic $B"
	has_mask "$third" "$AB"
	has_mask "$ELASTIC" "$AB"
}

@test "a job grows to its best size, though it started beside another" {
	local second
	start_two_core_service
	start_elastic "$RESTLESS"
	start_job
	second=$PID
	kill "$ELASTIC"
	eventually lease_is "$second" .cpus "$AB"
	has_mask "$second" "$AB"
}

@test "a job that starts beside idle or resting ones has threads for every core" {
	start_two_core_service
	start_elastic "$RESTLESS" --busy 2
	eventually lease_is "$ELASTIC" '.use > 0.3' true
	start_job
	kill -STOP "$ELASTIC"
	eventually lease_is "$ELASTIC" .use 0
	# shellcheck disable=SC2016  # the job expands it
	run -0 --separate-stderr numapin run --no-probe -- sh -c 'echo "$NUMAPIN_THREADS $(nproc)"'
	[ "$output" = "2 2" ]
}

@test "two that work steadily keep apart if their spinning is bounded, until one rests" {
	start_two_core_service
	start_ready numapin run --no-probe -- "$RESTLESS" --busy 2
	local unbounded=$PID
	background numapin run --no-probe -- numapin-example --duration 1h >/dev/null
	eventually holds "$PID" "$B+"
	session_has_mask "$PID" "$B"
	session_has_mask "$unbounded" "$AB"
	kill -STOP "$unbounded"
	eventually session_has_mask "$PID" "$AB"

	kill -CONT "$unbounded"
	eventually session_has_mask "$PID" "$B"
	kill "$SERVICE_PID"
	wait "$SERVICE_PID"
	session_has_mask "$PID" "$AB"
	run -1 grep -q repaired "$T/service.log"
}

@test "servers that repin --elastic takes over keep every core that they had" {
	start_two_core_service
	local pid pids=()
	for threads in 1 0; do
		start_ready "$RESTLESS" --idle 2 --busy $threads
		pids+=("$PID")
		run -0 numapin repin "$PID" --elastic
		[[ $output == *"2 cores, as before"* ]]
	done
	for pid in "${pids[@]}"; do
		session_has_mask "$pid" "$AB"
		lease_is "$pid" '"\(.cores) \(.borrowed_cores) \(.weight)"' '1 1 100'
	done
}

@test "a growth that fails is logged, and tried again" {
	start_two_core_service
	start_elastic "$RESTLESS"
	start_job
	local lease calls
	lease=$(lease_of "$PID" .lease)
	# The service can answer this connection, and open nothing else.
	exec {calls}> >(socat - "UNIX-CONNECT:$NUMAPIN_SOCKET" >"$T/replies" 3>&-)
	printf '{"method": "org.varlink.service.GetInfo"}\0' >&"$calls"
	eventually test -s "$T/replies"
	prlimit --pid "$SERVICE_PID" --nofile=3:
	printf '{"method": "io.numapin.Manager.Release", "parameters": {"lease": "%s"}}\0' "$lease" >&"$calls"
	eventually grep -q 'restless) keeps its cores: ' "$T/service.log"
	prlimit --pid "$SERVICE_PID" --nofile=1024:
	exec {calls}>&-
	eventually holds "$ELASTIC" "$AB+"
}

@test "a floor holds against firm and unsized jobs" {
	start_two_core_service
	start_job --min-cores 2
	run -75 numapin run --no-probe --cores 1 -- true
	[[ $output == *floors* ]]
	run -0 numapin run --no-probe -- true
	[[ $output == *"shares cores"* ]]
	lease_is "$PID" '"\(.kind) \(.cpus) \(.min_cores)"' "elastic $AB 2"
	run -125 numapin run --no-probe --min-cores 3 -- true
	[[ $output == *"3 cores can never fit"* ]]
}

@test "embedded, a launch says whom it shrinks, and any later command gives the cores back" {
	start_elastic "$RESTLESS"
	for later in status topology 'run --no-probe --background -- true'; do
		run -0 numapin run --no-probe --cores 1 -- true
		[[ $output == *"(restless) shrinks from 2 cores to 1; without the service"* ]]
		has_mask "$ELASTIC" "$A"
		# shellcheck disable=SC2086  # it is several words
		numapin $later
		has_mask "$ELASTIC" "$AB"
	done
}

@test "a stream of short jobs does not make a lease flap" {
	local started=$SECONDS
	start_two_core_service
	start_elastic "$RESTLESS"
	for _ in {1..20}; do
		numapin run --no-probe --cores 1 -- sleep 0.1
	done
	# Only a stalled machine leaves gaps, and each growth then needs seconds of them.
	(($(grep -c ' grown: ' "$T/service.log") <= (SECONDS - started) / 4))
	eventually has_mask "$ELASTIC" "$AB"
}

@test "a plan says who would shrink, and shrinks nobody" {
	start_elastic "$RESTLESS"
	run -0 numapin plan --cores 1
	[[ $output == *"1 elastic lease shrinks"* ]]
	has_mask "$ELASTIC" "$AB"
}

@test "embedded, a job is shrunk all the same, and so is a server that its shell left behind" {
	start_elastic sh -c "setsid '$RESTLESS' --idle 2 & echo \$! | tee -a '$T/started' >'$T/orphan'"
	eventually is_gone "$ELASTIC"
	start_job --on-cpus "$B"
	session_has_mask "$(<"$T/orphan")" "$A"
	run -75 numapin run --no-probe --cores 1 -- true
}

@test "spinning is bounded for a job that may be shrunk, unless the user has a setting" {
	# shellcheck disable=SC2016  # the job expands it
	local show=(sh -c 'echo "${GOMP_SPINCOUNT-none} ${KMP_BLOCKTIME-none}"')
	unset GOMP_SPINCOUNT KMP_BLOCKTIME OMP_WAIT_POLICY
	run -0 numapin run --no-probe -- "${show[@]}"
	[[ $output =~ ^[0-9]+\ [0-9]+$ ]]
	run -0 numapin run --no-probe --cores 2 -- "${show[@]}"
	[ "$output" = "none none" ]
	GOMP_SPINCOUNT=7 KMP_BLOCKTIME=9 run -0 numapin run --no-probe -- "${show[@]}"
	[ "$output" = "7 9" ]
	OMP_WAIT_POLICY=active run -0 numapin run --no-probe -- "${show[@]}"
	[ "$output" = "none none" ]
}
