#!/usr/bin/env bats
# numapin records, and the database behind it.
# shellcheck disable=SC2030,SC2031,SC2154  # bats sets stderr

load helpers

setup() {
	common_setup
	cd "$T" || return
	DATABASE=$NUMAPIN_STATE_DIR/numapin.db
	jq -n --arg cpu "${CPUS[0]}" '{measurements: [
		{workload: "encoder", shape: "128x3072x768", dtype: "fp32", gflops: 50.5},
		{workload: "encoder", shape: "128x3072x768", dtype: "bf16", gflops: 200},
		{workload: "decode", shape: "1x4096x4096", dtype: "fp32", gflops: 7}] | map(.cpus = $cpu)}' >three.json
}

listed() { numapin records --json "$@" | jq -S '.measurements | sort_by(.fingerprint, .workload, .dtype)'; }
count_is() { [ "$(listed "${@:2}" | jq length)" = "$1" ]; }

@test "an unprobed host lists nothing, exports nothing and creates no database" {
	run -0 numapin records
	[[ $output == *"numapin probe"* ]]
	run -1 numapin records export out.json
	[[ ! -e out.json && ! -e $DATABASE ]]
}

@test "an export places jobs on an identical host as it did here" {
	numapin records import three.json
	run -0 numapin records
	[[ $output == *encoder*50.5* && $output == *decode* ]]
	numapin records export 'my records.json'
	before=$(listed)
	start_service
	count_is 0
	run -0 numapin records import 'my records.json' --json
	json_is '.imported == 3 and .unused == 0'
	[ "$(listed)" = "$before" ]
	run -0 --separate-stderr numapin plan --cores 1 --dtype auto --json
	json_is '.basis == "probe" and .placements[0].dtype == "bf16"'
	[ "$(numapin records export - --dtype bf16 | jq -c '.measurements | map(.gflops + 0)')" = '[200]' ]
}

@test "those of another kind of host are kept apart, and forget takes only what it is told" {
	jq '.fingerprint = "elsewhere"' three.json >other.json
	run -0 numapin records import other.json
	[[ $output == *"another kind of host"* ]]
	count_is 0
	[ "$(numapin plan --json | jq -r .basis)" = topology ]
	numapin records import three.json
	count_is 6 --all
	run -0 numapin records forget --workload encoder --dtype bf16
	[ "$output" = "1 measurement forgotten." ]
	numapin records forget
	count_is 3 --all
	numapin records import three.json
	numapin records forget others
	count_is 3 --all
	count_is 3
}

@test "files as editors and shells save them give the same records" {
	numapin records import three.json
	expected=$(listed)
	sed 's/$/\r/' three.json >crlf
	{ printf '\xef\xbb\xbf' && cat three.json; } >bom
	iconv -t UTF-16 crlf >utf16
	printf %s "$(jq -c . three.json)" >one-line
	jq .measurements three.json >bare-array
	sed 's/fp32/FP32/; s/encoder/Encoder/; s/128x3072x/128X3072X/' three.json >capitals
	sed 's/"cpus"/"threads": 1.0, &/' three.json >floats
	jq 'map(.fingerprint |= ascii_upcase)' <<<"$expected" >fingerprint
	for file in crlf bom utf16 one-line bare-array capitals floats fingerprint; do
		numapin records forget
		LC_ALL=de_DE.UTF-8 numapin records import $file
		[ "$(listed)" = "$expected" ]
	done
}

@test "a field that is misspelt, or a later version's, draws a note" {
	run -0 --separate-stderr numapin records import three.json
	[ -z "$stderr" ]
	jq '.measurements[1] |= (.dtpye = .dtype | del(.dtype) | .workload = "batch")' three.json >slip.json
	run -0 --separate-stderr numapin records import slip.json
	[[ $stderr == *'entry 2 has the unknown field "dtpye"'* ]]
	numapin records export all.json
	run -0 --separate-stderr numapin records import all.json
	[ -z "$stderr" ]
}

@test "a bad file gets one line with the cause, and changes nothing" {
	head -c 100 three.json >cut.json
	jq '.measurements[2].gflops = "fast"' three.json >text.json
	jq '.measurements[1].cpus = "3-1"' three.json >list.json
	jq '.format_version = 2' three.json >newer.json
	echo '{"profiles": []}' >profiles.json
	truncate -s 1G huge.json
	while read -r file cause; do
		run -1 numapin records import "$file.json"
		[[ ${#lines[@]} == 1 && $output == *"$file.json"*"$cause"* ]]
	done <<-'LINES'
		cut not JSON
		text measurement 3: "gflops"
		list measurement 2: "cpus"
		newer newer numapin
		profiles no array called "measurements"
		huge larger than the limit of 4 MiB
		absent No such file
	LINES
	count_is 0 --all
	run -2 numapin records import
	run -2 numapin records purge
	run -2 numapin records forget --dtype fp64
}

@test "a newer schema is refused and left untouched, and jobs still start" {
	numapin records import three.json
	sqlite3 "$DATABASE" 'PRAGMA user_version = 999'
	cp "$DATABASE" before
	for words in records 'records import three.json' 'records forget' profiles; do
		# shellcheck disable=SC2086
		run -1 numapin $words
		[[ $output == *"newer numapin (schema 999"* ]]
	done
	run -0 numapin run --no-probe -- true
	[[ $output == *"newer numapin"* ]]
	cmp before "$DATABASE"
}

@test "a corrupt database is set aside whole, every time, and a new one is begun" {
	for round in 1 2; do
		numapin records import three.json
		count_is 3
		yes "damage $round" | head -c 8192 | dd of="$DATABASE" bs=4096 seek=$((round - 1)) conv=notrunc
		cp "$DATABASE" damaged
		run -0 numapin records
		[[ $output =~ kept\ as\ ([^[:space:]]+) ]]
		cmp damaged "${BASH_REMATCH[1]}"
	done
	aside=("$DATABASE".corrupt-*)
	((${#aside[@]} == 2))
}
