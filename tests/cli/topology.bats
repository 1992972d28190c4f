#!/usr/bin/env bats
# shellcheck disable=SC2154  # bats sets stderr

load helpers

fits_a_screen() { ((${#lines[@]} <= ${1:-22} && $(wc -L <<<"$output") <= 80)); }

# The letters that stand for cores in $output.
marks() { grep -oP '(^    |CPUs \S+  +)\K[][oOeE. ]+$' <<<"$output" | tr -d '][ \n'; }

@test "the host's counts are the kernel's" {
	local cpus=/sys/devices/system/cpu
	run -0 numapin topology --json
	json_is ".cpus == \"$(<$cpus/online)\" and .cpu_count == $(getconf _NPROCESSORS_ONLN)"
	json_is ".core_count == $(sort -u $cpus/cpu*/topology/thread_siblings_list | wc -l)"
	json_is ".package_count == $(sort -u $cpus/cpu*/topology/physical_package_id | wc -l)"
	json_is '.node_count >= 1 and (.fingerprint | test("^[0-9a-f]{16}$"))'
}

@test "bf16 is what the CPU's flags allow" {
	[ "$(uname -m)" = x86_64 ] || skip "needs x86"
	local expected=absent
	! grep -qwE 'avx512bw|avx_ne_convert' /proc/cpuinfo || expected=emulated
	! grep -qw avx512_bf16 /proc/cpuinfo || expected=native
	run -0 numapin topology --json
	json_is ".bf16 == \"$expected\" and .bf16_reason != \"\""
}

@test "a mask is the budget, and leaves the host and its fingerprint as they are" {
	use_two_cores
	local whole
	whole=$(numapin topology --json | jq -c 'del(.budget)')
	run -0 taskset -c "$B" numapin topology --json
	json_is ".budget.cpus == \"$B\" and .budget.cores == 1 and del(.budget) == $whole"
	run -0 taskset -c "$B" numapin topology
	[[ $output == *"1 core: CPUs $B"* && $output == *". outside your budget"* ]]
	[ "$(marks | tr -d . | wc -c)" = 1 ]
}

@test "a cap on oneDNN's ISA is another fingerprint" {
	grep -qw avx2 /proc/cpuinfo || skip "needs AVX2"
	local own
	own=$(numapin topology --json | jq .fingerprint)
	ONEDNN_MAX_CPU_ISA=AVX run -0 numapin topology --json
	json_is ".isa == \"avx\" and .bf16 == \"absent\" and .fingerprint != $own"
	json_is '.bf16_reason | contains("ONEDNN_MAX_CPU_ISA")'
}

@test "224 CPUs fit one screen, without colour off a terminal" {
	run -0 numapin topology --topology "$XEON"
	fits_a_screen 16
	[[ $output == *"2 sockets, 2 nodes, 112 cores, 224 CPUs"* ]]
	[[ $output != *Budget* && $output != *$'\033'* ]]
	[[ $(marks) =~ ^O{112}$ ]]
}

@test "nodes without cores are drawn as memory" {
	run -0 numapin topology --topology \
		'pack:2 l3:1 group:4 [numa(memory=126GB)] [numa(memory=16GB)] l2:8 core:1 pu:2'
	fits_a_screen 24
	[ "$(grep -c 'memory only' <<<"$output")" = 8 ]
	[[ $(marks) =~ ^O{64}$ ]]
}

@test "a row of many cores wraps" {
	run -0 numapin topology --topology 'pack:1 l3:12 core:16 pu:1'
	fits_a_screen
	[[ $(marks) =~ ^o{192}$ ]]
}

@test "every recorded machine fits one screen, with a letter for each core" {
	[ -d "$TOPOLOGIES" ] || skip "needs $TOPOLOGIES"
	local file
	for file in "$TOPOLOGIES"/*.xml; do
		run -0 numapin topology --topology "$file"
		fits_a_screen
		[ "$(marks | wc -c)" = "$(numapin topology --topology "$file" --json | jq .core_count)" ]
	done
	run -0 numapin topology --topology "$TOPOLOGIES/core-i7-1370p-hybrid.xml"
	[[ $(marks) == OOOOOOeeeeeeee && $output == *alderlake* ]]
	run -0 numapin topology --topology "$TOPOLOGIES/epyc-7402-2s-16l3.xml"
	[[ $(grep -o '\[OOO\]' <<<"$output" | wc -l) == 16 && $output == *znver2* ]]
}

@test "an XML file is the machine that lstopo described, whichever editor saved it" {
	command -v lstopo-no-graphics >/dev/null || skip "needs lstopo"
	local expected file
	lstopo-no-graphics --input "$XEON" "$T/plain.xml"
	{ printf '\xef\xbb\xbf' && sed 's/$/\r/' "$T/plain.xml"; } >"$T/windows.xml"
	tr '\n' '\r' <"$T/plain.xml" >"$T/mac.xml"
	run -0 numapin topology --topology "$XEON" --json
	json_is '.cpu_count == 224'
	expected=$output
	for file in plain windows mac; do
		run -0 numapin topology --topology "$T/$file.xml" --json
		[ "$output" = "$expected" ]
	done
}

@test "a bad XML file gets one line that names it" {
	command -v lstopo-no-graphics >/dev/null || skip "needs lstopo"
	local file
	cd "$T"
	lstopo-no-graphics --input 'pack:2 numa:1 core:2 pu:2' good.xml
	: >empty.xml
	echo '<html></html>' >other.xml
	head -c 900 good.xml >short.xml
	iconv -t UTF-16LE good.xml >wide.xml
	sed 's/type="PU"/type="Teapot"/' good.xml >type.xml
	sed 's/<topology version="[0-9.]*"/<topology version="9.0"/' good.xml >future.xml
	sed -E 's/ (complete_)?cpuset="[^"]*"//g' good.xml >sets.xml
	for file in missing empty other short wide type future sets; do
		run -2 --separate-stderr numapin topology --topology $file.xml
		[[ $output == "" && ${#stderr_lines[@]} == 1 && $stderr == *"topology $file.xml"* ]]
	done
}
