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
plan() {
	run -0 --separate-stderr numapin plan --topology "$SNC" --json "$@"
	[ -n "$output" ]
}
work() { json_is --arg text "$1" '.reason | endswith("the work \($text).")'; }
is_unknown() { json_is '(.reason | contains("Going by") | not) and .placements[0].cores == 32'; }
books_gib() { json_is ".placements[0].memory / 1073741824 | floor == $1"; }

# write_files GIB FILE...: holes of that size.
write_files() {
	local file
	for file in "${@:2}"; do
		mkdir -p "$(dirname "$file")"
		truncate -s "$1G" "$file"
	done
}

# write_safetensors FILE: with the header from standard input.
write_safetensors() {
	python3 -c 'import sys
header = sys.stdin.buffer.read()
sys.stdout.buffer.write(len(header).to_bytes(8, "little") + header)' >"$1"
}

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

@test "a GGUF model's class comes from its keys or its whole name" {
	while read -r architecture class; do
		write_model a.gguf "$architecture" $Q4_K_M
		plan --model a.gguf
		work "is $class, with int8 weights"
	done <<-EOF
		pangu-embedded decode
		t5 decode
		qwen3,pooling_type=0,attention.causal=1 decode
		qwen3,pooling_type=3 encoder
		lfm2,attention.causal=0 encoder
		t5encoder encoder
		llama-embed encoder
	EOF
}

@test "config.json gives the class, also where the class's name does not" {
	while read -r class dtype config; do
		echo "$config" >config.json
		plan --model .
		work "is $class, with $dtype weights"
	done <<-EOF
		decode fp32 {"architectures": ["MarianMTModel"], "torch_dtype": "float32"}
		decode bf16 {"architectures": ["ChatGLMModel"], "auto_map": {"AutoModelForCausalLM": "a"}, "dtype": "float16"}
		encoder bf16 {"architectures": ["XForTokenClassification"], "auto_map": {"AutoModelForCausalLM": "a"}, "dtype": "float16"}
		decode int8 {"architectures": ["Qwen3ForCausalLM"], "dtype": "bfloat16", "quantization_config": {}}
	EOF
	echo '[]' >modules.json
	plan --model .
	work 'is encoder, with int8 weights'
}

@test "all parts of a split model count" {
	write_model 'a[1]-00001-of-00002.gguf' llama $Q4_K_M $((1 << 30))
	truncate -s 2G 'a[1]-00002-of-00002.gguf' other-00002-of-00002.gguf
	plan -- ./serve 'a[1]-00001-of-00002.gguf'
	work 'is decode, with 3 GiB of int8 weights'
	for shard in 1 2; do
		plan --model "$T/a[1]-0000$shard-of-00002.gguf"
		work 'is decode, with int8 weights'
		books_gib 3
	done
	write_files 1 m/model-0000{1,2,3}-of-00003.safetensors m/model-00001-of-00002.safetensors
	plan --model m/model-00001-of-00003.safetensors
	books_gib 3
	write_files 1 model.onnx{,_data,_data_1} model_fp16.onnx{,_data}
	plan --model model.onnx
	books_gib 3
}

@test "the same weights in several formats count once" {
	write_files 4 m/model-0000{1,2}-of-00002.safetensors m/pytorch_model-0000{1,2}-of-00002.bin
	write_files 8 m/{consolidated.safetensors,tf_model.h5,flax_model.msgpack,rust_model.ot} \
		m/original/{consolidated.00.pth,model.safetensors} m/openvino/openvino_model.bin
	write_files 9 m/onnx/{en,de}coder_model.onnx
	echo '{"architectures": ["MistralForCausalLM"]}' >m/config.json
	for folder in m m/ "$T/m//"; do
		plan --model "$folder"
		books_gib 8
	done
	plan -- vllm serve m
	work 'is decode, with 8.0 GiB of weights'
	plan --model m/onnx
	books_gib 18
}

@test "a Hugging Face cache is judged by the names of its links" {
	write_files 2 m/blobs/{a,b}
	mkdir -p m/snapshots/main
	ln -s ../../blobs/a m/snapshots/main/model.safetensors
	ln -s ../../blobs/b m/snapshots/main/pytorch_model.bin
	echo '{"architectures": ["BertModel"]}' >m/snapshots/main/config.json
	plan --model m
	books_gib 2
	work 'is encoder'
}

@test "of several precisions the largest counts, and the plan names it" {
	write_files 2 m/x-{Q4_0,Q4_1,IQ4_XS,UD-Q2_K_XL}.gguf m/Q5_K_M/x-Q5_K_M-0000{1,2}-of-00002.gguf
	write_files 3 m/x-Q8_0/x-Q8_0-0000{1,2}-of-00002.gguf
	write_model m/x-Q8_0/x-Q8_0-00001-of-00002.gguf llama 7 $((3 << 30))
	write_model m/mmproj-F16.gguf clip 1 $((1 << 30))
	write_model m/mmproj-BF16.gguf clip 32 $((1 << 30))
	plan --model m
	books_gib 7
	work 'is decode, with int8 weights'
	json_is '.reason | contains("Going by x-Q8_0-00001-of-00002.gguf")'
	write_files 4 o/onnx/model{,_O2}.onnx
	write_files 1 o/onnx/model_{quantized,qint8_avx512_vnni,q4f16}.onnx
	echo '{"architectures": ["BertModel"]}' >o/config.json
	plan --model o
	books_gib 4
	work 'is encoder'
}

@test "different parts add up" {
	write_files 2 pipeline/{unet,vae}/diffusion_pytorch_model.{safetensors,bin} \
		pipeline/text_encoder{,_2}/model.safetensors
	write_files 1 pipeline/{unet,vae}/diffusion_pytorch_model.fp16.safetensors
	write_files 8 pipeline/whole{,-pruned}.safetensors
	touch pipeline/model_index.json
	plan --model pipeline
	books_gib 8
	write_files 1 flat/{layers-{0,1,2},outside}.safetensors flat/unknown.format
	plan --model flat
	books_gib 5
	write_files 20 tuned/pytorch_model.bin
	write_files 1 tuned/adapter_model.safetensors
	plan --model tuned
	books_gib 21
	write_files 3 tuned/adapter_model.safetensors
	plan --model tuned
	books_gib 20
	write_files 1 pair/model-fp16-{en,de}coder.onnx pair/x-Q8_0{,-mmproj}.onnx
	plan --model pair
	books_gib 4
}

@test "--model tells by a header or by config.json, and still books its size" {
	mkdir chat embed
	write_model blob llama $Q4_K_M $((1 << 30))
	printf '\xef\xbb\xbf{"architectures": ["LlamaForCausalLM"],\r\n"torch_dtype": "bfloat16"}' >chat/config.json
	echo '{"architectures": ["BertModel"]}' >embed/config.json
	write_safetensors embed/model.safetensors \
		<<<'{"w": {"dtype": "I8", "data_offsets": [0, 9]}, "b": {"dtype": "F32", "data_offsets": [9, 13]}}'
	plan --model blob
	work 'is decode, with int8 weights'
	json_is '.placements[0].memory == 1073741824'
	plan --model chat
	work 'is decode, with bf16 weights'
	plan --model embed/
	work 'is encoder, with int8 weights'
	truncate -s 1M embed/model.safetensors
	plan -- vllm serve embed
	work 'is encoder, with 1.0 MiB of int8 weights'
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
	run -0 numapin run --no-probe -- sh -c 'touch ran' "$name"
	[ -e ran ]
}

@test "a launch probes for the guess, and the job hears nothing of it" {
	use_two_cores
	write_model huge.gguf bert $Q4_K_M $((1 << 43))
	start_service
	run -0 --separate-stderr numapin run --verbose -- sh -c 'echo "$NUMAPIN_DTYPE"; numapin status --json' huge.gguf
	[[ ${lines[0]} == fp32 && $stderr == *'Going by huge.gguf'* ]]
	output=${output#fp32}
	[[ $output == *leases* ]]
	json_is '.leases[0] | .memory == 0 and .dtype == "fp32"'
	run -0 numapin records --json
	[ -n "$output" ]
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
	[ -n "$output" ]
	json_is '.leases[0] | .cores == 2 and .workload == "decode"'
}

@test "plan finds a command's profile, as run does" {
	use_two_cores
	command=(sh -c 'echo "took ${NUMAPIN_THREADS:-9}"')
	numapin tune --no-probe --max-trials 4 --metric 'took (.*)' -- "${command[@]}"
	run -0 --separate-stderr numapin plan --json -- "${command[@]}"
	[ -n "$output" ]
	json_is '.basis == "profile" and .placements[0].threads == 1'
	run -0 --separate-stderr numapin plan --json --no-profile -- "${command[@]}"
	[ -n "$output" ]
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
