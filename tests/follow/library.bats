#!/usr/bin/env bats
# The preload, the page and the variables, without an inference runtime.
# shellcheck disable=SC2016  # the jobs expand their own variables

load ../cli/helpers
load ../cli/restless
load follow

setup() { follow_setup; }

# The page's threads, most and total.
page_is() { [ "$(od -An -tu4 -j16 -N12 "$1" | xargs)" = "$2" ]; }

# behaves_alike COMMAND...: in its output and its status, as a job and without numapin.
behaves_alike() {
	local plain
	plain=$("$@" 2>&1; echo "status $?")
	[ "$("${RUN[@]}" -- "$@" 2>&1; echo "status $?")" = "$plain" ]
}

compile() { cc -x c -o "$T/program" - "$@" <<<'#include <stdio.h>
#include <unistd.h>
int main(void) { return printf("%d\n", (int)geteuid()) < 0; }'; }

@test "the library comes once, after the user's preloads, unless --follow says none" {
	local own show=(sh -c 'echo "${LD_PRELOAD-unset} ${NUMAPIN_PAGE+page}"')
	own=$(cc -print-file-name=libm.so.6)
	[ "$("${RUN[@]}" -- "${show[@]}")" = "$LIBRARY page" ]
	[ "$("${RUN[@]}" --follow all -- "${RUN[@]}" -- "${show[@]}")" = "$LIBRARY page" ]
	[ "$("${RUN[@]}" -- "${RUN[@]}" --follow none -- "${show[@]}")" = "unset " ]
	[ "$("${RUN[@]}" --instances 2 -- "${show[@]}" | uniq)" = "$LIBRARY page" ]
	[ "$("${RUN[@]}" -- env LD_PRELOAD="$LIBRARY $own" "${RUN[@]}" -- "${show[@]}")" = "$own:$LIBRARY page" ]
	run -125 "${RUN[@]}" --follow some -- true
	[[ $output == *'--follow takes auto|all|none, not "some"'* ]]
}

page_follows_lease() {
	local job page
	start_job
	job=$PID page=$(variable_of "$PID" NUMAPIN_PAGE)
	exec {kept}<"$page"
	page_is "$page" '2 2 2'
	start_job --cores 1
	page_is "$page" '1 1 1'
	page_is "$(variable_of "$PID" NUMAPIN_PAGE)" '1 1 1'
	kill "$job" "$PID"
	eventually lease_count_is 0
	[ ! -e "$page" ]
	page_is "/dev/fd/$kept" '0 0 0'
}

@test "the page follows the lease, and says when it has ended" { page_follows_lease; }
@test "embedded: the page follows the lease, and says when it has ended" { page_follows_lease; }

ends_lost_page() {
	start_job
	local page
	page=$(variable_of "$PID" NUMAPIN_PAGE)
	exec {kept}<"$page"
	page_is "$page" '2 2 2'
	"$1" "$(dirname "$page")/$(variable_of "$PID" NUMAPIN_LEASE).json"
	lease_count_is 0
	[ ! -e "$page" ]
	page_is "/dev/fd/$kept" '0 0 0'
}

damage() { echo '{' >"$1"; }
restart_without() {
	kill -KILL "$SERVICE_PID"
	wait "$SERVICE_PID" || true
	rm "$1"
	start_service
}

@test "the page of a lease whose file is gone is ended" { ends_lost_page restart_without; }
@test "embedded: the page of a lease whose file is set aside is ended" { ends_lost_page damage; }

@test "the page allows for workers, spare cores, and counts that the user has set" {
	page_of() { "${RUN[@]}" "$@" -- sh -c 'od -An -tu4 -j16 -N12 "$NUMAPIN_PAGE"' 2>/dev/null | xargs; }
	[ "$(page_of --workers 2)" = '1 1 2' ]
	[ "$(page_of --cores 1 --spare 1)" = '1 1 1' ]
	[ "$(page_of --cores 2 --threads 1)" = '1 1 2' ]
	[ "$(page_of --cores 2 --threads 8)" = '8 8 8' ]
	[ "$(OMP_NUM_THREADS=1 page_of)" = '1 2 2' ]
}

@test "no job stalls the service through its page, or hurts it by ruining that" {
	start_ready "${RUN[@]}" -- python3 "$PROGRAMS/report.py"
	local job=$PID page
	page=$(variable_of "$job" NUMAPIN_PAGE)
	lease_is "$job" '.follows | length' 5
	: >"$page"
	numapin repin "$job" --cores 1
	page_is "$page" '1 1 1'
	rm "$page"
	mkfifo "$page"
	numapin repin "$job" --cores 2
	lease_is "$job" '"\(.cpus) \(.follows)"' "$AB []"
}

@test "another user's job can read its page, and nobody else can find it" {
	allow_nobody
	chmod o+x "$T/service"
	cp "$LIBRARY" "$T"
	run -0 "${AS_NOBODY[@]}" "$T/numapin" run --no-probe -- sh -c '
		test -r "$NUMAPIN_PAGE" && ! test -w "$NUMAPIN_PAGE" && ! test -r "${NUMAPIN_PAGE%/*}" &&
		"$0" status --json && basename "$NUMAPIN_PAGE" .page' "$T/numapin"
	[[ $output == *'"leases"'* && $(grep -cF "${lines[-1]}" <<<"$output") == 1 ]]
}

@test "a rank's count gives way once, and only with a page of a known version" {
	local rank=(env LOCAL_WORLD_SIZE=2 printenv OMP_NUM_THREADS)
	[ "$("${RUN[@]}" --cores 2 -- "${rank[@]}")" = 1 ]
	[ "$("${RUN[@]}" -- env OMP_NUM_THREADS=2 "${rank[@]}")" = 2 ]
	[ "$("${RUN[@]}" --workers 2 -- "${rank[@]}")" = 1 ]
	[ "$("${RUN[@]}" --cores 2 --threads 8 -- env LOCAL_WORLD_SIZE=2 sh -c 'env printenv OMP_NUM_THREADS')" = 4 ]
	[ "$("${RUN[@]}" --cores 2 -- env OMP_NUM_THREADS=3 "${rank[@]}")" = 3 ]
	# This rank has a lease of its own.
	[ "$(LOCAL_WORLD_SIZE=2 "${RUN[@]}" --cores 2 -- printenv OMP_NUM_THREADS)" = 2 ]

	"${RUN[@]}" -- sh -c 'cp "$NUMAPIN_PAGE" "$0"' "$T/later"
	printf '\2' | dd of="$T/later" bs=1 seek=8 conv=notrunc status=none
	mkfifo "$T/fifo"
	for page in "$T/later" "$T/missing" "$T/fifo" "$T" /dev/null; do
		[ "$("${RUN[@]}" --cores 2 -- env NUMAPIN_PAGE="$page" "${rank[@]}" 2>&1)" = 2 ]
	done
}

@test "in a worker of Ray, Ray sets the count" {
	run -1 "${RUN[@]}" --cores 2 -- env RAY_RAYLET_PID=1 printenv OMP_NUM_THREADS
	[ "$(RAY_RAYLET_PID=1 "${RUN[@]}" --cores 2 -- printenv OMP_NUM_THREADS)" = 2 ]
	[ "$("${RUN[@]}" -- env OMP_NUM_THREADS=2 RAY_RAYLET_PID=1 printenv OMP_NUM_THREADS)" = 2 ]
}

@test "embedded: a program without a runtime gains no thread, descriptor or mapping of the page" {
	local script='grep Threads /proc/$$/status; ls -l /proc/$$/fd | cat - /proc/$$/maps | grep -c "\.page"'
	[ "$("${RUN[@]}" -- sh -c "$script" | xargs)" = 'Threads: 1 0' ]
}

@test "embedded: a runtime that is bound lazily gets the version of a function that it asks for" {
	cc -x c -shared -fPIC -Wl,-z,lazy -o "$T/libpocl.so" - -pthread <<<'#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
int pin(void)
{
	cpu_set_t mask;
	return sched_getaffinity(0, sizeof mask, &mask) ?: pthread_setaffinity_np(pthread_self(), sizeof mask, &mask);
}'
	cc -x c -o "$T/program" - -x none "$T/libpocl.so" <<<'int pin(void); int main(void) { return pin(); }'
	"${RUN[@]}" -- "$T/program"
}

@test "embedded: static, sanitized and forking programs behave as without it" {
	compile -static
	behaves_alike "$T/program"
	compile -fsanitize=address
	behaves_alike env -u ASAN_OPTIONS "$T/program"
	compile -pg
	cd "$T"
	behaves_alike "$T/program"
	behaves_alike unshare -U true
	behaves_alike python3 -W error -c 'import os; os.wait() if os.fork() else print("child")'
}

@test "embedded: a setuid program behaves as without it" {
	allow_nobody
	compile
	chown 65534 "$T/program"
	chmod u+s "$T/program"
	behaves_alike "$T/program"
}

@test "embedded: the JVM behaves as without it" {
	command -v java || skip "needs java"
	behaves_alike java -version
}

@test "embedded: a Go program that is linked to libc behaves as without it" {
	command -v promtool || skip "needs promtool"
	behaves_alike promtool --version
}

@test "embedded: it needs libc alone, as of glibc 2.28, and replaces no function" {
	[ "$(objdump -p "$LIBRARY" | awk '$1 == "NEEDED" { print $2 }' | grep -v ^ld-linux)" = libc.so.6 ]
	[ "$({ echo GLIBC_2.28; objdump -T "$LIBRARY" | grep -o 'GLIBC_[0-9A-Z_.]*'; } | sort -V | tail -1)" = GLIBC_2.28 ]
	[ "$(nm -D --defined-only "$LIBRARY" | cut -d' ' -f3 | xargs)" = '__asan_default_options __gmon_start__' ]
}
