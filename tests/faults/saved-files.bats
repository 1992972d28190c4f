#!/usr/bin/env bats
# Files as people save them give the same result as a clean one, or a message that names the cause.

load ../cli/helpers

setup() {
	common_setup
	mkdir "$T/my files"
	FILE="$T/my files/a copy (2).txt"
	cat >"$T/settings" <<-END
		[planner]
		reserved-cpus = 0-1,4
		tie-tolerance = 7.5%
		[pool web]
		memory = 1.5G
		mem-policy = bind
	END
	jq -n '{measurements: [{workload: "encoder", shape: "128x3072x768", dtype: "bf16", cpus: "0",
		gflops: 90.5}]}' >"$T/records"
	jq -n '{profiles: [{name: "1", cores: 1, dtype: "bf16", speedup: 1.25}]}' >"$T/profiles"
}

crlf() { sed 's/$/\r/'; }
cr() { tr '\n' '\r'; }
bom() { printf '\xef\xbb\xbf' && cat; }
no_final_newline() { head -c -1; }
padded() { sed 's/.*/\t& \n/'; }
notepad() { crlf | bom | head -c -2; }
utf16() { crlf | iconv -t UTF-16; }
capital_values() { sed -E 's/encoder|bf16|bind|x3072x/\U&/g'; }
capital_keys() { sed -E 's/^[a-z-]+ =|\[planner|\[pool|"[a-z_]+":/\U&/'; }
one_capital_key() { sed 's/"dtype"/"Dtype"/'; }
decimal_comma() { sed -E 's/([0-9])\.([0-9])/\1,\2/'; }

# What numapin makes of $FILE, from an empty state.
read_as() {
	local -x NUMAPIN_STATE_DIR
	NUMAPIN_STATE_DIR=$(mktemp -d "$T/my files/state XXXX")
	if [ "$1" = settings ]; then
		numapind --check-config --config "$FILE"
	else
		numapin "$1" import "$FILE" && numapin "$1" --json
	fi
}

# read_clean KIND: what the untouched file gives, which has the one fraction of each kind.
read_clean() {
	cp "$T/$1" "$FILE"
	run -0 read_as "$1"
	[[ $output == *@(7.5%|90.5|1.25)* ]]
}

# same KIND FILTER...
same() {
	local filter expected
	read_clean "$1"
	expected=$output
	for filter in "${@:2}"; do
		echo "$1, $filter"
		"$filter" <"$T/$1" >"$FILE"
		run -1 cmp -s "$T/$1" "$FILE"
		run -0 read_as "$1"
		[ "$output" = "$expected" ]
	done
}

# refused KIND FILTER CAUSE
refused() {
	"$2" <"$T/$1" >"$FILE"
	run -1 read_as "$1"
	[[ $output == *"$FILE"*$3* ]]
}

@test "settings" {
	same settings crlf cr bom no_final_newline padded notepad capital_values capital_keys \
		decimal_comma utf16
}

@test "records and profiles" {
	for kind in records profiles; do
		same "$kind" crlf cr bom no_final_newline padded notepad utf16 capital_values \
			capital_keys one_capital_key
		refused "$kind" decimal_comma ":[0-9]*not JSON"
	done
}

@test "a locale with a decimal comma changes neither what is read nor what is written" {
	localedef -i de_DE -f UTF-8 "$T/de_DE.UTF-8" 2>/dev/null || skip "needs the locales package"
	local kind expected
	[ "$(LOCPATH=$T env LC_ALL=de_DE.UTF-8 locale decimal_point)" = , ]
	export -f read_as
	export FILE T
	for kind in settings records profiles; do
		read_clean "$kind"
		expected=$output
		[ "$(env LOCPATH="$T" LC_ALL=de_DE.UTF-8 bash -c "read_as $kind")" = "$expected" ]
	done
}
