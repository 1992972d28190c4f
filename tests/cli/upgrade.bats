#!/usr/bin/env bats
# What each released version wrote, under tests/data, opens whole.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154  # jq expands its own variables; bats sets stderr

load helpers

VERSIONS=("$SOURCE"/tests/data/[0-9]*/)

# restore VERSION FOLDER: profiles are their owner's alone, so they are given to this user.
restore() {
	rm -rf "$2"
	mkdir -m 700 "$2"
	install -m 600 "$1/numapin.db" "$2"
	sqlite3 "$2/numapin.db" "UPDATE profiles SET uid = $EUID"
}

# holds_all_of FILE LIST [FILTER]: $output has each item with each of its fields, and may add fields.
holds_all_of() {
	json_is --slurpfile file "$1" --arg list "$2" '.[$list] as $now | $file[0][$list] |
		length > 0 and length == ($now | length) and all('"${3-.}"' | to_entries as $fields |
		any($now[]; . as $item | $fields | all($item[.key] == .value or
			(.value | type == "number") and ($item[.key] / .value - 1 | fabs) < 1e-9)))'
}

@test "a database has every record and profile" {
	for version in "${VERSIONS[@]}"; do
		restore "$version" "$NUMAPIN_STATE_DIR"
		run -0 numapin records --all --json
		holds_all_of "$version/records.json" measurements
		run -0 numapin profiles --json
		holds_all_of "$version/profiles.json" profiles
		numapin profiles forget tuned
		[ "$(sqlite3 "$NUMAPIN_STATE_DIR/numapin.db" 'PRAGMA integrity_check')" = ok ]
	done
}

@test "its records still place jobs, and its profiles still know their commands" {
	cd /
	for version in "${VERSIONS[@]}"; do
		restore "$version" "$T/service"
		start_service --topology "$XEON"
		run -0 numapin plan --workload decode --json
		json_is '.basis == "probe" and .placements[0].cores == 13'
		kill "$SERVICE_PID"
		wait "$SERVICE_PID"
		unset NUMAPIN_SOCKET

		restore "$version" "$NUMAPIN_STATE_DIR"
		# The key holds the program's path, which is a link on some systems.
		[ "$(realpath /usr/bin/env)" = /usr/bin/env ] || continue
		eval "command=($(jq -r '.profiles[] | select(.name == "tuned").command' "$version/profiles.json"))"
		run -0 numapin run --no-probe --expand -- "${command[@]}"
		[[ $output == *"using profile tuned"* || $output == *"tuned was tuned on another kind of host"* ]]
	done
}

@test "reading a database changes nothing, and what a later write adds keeps the rest" {
	for version in "${VERSIONS[@]}"; do
		restore "$version" "$NUMAPIN_STATE_DIR"
		before=$(sha256sum <"$NUMAPIN_STATE_DIR/numapin.db")
		run -0 numapin records --all
		[[ $output == *GFLOP/S* ]]
		[ "$(sha256sum <"$NUMAPIN_STATE_DIR/numapin.db")" = "$before" ]
		numapin records import - <<<'[{"shape": "3x3x3", "threads": 1, "gflops": 1, "method": 7}]'
		run -0 numapin records --all --json
		json_is '[.measurements[] | select(.shape == "3x3x3").method] == [7]'
		output=$(jq 'del(.measurements[] | select(.shape == "3x3x3"))' <<<"$output")
		holds_all_of "$version/records.json" measurements
	done
}

@test "exports import with every field" {
	for version in "${VERSIONS[@]}"; do
		rm -rf "$NUMAPIN_STATE_DIR"
		numapin records import "$version/records.json"
		numapin profiles import "$version/profiles.json"
		run -0 numapin records --all --json
		holds_all_of "$version/records.json" measurements
		run -0 numapin profiles --json
		holds_all_of "$version/profiles.json" profiles 'del(.imported)'
	done
}

@test "a configuration keeps every setting" {
	in_sections() { awk '/^\[/ { section = $0 } /=/ { print section, $0 }' | sort; }
	for version in "${VERSIONS[@]}"; do
		run -0 --separate-stderr numapind --check-config --config "$version/numapind.conf" --topology "$XEON"
		[[ -z $stderr && $output == *"[pool embeddings]"* ]]
		[ -z "$(comm -23 <(in_sections <"$version/numapind.conf") <(in_sections <<<"$output"))" ]
	done
}
