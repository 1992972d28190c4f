#!/usr/bin/env bats
# JSON that is too large to parse costs little memory, and never a crash or a launch.
# shellcheck disable=SC2154  # bats sets stderr

load helpers

setup() {
	common_setup
	cd "$T" || return
	mkdir config header
}

# write_files EXPRESSION: a config.json and a safetensors header with that Python text as a value.
write_files() {
	python3 - <<-EOF
		text = ('{"architectures": ["BertModel"], "w": {"dtype": "F32", "data_offsets": [0, 4]},'
		        '"x": ' + $1 + '}').encode()
		open("config/config.json", "wb").write(text)
		open("header/a.safetensors", "wb").write(len(text).to_bytes(8, "little") + text)
	EOF
}

within_kib() (ulimit -v "$1" && exec "${@:2}")
needs_limits() { within_kib 20000 numapin --version || skip "a sanitizer needs more address space"; }
create() { within_kib "$1" numapin-runtime --oci-runtime true create --bundle config box; }

peak_kib() {
	python3 -c 'import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)' "$@"
}

@test "a model with 30,000 tensors is read" {
	write_files "'{' + ','.join(f'\"{i}\": {{\"dtype\": \"F32\", \"shape\": [1, 1], \"data_offsets\": [0, 4]}}'
		for i in range(30000)) + '}'"
	for model in config header; do
		run -0 numapin plan --model $model
		[[ $output == *'Going by'* ]]
	done
}

@test "millions of values give no guess, and take little memory" {
	# jansson reads on past a NUL that follows a number.
	for first in 0 '0\0'; do
		write_files "'[$first' + ',{}' * 2700000 + ']'"
		for model in config header; do
			run -0 numapin plan --model $model
			[[ $output == *cores* && $output != *'Going by'* ]]
			(($(peak_kib numapin plan --model $model) < 100000))
		done
	done
}

@test "a bundle of millions of values is refused" {
	write_files "'[0' + ',{}' * 2700000 + ']'"
	run -1 create unlimited
	[[ $output == *'config.json may hold 250000 values at most'* ]]
}

@test "a launch goes on when a model's JSON does not fit the memory limit" {
	needs_limits
	start_service
	write_files "'\"' + 'a' * 8000000 + '\"'"
	for limit in {20..60..4}000; do
		for model in config header; do
			run -0 --separate-stderr within_kib "$limit" numapin run --no-probe --model $model -- echo ran
			[ "$output" = ran ]
		done
	done
}

@test "an import or a bundle that does not fit the memory limit says so" {
	needs_limits
	write_files "'\"' + 'a' * 4000000 + '\"'"
	for limit in {12..20..2}000; do
		for kind in records profiles; do
			run -1 within_kib "$limit" numapin $kind import config/config.json
			[[ $output == *'config.json: Cannot allocate memory' ]]
		done
		run -1 create "$limit"
		[[ $output == *'config.json: Cannot allocate memory'* ]]
	done
}
