#!/usr/bin/env bats
# The service as a process and a server. What needs several users or systemd is in tests/guest.

load helpers

# Standard input goes to the socket, and the replies come out, one a line.
send() { socat -t 30 - "UNIX-CONNECT:$NUMAPIN_SOCKET" 2>/dev/null | tr '\0' '\n'; }
repeated() { head -c "$2" /dev/zero | tr '\0' "$1"; }
descriptor_count() { find "/proc/$SERVICE_PID/fd" -mindepth 1 | wc -l; }
descriptor_count_is_at_most() { (($(descriptor_count) <= $1)); }
pool_cpus() { numapin status --json | jq -r '[.leases[] | select(.state == "pool").cpus] | join(" ")'; }
pools_hold() { [ "$(pool_cpus)" = "$1" ]; }

reload_with() {
	printf '%s\n' "$@" >"$T/conf"
	kill -HUP "$SERVICE_PID"
}

@test "a message that is too long, too deep or no JSON gets its cause, and the service goes on" {
	start_service
	run send < <(repeated a $((4 * 1024 * 1024 + 1)))
	[[ $output == *InvalidRequest*"4 MiB long at most"* ]]
	run send < <(repeated '[' 17 && printf '\0')
	[[ $output == *"16 levels deep at most"* ]]
	run send < <(printf '[' && repeated , 200001 && printf '\0')
	[[ $output == *"200000 values at most"* ]]
	run send < <(printf 'hello\0')
	[[ $output == *"must be one JSON object"* ]]
	service_answers
}

@test "clients that stall, flood or never read do not stop a launch, and leave nothing open" {
	start_service
	local before
	before=$(descriptor_count)
	background python3 "$SOURCE/tests/cli/programs/rude-client.py" "$NUMAPIN_SOCKET" \
		stall stall deaf deaf flood flood heavy hoard >"$T/rude"
	eventually grep -q ready "$T/rude"
	run -0 --separate-stderr numapin run --cores 1 -- echo started
	[ "$output" = started ]
	kill "$PID"
	eventually descriptor_count_is_at_most "$before"
	service_answers
}

# as_users SCRIPT: Python, in which connect(UID) is a connection of that user.
as_users() {
	((EUID == 0)) || skip "needs root, to connect as several users"
	chmod a+x "$T"
	cd "$T" && python3 -c "
import json, os, select, signal, socket

def connect(uid):
    link = socket.socket(socket.AF_UNIX)
    os.seteuid(uid)
    link.connect('socket')
    os.seteuid(0)
    return link

def send(link, method, **parameters):
    message = dict(method='io.numapin.Manager.' + method, parameters=parameters, more=True)
    try:
        link.sendall(json.dumps(message).encode() + bytes(1))
    except ConnectionError:
        pass
    return link
$1"
}

@test "a user with many costly calls in hand is served after another" {
	start_service --topology "$XEON"
	as_users "
greedy = [send(connect(5001), 'GetStatus') for _ in range(200)]
for link in greedy:
    link.recv(65536)
os.kill($SERVICE_PID, signal.SIGSTOP)
for link in greedy:
    send(link, 'Plan', request=dict(instances=1000))
modest = send(connect(5002), 'GetStatus')
os.kill($SERVICE_PID, signal.SIGCONT)
assert b'leases' in modest.recv(65536)
print(len(select.select(greedy, [], [], 0)[0]))" >"$T/served-first"
	(($(<"$T/served-first") < 100))
}

@test "a user's waiting calls count against what the service holds for that user" {
	start_service --topology 'core:2 pu:1'
	as_users "
send(connect(5002), 'Reserve', request=dict(cores=2)).recv(65536)
waiting = []
for uid in [5001] * 8 + [5003]:
    waiting.append(send(connect(uid), 'Reserve', if_full='wait', name='n' * 1000000))
    print(uid, waiting[-1].recv(65536))
print(send(connect(5003), 'Plan', request=dict(instances=8192)).recv(65536))" >"$T/replies"
	run cat "$T/replies"
	[[ ${lines[0]} == *continues* && ${lines[8]} == 5003*continues* ]]
	[[ ${lines[7]} == *LimitReached*"16 MiB at most"* && ${lines[9]} == *"1024 leases at most"* ]]
}

@test "a service out of descriptors serves again when some are free" {
	start_service
	prlimit --pid "$SERVICE_PID" --nofile=$(($(descriptor_count) + 8))
	# shellcheck disable=SC2046  # twenty words
	background python3 "$SOURCE/tests/cli/programs/rude-client.py" "$NUMAPIN_SOCKET" \
		$(yes stall | head -n 20) >"$T/rude"
	eventually grep -q 'cannot accept' "$T/service.log"
	kill "$PID"
	eventually service_answers
}

@test "a second service takes neither the first's socket nor a file" {
	start_service
	run -1 numapind --socket "$NUMAPIN_SOCKET" --state-dir "$T/other"
	[[ $output == *"already listens"* ]]
	service_answers
	echo precious >"$T/file"
	run -1 numapind --socket "$T/file" --state-dir "$T/other"
	[ "$(<"$T/file")" = precious ]
}

@test "a launch whose service is replaced before it answers goes to the new one" {
	start_service
	kill -STOP "$SERVICE_PID"
	background strace -s 80 -o "$T/trace" -e trace=sendto numapin run --cores 1 -- touch "$T/launched"
	eventually grep -qs Launch "$T/trace"
	kill -KILL "$SERVICE_PID"
	wait "$SERVICE_PID" || true
	start_service
	eventually test -e "$T/launched"
}

@test "a pool follows its settings, and leaves CPUs that become reserved" {
	printf '[pool a]\ncores = 2\n' >"$T/conf"
	start_service --config "$T/conf" --topology 'core:8 pu:1'
	pools_hold 0-1
	reload_with '[pool a]' 'cores = 2' '[pool b]' 'on-cpus = 5-7'
	eventually pools_hold "0-1 5-7"
	reload_with '[planner]' 'reserved-cpus = 0' '[pool a]' 'cores = 2'
	eventually pools_hold 1-2
	reload_with '[pool a]' 'cores = 9'
	eventually grep -q 'pool a has no cores yet: .*never fit' "$T/service.log"
}

@test "a pool's job keeps its cores through a reload and a crash, and a waiting pool gets them next" {
	use_two_cores
	printf '[pool web]\non-cpus = %s\n' "$B" >"$T/conf"
	start_service --config "$T/conf"
	start_job --pool web
	local job=$PID
	has_mask "$job" "$B"
	run -125 numapin run --pool nonesuch -- true
	[[ $output == *"no [pool nonesuch]"* ]]

	reload_with '[pool next]' "on-cpus = $B"
	eventually grep -q 'pool next has no cores yet' "$T/service.log"
	kill -KILL "$SERVICE_PID"
	wait "$SERVICE_PID" || true
	start_service --config "$T/conf"
	run -75 numapin run --pool next -- true
	kill "$job"
	eventually numapin run --pool next -- true
	run -75 numapin run --on-cpus "$B" -- true
}

@test "a job's own request holds in a pool and on a reservation" {
	use_two_cores
	printf '[pool web]\non-cpus = %s\ndtype = bf16\n' "$B" >"$T/conf"
	start_service --config "$T/conf"
	local lease job='printenv NUMAPIN_DTYPE NUMAPIN_THREADS; head -1 /proc/self/numa_maps'
	run -0 numapin run --pool web -- sh -c "$job"
	[[ $output == bf16* ]]
	run -0 numapin run --pool web --dtype fp32 --mem-policy interleave -- sh -c "$job"
	[[ $output == fp32*" interleave:"* ]]
	run -125 numapin run --pool web --on-nodes 999 -- true

	lease=$(numapin reserve --cores 1 --json | jq -r '.placements[0].lease')
	run -125 numapin run --lease "$lease" --cores 2 -- true
	[[ $output == *"not what the job asks for"* ]]
	run -125 numapin run --lease "$lease" --on-cpus "$B" -- true
	run -125 numapin run --lease "$lease" --workers 2 -- true
	run -125 numapin run --pool web --memory 900T -- true
	run -0 numapin run --lease "$lease" --cores 1 --threads 2 --dtype bf16 --mem-policy bind \
		-- sh -c "$job"
	[[ $output == $'bf16\n2\n'*" bind:"* ]]
}

@test "jobs with a size share a pool out among themselves" {
	use_two_cores
	printf '[pool web]\non-cpus = %s\n' "$AB" >"$T/conf"
	start_service --config "$T/conf"
	start_job --pool web --cores 1
	local first=$PID
	start_job --pool web --cores 1
	[[ "$(mask_of "$first") $(mask_of "$PID")" == @("$A $B"|"$B $A") ]]
	numapin run --pool web --cores 1 -- true
	run -75 numapin run --pool web --cores 1 --if-full=fail -- true
	run -125 numapin run --pool web --cores 3 -- true
}
