# shellcheck shell=bash
# shellcheck disable=SC2034  # the tests use these variables
# Loaded by every guest test, on top of the helpers of tests/cli. Tests run as root.

# shellcheck source=tests/cli/helpers.bash
source "${BASH_SOURCE[0]%/*}/../cli/helpers.bash"

if [ ! -e /etc/systemd/system/guest-job.service ]; then
	echo "these tests change the whole machine: run them with make check-guest" >&2
	exit 1
fi

PATIENCE=60
WORKLOAD=$BUILD/tests/guest/programs/workload

# Unlike common_setup it leaves the product's own defaults (socket, configuration, state) in force,
# and starts hardly any process, since each is slow here. Every user may write in $T.
guest_setup() {
	PATH=/usr/sbin:/usr/bin:$BUILD
	T=$BATS_TEST_TMPDIR
	CPUS=({0..15})
	: >"$T/started"
	chmod a+rwx "$BATS_RUN_TMPDIR" "${T%/*}" "$T"
	cd "$T" || return
}

setup() { guest_setup; }

# "${AS_ALICE[@]}" COMMAND... execs in place, so that after `background` PID is the command's.
AS_ALICE=(setpriv --reuid=alice --regid=alice --init-groups env HOME=/home/alice USER=alice)
AS_BOB=(setpriv --reuid=bob --regid=bob --init-groups env HOME=/home/bob USER=bob)

# as_user NAME COMMAND...
as_user() {
	setpriv --reuid="$1" --regid="$1" --init-groups env HOME="/home/$1" USER="$1" "${@:2}"
}

# start_workload COMMAND...: starts a command that ends in running $WORKLOAD, and waits until its
# memory and threads exist. Sets PID, and WORKLOAD_LOG to the file that gets its output.
start_workload() {
	WORKLOAD_LOG=$(mktemp "$T/workload.XXXXXX")
	background "$@" >"$WORKLOAD_LOG"
	eventually grep -q '^ready' "$WORKLOAD_LOG"
}

# grow_workload PID LOG: has it allocate its --grow amount, and waits for that.
grow_workload() {
	local lines
	lines=$(wc -l <"$2")
	kill -USR1 "$1"
	eventually has_more_lines "$2" "$lines"
}

has_more_lines() { (($(wc -l <"$1") > $2)); }

# pages_by_node PID [REGEX]: "NODE PAGES" lines, over the lines of numa_maps that match. The default
# is memory with no file behind it.
pages_by_node() {
	awk -v pattern="${2-}" 'pattern == "" ? !/ file=/ : $0 ~ pattern {
		for (i = 3; i <= NF; i++)
			if (split($i, pair, "=") == 2 && pair[1] ~ /^N[0-9]+$/)
				pages[substr(pair[1], 2)] += pair[2]
	} END { for (node in pages) print node, pages[node] }' "/proc/$1/numa_maps" | sort -n
}

# percent_on_nodes PID NODE_LIST [REGEX]: how many of those pages are there, rounded down.
percent_on_nodes() {
	pages_by_node "$1" "${3-}" | awk -v nodes=" $(expand_list "$2" | xargs) " '
		{ all += $2; if (index(nodes, " " $1 " ")) there += $2 }
		END { print all ? int(100 * there / all) : 0 }'
}

# pages_are_on PID NODE_LIST [REGEX]: asserts that at least 95% are.
pages_are_on() {
	(($(percent_on_nodes "$@") >= 95)) && return
	echo "pages of $1 are not on node $2: $(pages_by_node "$1" "${3-}" | tr ' \n' '= ')" >&2
	return 1
}

# thread_masks PID: the distinct masks of its threads, one a line.
thread_masks() { sed -n 's/^Cpus_allowed_list:\t//p' "/proc/$1"/task/*/status | sort -u; }
all_threads_have_mask() { [ "$(thread_masks "$1")" = "$2" ]; }

# nodes_of_cpus CPU_LIST: their nodes, separated by commas.
nodes_of_cpus() { expand_list "$1" | awk '{ print int($1 / 4) }' | sort -nu | paste -sd,; }
