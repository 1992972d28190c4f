#!/usr/bin/env bats
# A database that is damaged or lost: somebody is told, and what the memory holds is kept.
# shellcheck disable=SC2030,SC2031,SC2154  # bats sets stderr

load helpers

store_some() {
	numapin records import - <<<'[{"workload": "encoder", "shape": "8x8x8", "cores": 1, "gflops": 5}]'
	numapin profiles import - <<<'[{"name": "kept", "cores": 1}]'
}

stored() { numapin records export - && numapin profiles export -; }

remember_stored() {
	before=$(stored)
	[[ $before == *'"8x8x8"'*'"kept"'* ]]
}

cut_short() { truncate -s 1000 "$1"; }
emptied() { : >"$1"; }
deleted() { rm "$1"; }
# In one write, since the service may look at any moment.
overwritten() { yes damage | dd of="$1" bs=16384 count=1 iflag=fullblock conv=notrunc status=none; }
without_a_table() { sqlite3 "$1" 'DROP TABLE profiles'; }
profiles_overwritten() { yes damage | head -c 4096 | dd of="$1" bs=4096 seek=2 conv=notrunc status=none; }

stop_service() {
	kill "-$1" "$SERVICE_PID"
	wait "$SERVICE_PID" || [ "$1" = KILL ]
}

@test "embedded, whichever command sets it aside says so once, even one that fails" {
	local database=$NUMAPIN_STATE_DIR/numapin.db
	store_some
	cp "$database" "$T/sound"
	while read -ra words; do
		cp "$T/sound" "$database"
		cut_short "$database"
		run --separate-stderr numapin "${words[@]:1}" </dev/null
		echo "${words[*]}: $status: $stderr"
		[[ $status =~ ^${words[0]}$ ]]
		aside=$(echo "$database".corrupt-*)
		[ "$(grep -cF "kept as $aside" <<<"$stderr")" = 1 ]
		rm "$aside"
	done <<-'LINES'
		0 status
		0 status --json
		0 topology
		0 features
		0 metrics
		[03] doctor
		0 plan
		0 plan --json
		1 plan --cores 8000
		0 run --no-probe -- true
		125 run --no-probe --profile kept -- true
		0 records
		1 records export -
		0 records forget
		0 profiles
		1 profiles show kept
		1 release 0123456789ab
	LINES
}

@test "embedded, the command that finds it emptied says so, and the next does not" {
	for bytes in 0 1; do
		for words in status 'run --no-probe -- true' 'records forget'; do
			store_some
			truncate -s "$bytes" "$NUMAPIN_STATE_DIR/numapin.db"
			# shellcheck disable=SC2086
			run -0 --separate-stderr numapin $words
			[ "$(grep -c 'numapin.db was empty' <<<"$stderr")" = 1 ]
			run -0 numapin status
			[[ $output == *" free"* && $output != *database* ]]
		done
	done
}

@test "first writes at one instant take the new file for no emptied one" {
	local writers=()
	for name in a b c d e f; do
		numapin profiles import - <<<"[{\"name\": \"$name\", \"cores\": 1}]" 2>>"$T/said" &
		writers+=($!)
	done
	for writer in "${writers[@]}"; do wait "$writer"; done
	[ ! -s "$T/said" ]
	[ "$(numapin profiles --json | jq '.profiles | length')" = 6 ]
	run -1 compgen -G "$NUMAPIN_STATE_DIR/numapin.db?*"
}

@test "the service looks after the file that it has begun anew, too" {
	has_begun() { [ "$(grep -c 'a new one is begun' "$T/service.log")" = "$1" ]; }
	start_service
	store_some
	deleted "$T/service/numapin.db"
	eventually has_begun 1
	emptied "$T/service/numapin.db"
	eventually has_begun 2
}

@test "the service writes what it holds to a new file before it stops" {
	start_service
	store_some
	remember_stored
	for damage in cut_short emptied deleted overwritten without_a_table profiles_overwritten; do
		echo "$damage"
		"$damage" "$T/service/numapin.db"
		stop_service TERM
		start_service
		[ "$(stored)" = "$before" ]
	done
	[ "$(grep -c 'a new one is begun.*from memory' "$T/service.log")" = 6 ]
}

@test "so does the first call that meets the damage, and says so" {
	start_service
	store_some
	remember_stored
	for words in records 'records forget --dtype int8' 'profiles import -'; do
		overwritten "$T/service/numapin.db"
		# shellcheck disable=SC2086
		run -0 numapin $words <<<'[]'
		[[ $output == *damaged*"kept as $T/service/numapin.db.corrupt-"* ]]
		stop_service KILL
		start_service
		[ "$(stored)" = "$before" ]
	done
}

@test "without any call it finds the damage by itself, and status tells of it" {
	start_service
	store_some
	remember_stored
	profiles_overwritten "$T/service/numapin.db"
	eventually grep damaged "$T/service.log"
	run -0 --separate-stderr numapin status --json
	json_is '.notes[0] | test("damaged")'
	[[ $stderr == *damaged* ]]
	stop_service KILL
	start_service
	[ "$(stored)" = "$before" ]
}

@test "what is forgotten as the new file is begun stays forgotten" {
	start_service
	store_some
	overwritten "$T/service/numapin.db"
	numapin profiles forget kept
	stop_service TERM
	start_service
	[ "$(numapin profiles --json | jq '.profiles | length')" = 0 ]
	[ "$(numapin records --json | jq '.measurements | length')" = 1 ]
}

@test "a sound file is left as it is" {
	start_service
	store_some
	cp "$T/service/numapin.db" "$T/before"
	stop_service TERM
	cmp "$T/before" "$T/service/numapin.db"
	run -1 grep 'new one' "$T/service.log"
}

@test "a profile that cannot be read is named" {
	store_some
	sqlite3 "$NUMAPIN_STATE_DIR/numapin.db" "UPDATE profiles SET body = '{'"
	run -0 numapin profiles
	[[ $output == *"profile kept is damaged"* ]]
}
