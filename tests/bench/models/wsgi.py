"""MiniLM in PyTorch, as an application for gunicorn."""

import os
from pathlib import Path

from workloads import WORKLOADS, Setup

serve = WORKLOADS["minilm-pytorch"].loaded(Setup("fp32", int(os.environ.get("BENCH_THREADS", 0))))
Path(os.environ["BENCH_READY"], f"{os.getpid()}.ready").touch()


def application(environ: dict, start_response) -> list[bytes]:
    serve()
    start_response("200 OK", [("Content-Length", "2")])
    return [b"{}"]
