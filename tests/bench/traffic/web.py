"""A model as an app for gunicorn and uvicorn. Each worker serves one request at a time."""

import os
from collections.abc import Callable
from pathlib import Path

from kinds import KINDS
from workloads import Setup, Workload

kind = KINDS[os.environ["BENCH_KIND"]]
setup = Setup(threads=int(os.environ["BENCH_THREADS"]), tokens=kind.tokens)
serve = Workload(kind.load, kind.model, "web").loaded(setup)
Path(os.environ["TMPDIR"], f"{os.getpid()}.ready").touch()


def wsgi(environ: dict, start_response: Callable) -> list[bytes]:
    serve()
    start_response("200 OK", [("Content-Length", "2")])
    return [b"{}"]


async def asgi(scope: dict, receive: Callable, send: Callable) -> None:
    serve()
    await send({"type": "http.response.start", "status": 200})
    await send({"type": "http.response.body", "body": b"{}"})
