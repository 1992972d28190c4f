#!/usr/bin/env bats
# Plans for jobs on hosts with GPUs.
# shellcheck disable=SC2016  # the jobs expand their own variables

load helpers

setup() {
	common_setup
	unset {CUDA,NVIDIA,ROCR,HIP}_VISIBLE_DEVICES ZE_AFFINITY_MASK
}

# write_host VENDOR: two nodes of four cores, with two GPUs and a management display each.
write_host() {
	HOST=$T/host.xml
	lstopo-no-graphics --input 'pack:2 numa:1 core:4 pu:1' --of xml | awk -v vendor="$1" '{ print }
		/type="Package"/ { for (i = 0; i < 3; i++)
			printf "<object type=\"PCIDev\" pci_busid=\"0000:%02x:00.0\" pci_type=\"0302 [%s:1234] [0000:0000] a1\"/>\n",
				++bus, i < 2 ? vendor : "1a03" }' >"$HOST"
}

recorded() {
	HOST=$TOPOLOGIES/$1.xml
	[ -e "$HOST" ] || skip "needs the recorded hosts"
}

plan() { run -0 --separate-stderr numapin plan --topology "$HOST" --json "$@"; }

# on_gpus NODES ARGUMENT...
on_gpus() {
	plan "${@:2}"
	json_is --arg nodes "$1" '.placements[0] | .mems == $nodes and .for_gpus and .mem_policy == "local"
		and (.env | keys | map(select(test("NUM_THREADS|ARG_THREADS|CPU_VISIBLE"))) == [])'
}

as_cpu_job() {
	plan "$@"
	json_is '.placements[0] | .mems == "0" and .for_gpus == null and .env.OMP_NUM_THREADS != null'
}

@test "each vendor's variable chooses the nodes" {
	for row in 10de:CUDA_VISIBLE_DEVICES 10de:NVIDIA_VISIBLE_DEVICES 1002:ROCR_VISIBLE_DEVICES \
		1002:HIP_VISIBLE_DEVICES 1002:CUDA_VISIBLE_DEVICES 8086:ZE_AFFINITY_MASK; do
		write_host "${row%:*}"
		on_gpus 1 -- env "${row#*:}=2,3" python a.py
		on_gpus 0-1 -- env "${row#*:}=1,2" python a.py
		as_cpu_job -- env "${row#*:}=" vllm serve m
	done
	ZE_AFFINITY_MASK=3.0 on_gpus 1
}

@test "where numapin cannot tell, it does no harm and says how to choose" {
	write_host 10de
	as_cpu_job -- python a.py
	json_is '.reason | contains("If it uses GPUs, name them in CUDA_VISIBLE_DEVICES")'
	on_gpus 0-1 -- vllm serve m
	json_is '.reason | contains("If it uses no GPU")'
	CUDA_VISIBLE_DEVICES=GPU-8932f937-d72c on_gpus 0-1 -- python a.py
	NVIDIA_VISIBLE_DEVICES=3 CUDA_VISIBLE_DEVICES=0 on_gpus 1 -- python a.py
	as_cpu_job -- llama-server -ngl 0
	CUDA_VISIBLE_DEVICES=-1 as_cpu_job -- llama-server -ngl 99
	ROCR_VISIBLE_DEVICES=3 as_cpu_job -- python a.py
}

@test "a size stands, beside the GPUs if it can, and --near names one" {
	write_host 10de
	CUDA_VISIBLE_DEVICES=3 plan --cores 2
	json_is '.placements[0] | .mems == "1" and .kind == "firm" and .env.OMP_NUM_THREADS == "2"'
	CUDA_VISIBLE_DEVICES=3 plan --with '--cores 4 --on-nodes 1'
	json_is '.placements[0] | .mems == "0" and .kind == "elastic"'
	on_gpus 1 --near gpu:2
	run -1 numapin plan --topology "$HOST" --near gpu:4
	[[ $output == *"gpu:4, but there is no such device"* ]]
}

@test "eight ranks reach their eight GPUs on a recorded Xeon" {
	recorded xeon-8259cl-2s-smt
	on_gpus 0-1 -- torchrun --nproc-per-node 8 train.py
	json_is '.placements[0].cores == 48'
	CUDA_VISIBLE_DEVICES=4,5,6,7 on_gpus 1 -- vllm serve m -tp 4
	NVIDIA_VISIBLE_DEVICES=0 on_gpus 0 -- python a.py
	as_cpu_job
}

@test "a recorded EPYC's GPUs are found without its management display" {
	recorded epyc-7402-2s-16l3
	ROCR_VISIBLE_DEVICES=4 on_gpus 1
	HIP_VISIBLE_DEVICES=3 on_gpus 0
	on_gpus 1 --near gpu:4
}
