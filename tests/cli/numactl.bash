# shellcheck shell=bash
# What the host's and the guest's numactl tests share.

TRANSCRIPT=$BUILD/tests/cli/programs/numactl-transcript

# Sets OURS to a link named numactl, and works in a folder in tmpfs, which the test must remove.
numactl_setup() {
	SHARED=$(mktemp -d /dev/shm/numapin-test.XXXXXX)
	cd "$SHARED" || return
	OURS=$T/numactl
	ln -s "$(command -v numapin)" "$OURS"
}

# Sets THEIRS to the real numactl.
need_reference() {
	THEIRS=$(command -v numactl) || skip "needs numactl"
	[[ $(realpath "$THEIRS") != */numapin ]] || skip "the numactl on PATH is numapin's"
}

need_policies() {
	[ -e /proc/self/numa_maps ] || skip "needs a kernel with NUMA"
	numapin numactl -l true 2>"$T/refusal" && return
	grep -q 'not permitted' "$T/refusal"
	skip "memory policies are not permitted here"
}

# pick WORD...: sets PICKED. Bash's own generator differs between releases.
pick() {
	SEED=$(((SEED * 1103515245 + 12345) % 2147483648))
	shift $((SEED / 65536 % $#))
	PICKED=$1
}

# pick_list NUMBER...
pick_list() {
	local a b
	pick "$@" && a=$PICKED
	pick "$@" && b=$PICKED
	pick "$a" "$a" "$a" "$b" "$a,$b" "$a,$b" "$a-$b" "$a-$b" "!$a" "+$a" "!+$a" "+0-$b" all all \
		same "$a-" 9999
}

# random_process_lines SEED COUNT NODE_LIST CPU_LIST
random_process_lines() {
	local SEED=$1 i line kind nodes cpus
	mapfile -t nodes < <(expand_list "$3")
	mapfile -t cpus < <(expand_list "$4")
	for ((i = 0; i < $2; i++)); do
		line=
		pick 'cpus' 'memory' 'cpus memory' 'cpus memory' 'memory cpus' 'flag cpus memory' \
			'cpus flag memory' 'memory flag' 'cpus cpus' 'memory memory' 'cpus SELF flag cpus'
		for kind in $PICKED; do
			case $kind in
			cpus) pick '-C ' --physcpubind= '-N ' -c --cpunode= ;;
			memory) pick '-m ' --membind= -i '--interleave ' '-p ' '-P ' --preferred-many= ;;
			flag) pick '-a ' '--all ' '-b ' '-l ' '-t ' ;;
			SELF) PICKED='SELF ' ;;
			esac
			line+=$PICKED
			case $kind:$PICKED in
			flag:* | SELF:*) continue ;;
			*:-C* | *:--phys*) pick_list "${cpus[@]}" ;;
			*) pick_list "${nodes[@]}" ;;
			esac
			line+="$PICKED "
		done
		echo "${line}REPORT"
	done
}

# random_shared_lines SEED COUNT NODE_LIST
random_shared_lines() {
	local SEED=$1 i line nodes
	mapfile -t nodes < <(expand_list "$3")
	for ((i = 0; i < $2; i++)); do
		pick '-L 240k' '-L 480K -o 240k' '--length=245760 -M 660' '-t -L 240k' && line=$PICKED
		pick '-f file' '-S key' '-I 5 -S key' && line+=" $PICKED"
		pick -m -i && line+=" $PICKED"
		pick_list "${nodes[@]}" && line+=" $PICKED"
		pick -T '-T -d' -V -d
		echo "$line $PICKED"
	done
}

# Hides what differs from one run to the next, and the width of columns, which 2.0.19 changed.
steady() {
	local columns=
	if "$THEIRS" --version >/dev/null 2>&1; then # 2.0.16 has no such option
		columns='/^(node| +[0-9]+:)( +[0-9]+)+ $/s/ +/ /g'
	fi
	sed -E -e 's/(free:|interleavenode:) [0-9]+/\1 N/; s/[0-9]+ \(interleave next/N (interleave next/' \
		-e "$columns"
}

# Removes differences that numapin-numactl(1) lists: empty lines, --verify's findings, a cut line.
mended() {
	sed -E -e '/^($|numactl verify |expected: |real: )/d' \
		-e 's/^preferred node: phys/preferred node: current\nphys/'
}

# behaves_alike LINES [WRAPPER...]: compares the two transcripts, and leaves ours in $T/ours.
behaves_alike() {
	"${@:2}" "$TRANSCRIPT" "$THEIRS" <"$1" >"$T/theirs" 2>/dev/null
	"${@:2}" "$TRANSCRIPT" "$OURS" <"$1" >"$T/ours" 2>"$T/errors"
	diff -U 8 <(mended <"$T/theirs" | steady) <(steady <"$T/ours")
	# A sanitizer exits with 1, as a refusal does.
	! grep -E 'Sanitizer|runtime error' "$T/errors"
}

# saw COUNT REGEX: at least so many lines of the last transcript match.
saw() { (($(grep -cE "$2" "$T/ours") >= $1)); }

# transcript LINE: ours alone, without the echo of the line.
transcript() { "$TRANSCRIPT" "$OURS" <<<"$1" 2>"$T/errors" | tail -n +2; }
