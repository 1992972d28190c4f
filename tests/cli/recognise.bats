#!/usr/bin/env bats
# What numapin makes of a command and its model, and that such a guess binds nobody.
# shellcheck disable=SC2016,SC2154  # inner shells expand the quoted text; bats sets stderr

load helpers

SNC='pack:2 l3:1 group:3 [numa(memory=128GiB)] core:32 pu:1'
Q4_K_M=15

setup() {
	common_setup
	cd "$T" || return
}

write_model() { "$SOURCE/tests/cli/programs/write-model.py" "$@"; }
plan() { run -0 --separate-stderr numapin plan --topology "$SNC" --json "$@"; }
work() { json_is --arg text "$1" '.reason | endswith("the work \($text).")'; }
is_unknown() { json_is '(.reason | contains("Going by") | not) and .placements[0].cores == 32'; }

@test "a known server decodes, however it is started" {
	while read -ra command; do
		plan -- "${command[@]}"
		work 'is decode'
		json_is '.placements[0] | .cores == 96 and .mems == "0-2"'
	done <<-EOF
		/opt/llama.cpp/bin/llama-server --port 80
		ollama serve
		whisper-server
		python3.12 -u -m vllm.entrypoints.openai.api_server
		env A=/b nice -n 5 uv run vllm serve some/name
		python -m sglang.launch_server
	EOF
	for command in 'grep ollama log' 'python train.py vllm' ollama-backup; do
		# shellcheck disable=SC2086  # several words
		plan -- $command
		is_unknown
	done
}

@test "a GGUF argument gives the class, the size and the precision" {
	write_model large.gguf llama $Q4_K_M $((200 << 30))
	write_model draft.GGUF llama 32 $((1 << 30))
	write_model bert.gguf nomic-bert 0 $((1 << 20))
	write_model typeless.gguf llama tensor=8 $((1 << 20))
	plan -- ./serve --draft draft.GGUF --weights=large.gguf
	work 'is decode, with 200 GiB of int8 weights'
	json_is '.placements[0] | .memory == 0 and .dtype == "fp32" and .env.NUMAPIN_DTYPE == "fp32"'
	plan --cores 8 -- ./serve large.gguf
	json_is '.placements[0].mems == "0-1"'
	plan -- ./serve draft.GGUF
	work 'is decode, with 1 GiB of bf16 weights'
	plan -- llama-server -m bert.gguf
	work 'is encoder, with 1 MiB of fp32 weights'
	plan -- ./serve typeless.gguf
	work 'is decode, with 1 MiB of int8 weights'
}

@test "all parts of a split model count" {
	write_model 'a[1]-00001-of-00002.gguf' llama $Q4_K_M $((1 << 30))
	truncate -s 2G 'a[1]-00002-of-00002.gguf' other-00002-of-00002.gguf
	plan -- ./serve 'a[1]-00001-of-00002.gguf'
	work 'is decode, with 3 GiB of int8 weights'
}

@test "--model tells by a header or by config.json, and still books its size" {
	mkdir chat embed
	write_model blob llama $Q4_K_M $((1 << 30))
	printf '\xef\xbb\xbf{"architectures": ["LlamaForCausalLM"],\r\n"torch_dtype": "bfloat16"}' >chat/config.json
	echo '{"architectures": ["BertModel"]}' >embed/config.json
	header='{"w": {"dtype": "I8", "data_offsets": [0, 9]}, "b": {"dtype": "F32", "data_offsets": [9, 13]}}'
	printf "\\x$(printf %x ${#header})\\0\\0\\0\\0\\0\\0\\0%s" "$header" >embed/model.safetensors
	plan --model blob
	work 'is decode, with int8 weights'
	json_is '.placements[0].memory == 1073741824'
	plan --model chat
	work 'is decode, with bf16 weights'
	plan --model embed/
	work 'is encoder, with int8 weights'
	truncate -s 1M embed/model.safetensors
	plan -- vllm serve embed
	work 'is encoder, with 1 MiB of int8 weights'
}

@test "the user's words and [defaults] come before a guess" {
	write_model a.gguf llama $Q4_K_M $((1 << 30))
	plan --workload small --dtype bf16 --memory 2G -- llama-server -m a.gguf
	json_is '(.reason | contains("Going by") | not) and .placements[0].cores == 4'
	plan --shape 512x512x512 -- llama-server -m a.gguf
	work 'has 1 GiB of int8 weights'
	printf '[defaults]\nworkload = encoder\ndtype = fp32\n' >>"$NUMAPIN_CONFIG"
	plan -- llama-server -m a.gguf
	work 'has 1 GiB of weights'
	json_is '.placements[0].cores == 32'
}

@test "a file that is damaged, absent or no file at all means unknown" {
	write_model whole.gguf llama $Q4_K_M
	for size in 0 3 20 60 $(($(stat -c %s whole.gguf) - 1)); do head -c "$size" whole.gguf >"cut-$size.gguf"; done
	# As many keys as a number holds, and a key that is longer than any disk.
	printf 'GGUF\3\0\0\0\0\0\0\0\0\0\0\0\377\377\377\377\377\377\377\377' >endless.gguf
	printf 'GGUF\3\0\0\0\0\0\0\0\0\0\0\0\1\0\0\0\0\0\0\0\377\377\377\377\377\377\377\177' >long.gguf
	truncate -s 1T endless.gguf long.gguf
	mkfifo pipe.gguf
	ln -s /dev/zero device.gguf
	mkdir folder.gguf
	for file in cut-*.gguf {endless,long,pipe,device,folder,absent}.gguf; do
		plan -- ./serve "$file"
		is_unknown
	done
}

@test "a file's name stays text" {
	name=$'\033[31m\xff'$(printf 'é%.0s' {1..100}).gguf
	write_model "$name" llama $Q4_K_M
	run -0 numapin plan -- ./serve "$name"
	[[ $output == *'Going by \x1b[31m\xff'* ]]
	run -0 numapin run --no-probe -- true "$name"
}

@test "a launch probes for the guess, and the job hears nothing of it" {
	use_two_cores
	write_model huge.gguf bert $Q4_K_M $((1 << 43))
	start_service
	run -0 --separate-stderr numapin run --verbose -- sh -c 'echo "$NUMAPIN_DTYPE"; numapin status --json' huge.gguf
	[[ ${lines[0]} == fp32 && $stderr == *'Going by huge.gguf'* ]]
	output=${output#fp32}
	json_is '.leases[0] | .memory == 0 and .dtype == "fp32"'
	run -0 numapin records --json
	json_is '[.measurements[] | [.workload, .dtype]] | unique == [["encoder", "int8"]]'
}

@test "a re-pin keeps the class" {
	use_two_cores
	start_service
	ln -s "$(command -v sleep)" ollama
	background numapin run --no-probe --cores 1 -- ./ollama 600
	eventually is_named "$PID" ollama
	numapin repin "$PID" --cores 2
	run -0 numapin status --json
	json_is '.leases[0] | .cores == 2 and .workload == "decode"'
}

@test "plan finds a command's profile, as run does" {
	use_two_cores
	command=(sh -c 'echo "took ${NUMAPIN_THREADS:-9}"')
	numapin tune --no-probe --max-trials 4 --metric 'took (.*)' -- "${command[@]}"
	run -0 --separate-stderr numapin plan --json -- "${command[@]}"
	json_is '.basis == "profile" and .placements[0].threads == 1'
	run -0 --separate-stderr numapin plan --json --no-profile -- "${command[@]}"
	json_is '.basis == "topology"'
}

@test "a service from before guesses is asked again without one" {
	start_service
	cat >"$T/older" <<-'SCRIPT'
		#!/bin/bash
		while IFS= read -rd '' call; do
			if [[ $call == *'"guess"'* ]]; then
				printf '{"error": "org.varlink.service.InvalidParameter", "parameters": {"parameter": "guess"}}\0'
			else
				printf '%s\0' "$call" | socat -t 30 - "UNIX-CONNECT:$NUMAPIN_SOCKET"
			fi
		done
	SCRIPT
	background socat "UNIX-LISTEN:$T/older.socket,fork" "EXEC:bash $T/older"
	eventually test -S "$T/older.socket"
	NUMAPIN_SOCKET=$T/older.socket eventually service_answers
	NUMAPIN_SOCKET=$T/older.socket run -0 numapin plan -- ollama serve
	[[ $output == *"for encoder"* ]]
}
