#!/usr/bin/env bats
# The counts that a command states: its workers, ranks and threads.
# shellcheck disable=SC2016  # the jobs expand their own variables
# shellcheck disable=SC2030,SC2031  # teardown runs in the shell of its test

load helpers
load restless

setup() {
	common_setup
	unset WEB_CONCURRENCY
}

# plans 'KIND CORES WORKERS THREADS' ARGUMENT...
plans() {
	run -0 --separate-stderr numapin plan --topology "$XEON" --json "${@:2}"
	json_is --arg all "$1" '.placements[0] | "\(.kind) \(.cores) \(.workers) \(.threads)" == $all' ||
		{ echo "of ${*:2}"; false; }
}

@test "eight workers get the whole host, however they are asked for" {
	plans 'elastic 112 8 14' --workers 8
	while read -ra command; do
		plans 'elastic 112 8 14' -- "${command[@]}"
		json_is '.placements[0].mem_policy == "local"'
	done <<-EOF
		gunicorn --workers 8 app:app
		gunicorn app:app -w8
		python3 -m gunicorn -w 2 --workers=8 --worker-connections 3
		env WEB_CONCURRENCY=8 gunicorn app:app
		env WEB_CONCURRENCY=2 uvicorn app:app --workers 8
		env WEB_CONCURRENCY=2 UVICORN_WORKERS=8 uvicorn app:app
		uv run fastapi run --workers 8
		hypercorn -w 8 app:app
		torchrun --standalone --nproc-per-node 8 a.py --nproc-per-node 3
		python -m torch.distributed.run --nnodes 2 --nproc_per_node=8 -m a
		mpirun --mca btl self --oversubscribe -np 8 ./a -n 100
		mpiexec -n 64 -ppn 8 ./a
		vllm serve m -tp 4 -pp 2
		vllm serve m -tp 2 --tensor_parallel_size=4 -pcp 2
		vllm serve m -tp 8 -pp 2 --nnodes 2
		vllm serve m -tp 4 -dp 8 -dpl 2
		vllm serve m --tensor 8 -dp 4 --data-parallel-rank 1
		vllm serve m -tp 16 -dpl 1 --nnodes 2
		vllm serve m -tp 8 -dp 4 -dpn=0
		sglang serve --tp 2 --pp 2 --dp 2
		python -m sglang.launch_server --tp-size 8 --dp-size 2 --enable-dp-attention
	EOF
	WEB_CONCURRENCY=2 GUNICORN_CMD_ARGS="--bind=:80 --workers='8'" plans 'elastic 112 8 14' -- \
		env GUNICORN_CMD_ARGS='-b :80 -w 8' gunicorn app:app
}

@test "other programs' options, and counts that are none, mean nothing" {
	while read -ra command; do
		plans 'elastic 56 1 56' -- "${command[@]}"
	done <<-EOF
		./serve --workers 8
		xargs -P 8
		python app.py gunicorn -w 8
		env WEB_CONCURRENCY=8 hypercorn app:app
		uvicorn -w 8
		gunicorn -w many
		gunicorn -w
		mpirun ./a -n 100
		torchrun a.py --nproc-per-node 8
		llama-server -t -1
		llama-server -t 8 -tb -1
		llama-server -tb 8
	EOF
}

@test "a guess refuses nothing, and yields to the request" {
	plans 'elastic 112 1024 2' -- gunicorn -w 999999
	json_is '.placements[0].cpus == "0-223"'
	plans 'elastic 112 3 28' -- gunicorn -w 3
	plans 'firm 7 1 7' --cores 7 -- gunicorn -w 2
	plans 'elastic 112 2 56' --workers 2 -- gunicorn -w 8
	plans 'elastic 8 1 8' -- llama-server -t 4 --threads-batch 8
	plans 'elastic 112 1 112' -- llama-server -t 500
	plans 'firm 2 1 2' --cores 2 -- llama-server -t 8
}

@test "a web server's workers share their node, and ranks that work in step have a part each" {
	plans 'elastic 112 4 28' -- gunicorn -w 4
	json_is '.placements[0] | .spread == "nodes" and .env.NUMAPIN_MAX_THREADS == "56"
		and (.env.NUMAPIN_WORKER_CPUS | split("|") | length) == 2'
	plans 'elastic 112 4 28' -- torchrun --nproc-per-node 4 a.py
	json_is '.placements[0] | .spread == null and .env.OMP_NUM_THREADS == "28"'

	use_two_cores
	printf '#!/bin/sh\necho "${OMP_NUM_THREADS:-none}"\n' | tee "$T/gunicorn" >"$T/torchrun"
	chmod +x "$T/gunicorn" "$T/torchrun"
	[ "$(numapin run --no-probe -- "$T/gunicorn" -w 2)" = none ]
	[ "$(numapin run --no-probe -- "$T/torchrun" --nproc-per-node 2)" = 1 ]
}

@test "Python's workers are on their parts from their start, so libraries size themselves by that" {
	use_two_cores
	cat >"$T/pool.py" <<-'EOF'
		import multiprocessing, os, sys
		def work(started, done):
		    print(*os.sched_getaffinity(0), flush=True)
		    started.release()
		    done.wait()
		if __name__ == "__main__":
		    context = multiprocessing.get_context(sys.argv[1])
		    started, done = context.Semaphore(0), context.Event()
		    for _ in range(2):
		        context.Process(target=work, args=(started, done)).start()
		        started.acquire()
		    done.set()
	EOF
	for method in fork spawn; do
		run -0 numapin run --no-probe --workers 2 -- python3 "$T/pool.py" $method
		[ "${lines[*]}" = "$A $B" ]
	done
}

@test "a lease follows its CPU quota, down and up" {
	[ -w /sys/fs/cgroup/cpu/cpu.shares ] || skip "needs root and cgroup v1"
	use_two_cores
	ignore_load
	start_two_core_service
	GROUP=$(mktemp -d /sys/fs/cgroup/cpu/numapin-test.XXXXXX)
	echo 100000 >"$GROUP/cpu.cfs_quota_us"
	background sh -c 'echo $$ >"$0" && exec numapin run --no-probe -- sleep 600' "$GROUP/cgroup.procs"
	eventually lease_is "$PID" .cores 1
	eventually lease_is "$PID" .use 0
	echo 200000 >"$GROUP/cpu.cfs_quota_us"
	eventually has_mask "$PID" "$AB"
	echo 100000 >"$GROUP/cpu.cfs_quota_us"
	eventually lease_is "$PID" '.cores + .borrowed_cores' 1
}

teardown() {
	common_teardown
	[ -z "${GROUP-}" ] || eventually rmdir "$GROUP"
}
