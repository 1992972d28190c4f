#!/usr/bin/env bats
# What numapin-runtime makes of a bundle. Real engines run the result in tests/containers.
# shellcheck disable=SC2016,SC2154  # jq expands its own variables, bats sets $stderr

load helpers
load restless

LIBC=$(ldd /bin/sh | awk '$1 == "libc.so.6" { print $3 }')

setup() {
	common_setup
	use_two_cores
	start_two_core_service
	mkdir -p "$T/rootfs/lib"
}

# write_bundle REQUEST [FILTER]
write_bundle() {
	jq -n --arg request "$1" '{
		root: {path: "rootfs"},
		process: {args: ["sleep", "9"], env: ["PATH=/bin", "NUMAPIN_REQUEST=" + $request]}
	} | '"${2:-.}" >"$T/config.json"
}

create() { numapin-runtime --oci-runtime true create --bundle "$T" box; }
variable() { jq -r '.process.env[]' "$T/config.json" | sed -n "s/^$1=//p"; }

# edit REQUEST [FILTER]: leaves the edited bundle in $output.
edit() {
	write_bundle "$@"
	create
	[ -n "$(variable NUMAPIN_LEASE)" ]
	eventually lease_count_is 0
	output=$(<"$T/config.json")
}

needs_root() { [[ $EUID = 0 && $(</proc/self/uid_map) == *4294967295 ]] || skip "needs root"; }

@test "only a firm lease becomes a cpuset, and only the policy bind sets mems" {
	needs_root
	edit '--cores 1'
	json_is --arg cpus "$(variable NUMAPIN_CPUS)" '.linux.resources.cpu == {cpus: $cpus}'
	edit '--cores 1 --mem-policy bind'
	json_is --arg mems "$(variable NUMAPIN_MEMS)" '.linux.resources.cpu.mems == $mems'
	edit ''
	json_is '.linux == null'
	[ "$(variable NUMAPIN_THREADS)/$(variable OMP_NUM_THREADS)" = 2/ ]
	edit --background
	json_is '.linux.resources.cpu == {shares: 2}'
}

@test "a request names no path, CPU or profile, and a refusal changes nothing" {
	local request
	for request in '--model /etc/shadow' --on-cpus=0 '--on-nodes 0' '--profile p' '--pool p' \
		'--lease 1' '--near eth0' '--instances 2' --if-full=wait '--mod /etc/shadow' -C0 \
		'-- --cores 1' '--cores 1 "--topology" x'; do
		write_bundle "$request"
		cp "$T/config.json" "$T/before"
		run -1 create
		[[ $output == "numapin: a container's request has no option"* ]]
		cmp "$T/config.json" "$T/before"
	done
	while IFS='|' read -r request message; do
		write_bundle "$request"
		run -1 create
		[[ $output == *"$message"* ]]
	done <<-EOF
		cores 1|only options such as
		--cores many|many
		--cores '1|not closed
		--cores 3|3 cores
		$(printf -- '--cores\xc2\xa01')|byte 8 of the request is not ASCII
		$(printf '\xe2\x80\x93cores 1')|byte 1 of the request is not ASCII
		$(printf -- '--smt %.0s' {1..200})|1024 bytes
	EOF
	lease_count_is 0
}

@test "a request means the same however it is quoted or ends, and an annotation comes first" {
	local request
	for request in --cores=1 '  --cores   1 ' $'--cores 1\r' $'--cores\n1\n' '"--cores 1"' \
		"'--cores 1'" "--cores '1'"; do
		edit "$request"
		[ "$(variable OMP_NUM_THREADS)" = 1 ]
	done
	edit '--cores 2' '.annotations["numapin.io/request"] = "--cores 1"'
	[ "$(variable OMP_NUM_THREADS)" = 1 ]
}

@test "a refusal is in the engine's log, as text" {
	write_bundle $'--cores \e[2J"x"\''\"\'
	run -1 numapin-runtime --log "$T/log" --log-format json create --bundle "$T" box
	[ -z "$output" ]
	output=$(<"$T/log")
	json_is '.level == "error" and (.msg | startswith("numapin: ") and (contains("\u001b") | not))'
}

@test "the library is mounted where the image's libc can load it, and the socket never" {
	edit ''
	json_is '.mounts == null'
	cp "$LIBC" "$T/rootfs/lib"
	edit '' '.process.env += ["LD_PRELOAD=/own.so"]'
	json_is '.mounts | map(.destination) == ["/.numapin/libnumapin-follow.so", "/.numapin/page", "/.numapin/board"]'
	json_is 'all(.mounts[]; .options | index("ro"))'
	[[ $(variable LD_PRELOAD) == *own.so* && $(variable LD_PRELOAD) == */.numapin/* ]]
	[ -z "$(variable NUMAPIN_SOCKET)" ]

	edit '' '.process.env += ["NUMAPIN_FOLLOW=none", "NUMAPIN_PAGE=/x"]'
	json_is '.mounts == null'
	touch "$T/rootfs/lib/ld-musl-$(uname -m).so.1"
	edit ''
	json_is '.mounts == null'
}

@test "an old libc, a link out of the image and a pipe get no library" {
	sed 's/GLIBC_2\.17/GLIBC_2.00/g' "$LIBC" >"$T/rootfs/lib/libc.so.6"
	edit ''
	json_is '.mounts == null'
	for target in "$LIBC" "../../../../../../../../..$LIBC"; do
		ln -sf "$target" "$T/rootfs/lib/libc.so.6"
		edit ''
		json_is '.mounts == null'
	done
	rm "$T/rootfs/lib/libc.so.6"
	mkfifo "$T/rootfs/lib/libc.so.6"
	edit ''
	json_is '.mounts == null'
}

@test "a bundle that is run again is placed afresh, and keeps all that is not numapin's" {
	cp "$LIBC" "$T/rootfs/lib"
	write_bundle '--cores 1' '.process.rlimits = [{hard: "MOST"}] | .hooks.createRuntime = [{path: "/own"}]'
	sed -i 's/"MOST"/18446744073709551615/' "$T/config.json"
	chmod 600 "$T/config.json"
	create
	[ "$(stat -c %a "$T/config.json")" = 600 ]
	eventually lease_count_is 0
	sed -i 's/REQUEST=--cores 1/REQUEST=/' "$T/config.json"
	create
	[ "$(variable NUMAPIN_THREADS)/$(variable OMP_NUM_THREADS)" = 2/ ]
	output=$(<"$T/config.json")
	json_is '(.mounts | length) == 3 and .linux.resources.cpu.cpus == null'
	json_is '.hooks.createRuntime | length == 2 and .[0].path == "/own"'
	[[ $output == *'"hard":18446744073709551615}'* ]]
}

@test "without the service a container starts, with counts for its limit and a warning" {
	kill "$SERVICE_PID"
	wait "$SERVICE_PID"
	write_bundle '' '.linux.resources.cpu = {quota: 100000, period: 100000}'
	run -0 create
	[[ $output == *"box/sleep starts without a lease"* ]]
	[ "$(variable OMP_NUM_THREADS)" = 1 ]
}

@test "a container books no more memory than its limit" {
	edit '--memory 1M' '.linux.resources.memory.limit = 1048576'
	edit '--memory 2M' '.linux.resources.memory.limit = -1'
	write_bundle '--memory 2M' '.linux.resources.memory.limit = 1048576'
	run -1 create
	[[ $output == *"more than the container's limit of 1"*MiB ]]
}

@test "containerd's pods, placeholders, the request off and other verbs pass through" {
	for filter in '.annotations["io.kubernetes.cri.container-type"] = "container"' \
		'.process.args = ["/catatonit", "-P"]' '.process.args = ["/pause"]' \
		'.annotations["numapin.io/request"] = "off"'; do
		write_bundle '--cores 9' "$filter"
		cp "$T/config.json" "$T/before"
		create
		output=$(<"$T/config.json")
		json_is --slurpfile before "$T/before" '. == $before[0]'
	done
	run -0 numapin-runtime --root /r --oci-runtime=echo kill --all box 'a b'
	[ "$output" = '--root /r kill --all box a b' ]
	run -0 numapin-runtime --oci-runtime echo features
	[ "$output" = features ]
}

@test "a bundle that cannot be read is named with the cause" {
	run -1 create
	[[ $output == *"config.json: No such file"* ]]
	printf '{\n"process": }' >"$T/config.json"
	run -1 create
	[[ $output == *"config.json:2: "* ]]
	truncate -s 17M "$T/config.json"
	run -1 create
	[[ $output == *"larger than 16 MiB"* ]]
}
