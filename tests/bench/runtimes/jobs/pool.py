"""pool.py KIND [COUNT [unpinned]]: a pool of busy workers. It prints "working" once they all do."""

import multiprocessing
import os
import runpy
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
PYTHON = sys.executable


def job(name: str, *arguments: str) -> None:
    """Runs another of these jobs, and marks that it works."""
    sys.path.append(str(HERE))
    sys.argv[1:] = arguments
    sys.stdout = open(Path(os.environ["POOL_MARKS"], str(os.getpid())), "w")
    runpy.run_path(str(HERE / name))


def spin(_: int) -> None:
    Path(os.environ["POOL_MARKS"], str(os.getpid())).write_text("working")
    end = time.monotonic() + 180
    while time.monotonic() < end:
        pass


def application(*_) -> None:
    job("torch_encoder.py")


def announce(workers: int) -> None:
    marks = Path(os.environ["POOL_MARKS"])
    while sum(mark.stat().st_size > 0 for mark in marks.iterdir()) < workers:
        time.sleep(0.1)
    print("working", file=sys.__stdout__, flush=True)


def main(kind: str, count: str = "0", *rest: str) -> None:
    """`count` is multiprocessing's workers, or OpenVINO's threads."""
    marks = os.environ["POOL_MARKS"] = tempfile.mkdtemp(dir=Path.home())
    workers = 2
    if kind == "multiprocessing":
        workers = int(count) or os.process_cpu_count()
    elif kind == "joblib":
        import joblib

        workers = joblib.cpu_count()
    threading.Thread(target=announce, args=(workers,), daemon=True).start()

    if kind == "multiprocessing":
        multiprocessing.get_context("spawn").Pool(int(count) or None).map(spin, range(workers), 1)
    elif kind == "joblib":
        # OpenBLAS has no hook, so only its variables can limit it.
        joblib.Parallel(-1)(joblib.delayed(job)("numpy_product.py") for _ in range(workers))
    elif kind == "ray":
        import ray

        os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
        # The paths of its sockets have to be short.
        os.environ["RAY_TMPDIR"] = "/tmp"
        ray.init(num_cpus=2, include_dashboard=False, _node_ip_address="127.0.0.1")
        ray.get([ray.remote(job).remote("numpy_product.py") for _ in range(2)])
    elif kind == "torchrun":
        launcher = [PYTHON, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
        subprocess.run([*launcher, __file__, "numpy_product.py"])
    elif kind == "gunicorn":
        server = [PYTHON, "-m", "gunicorn", "-w", "2", "-t", "0", "-b", f"unix:{marks}.sock"]
        subprocess.run([*server, "--pythonpath", HERE, "pool:application()"])
    else:
        for worker in [[PYTHON, __file__, "onnx_model.py", "openvino", count, *rest]] * 2:
            last = subprocess.Popen(worker)
        last.wait()


if __name__ == "__main__":
    (job if sys.argv[1].endswith(".py") else main)(*sys.argv[1:])
