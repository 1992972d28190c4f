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
many() { jq -n --argjson count "$1" '[range($count) | {shape: "\(. + 1)x8x8", cores: 1, gflops: 1}]'; }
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
	count_is 3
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
	count_is 3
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

@test "each unknown field is named once, in an entry or beside the list" {
	jq '.fingerprnt = "elsewhere" | .measurements |= map(.sprad = 1) | .measurements[2].kernal = "6"' \
		three.json >slips.json
	run -0 --separate-stderr numapin records import slips.json
	[[ $stderr == *'slips.json has the unknown field "fingerprnt"'*'entry 1 '*'"sprad"'*'entry 3 '*'"kernal"'* ]]
	((${#stderr_lines[@]} == 3))
}

@test "plan --records says of a file what an import says" {
	jq '.measurements[1].dtpye = "bf16"' three.json >misspelt.json
	jq '.measurements[1] |= (.gflop = .gflops | del(.gflops))' three.json >missing.json
	jq '.measurements[2].dtype = "fp64"' three.json >bad.json
	many 3000 | jq '.[2000].cores = 0' >late.json
	many 3000 | jq '.[1000].coers = 1' >late-misspelt.json
	while read -r file exits cause; do
		run "-$exits" --separate-stderr numapin records import "$file"
		expected=$stderr
		[[ $expected == *$cause* ]]
		for option in --json --capacity "--topology=$XEON"; do
			run "-$exits" --separate-stderr numapin plan --cores 1 --records "$file" "$option"
			[ "$stderr" = "$expected" ]
		done
	done <<-'LINES'
		misspelt.json 0 entry 2 has the unknown field "dtpye"
		missing.json 1 missing.json: measurement 2: "gflops"*unknown field "gflop"
		bad.json 1 bad.json: measurement 3: "dtype"
		late.json 1 late.json: measurement 2001: "cores"
		late-misspelt.json 0 entry 1001 has the unknown field "coers"
	LINES
	run -2 numapin plan --records three.json --on-nodes 99999
	[[ $output == *99999* && $output != *three.json* ]]
}

@test "plan --records with an empty list does not fall back on the stored ones" {
	numapin records import three.json
	[ "$(numapin plan --cores 1 --json | jq -r .basis)" = probe ]
	[ "$(numapin plan --cores 1 --records - --json <<<'[]' | jq -r .basis)" = topology ]
}

@test "more records than a call holds are exported, imported and planned by, whole or not at all" {
	jq '. + input.measurements' <(many 9000) three.json >many.json
	numapin records import many.json
	numapin records export first.json
	(($(stat -c %s first.json) > 4 << 20))
	start_service
	sed 's/"gflops": 7\.0/"gflops": -7/' first.json >spoilt.json
	run -1 numapin records import spoilt.json
	[[ $output == *'spoilt.json: measurement 900'?': "gflops"'* ]]
	count_is 0
	run -0 --separate-stderr numapin plan --cores 1 --dtype auto --records first.json --json
	json_is '.basis == "probe" and .placements[0].dtype == "bf16"'
	run -0 numapin records import first.json
	[ "$output" = "9003 measurements imported." ]
	numapin records export second.json
	cmp first.json second.json
	numapin metrics | grep -x 'numapin_.*{status="ok"} 9003'
}

@test "what a caller staged ends with its connection, and counts against its limit" {
	start_service
	run -0 call_service StageRecords "$(jq -c . three.json)"
	json_is '.error == null'
	run -0 call_service ImportRecords '{"measurements": []}'
	json_is '.parameters.imported == 0'
	allow_nobody
	many 12000 >many.json
	run -1 "${AS_NOBODY[@]}" "$T/numapin" plan --records - <many.json
	[[ $output == *"16 MiB"* ]]
}

@test "a call that fails ends what was staged, so that no later import takes it" {
	start_service
	output=$(printf '{"method": "io.numapin.Manager.%s", "parameters": %s}\0' \
		StageRecords "$(jq -c . three.json)" \
		Plan '{"request": {"dtype": "fp8"}, "records": []}' \
		ImportRecords '{"measurements": []}' |
		socat -t 30 - "UNIX-CONNECT:$NUMAPIN_SOCKET" | tr -d '\0' | jq -s .)
	json_is '.[0].error == null and .[1].error != null and .[2].parameters.imported == 0'
}

@test "the service holds no long name of a staged record's unknown field" {
	# ASan would hold on to what is freed.
	ASAN_OPTIONS=${ASAN_OPTIONS-}:quarantine_size_mb=0 start_service
	python3 - "$NUMAPIN_SOCKET" "$SERVICE_PID" <<-'PYTHON'
		import json, socket, sys

		def resident():
		    return int(open(f"/proc/{sys.argv[2]}/statm").read().split()[1]) * 4096

		def stage(name):
		    entry = {"shape": "8x8x8", "cores": 1, "gflops": 1, name * 500_000: 1}
		    call = {"method": "io.numapin.Manager.StageRecords", "parameters": {"measurements": [entry]}}
		    caller.sendall(json.dumps(call).encode() + b"\0")
		    reply = caller.recv(4096)
		    assert reply and b"error" not in reply, reply

		caller = socket.socket(socket.AF_UNIX)
		caller.connect(sys.argv[1])
		stage("aa")
		before = resident()
		for letter in "bcdefgh":
		    stage(letter * 2)
		assert resident() - before < 4 << 20, resident() - before
	PYTHON
}

@test "a service from before StageRecords gets a file in one call" {
	start_service
	cat >older <<-'SCRIPT'
		while IFS= read -rd '' call; do
			printf '%s\0' "${call/StageRecords/Unknown}" | socat -t 30 - "UNIX-CONNECT:$NUMAPIN_SOCKET"
		done
	SCRIPT
	background socat "UNIX-LISTEN:$T/older.socket,fork" "EXEC:bash $T/older"
	NUMAPIN_SOCKET=$T/older.socket eventually service_answers
	many 1000 >many.json
	NUMAPIN_SOCKET=$T/older.socket run -0 numapin records import many.json
	[ "$output" = "1000 measurements imported." ]
	NUMAPIN_SOCKET=$T/older.socket run -0 numapin plan --records many.json --shape 1000x8x8 --json
	json_is '.basis == "probe"'
}

@test "a file with too many entries or values is refused with the limit" {
	jq -nc '[range(250001) | 0]' >entries.json
	run -1 numapin records import entries.json
	[[ $output == *entries.json*"limit of 250000"* ]]
	{ echo '[' && yes 0, | head -9000000 && echo '0]'; } >values.json
	run -1 numapin records import values.json
	[[ $output == *values.json*"8500000 values at most"* ]]
	run -1 numapin records import - <<<'[{"shape": "1x1x1", "cores": 1, "gflops": 1.5e308}]'
	[[ $output == *'"gflops" is too large'* ]]
}

@test "what an import or an export leaves out is counted" {
	jq '.measurements += [.measurements[0]]' three.json >twice.json
	run -0 numapin records import twice.json
	[[ $output == *"1 entry is left out"*"3 measurements imported." ]]
	jq '.measurements[].status = "disturbed"' three.json >disturbed.json
	run -0 numapin records import disturbed.json
	[[ $output == *"3 entries are left out"*"0 measurements imported." ]]
	sqlite3 "$DATABASE" "UPDATE records SET cpus = 'x' WHERE dtype = 'bf16'"
	run -0 numapin records export out.json
	[[ $output == *"1 measurement that cannot be read"*"2 measurements exported." ]]
}

@test "a text that is no UTF-8 in the database is exported as one that imports" {
	numapin records import three.json
	sqlite3 "$DATABASE" "UPDATE records SET detail = printf('%.158c', 'a') || CAST(x'ff' AS TEXT)"
	numapin records export out.json
	numapin records import out.json
	[ "$(listed | jq -c 'map(.detail | length)')" = '[158,158,158]' ]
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
		huge larger than the limit of 512 MiB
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
