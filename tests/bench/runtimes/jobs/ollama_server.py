"""ollama_server.py PREFIX MODEL [THREADS]: generates text in an ollama of its own."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable
from pathlib import Path


def start(
    prefix: str,
    model: Path,
    tokens: int,
    threads: int = 0,
    launch: Callable[..., subprocess.Popen] = subprocess.Popen,
) -> Callable[[str], object]:
    """The server ends with the caller's process group."""
    program, home = f"{prefix}/bin/ollama", Path(tempfile.mkdtemp())
    with socket.create_server(("127.0.0.1", 0)) as vacant:
        address = "127.0.0.1:%d" % vacant.getsockname()[1]
    env = os.environ | {"HOME": str(home), "OLLAMA_HOST": address, "OLLAMA_NO_CLOUD": "1"}
    quiet = {"env": env, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    server = launch([program, "serve"], **quiet)
    (home / "Modelfile").write_text(f"FROM {model}\n")
    while subprocess.call([program, "list"], **quiet) and server.poll() is None:
        time.sleep(0.1)
    subprocess.run([program, "create", "model"], cwd=home, check=True, **quiet)
    options = {"num_predict": tokens, "num_ctx": 512, "num_thread": threads, "temperature": 0}
    body = {"model": "model", "raw": True, "stream": False, "options": options, "keep_alive": -1}
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    return lambda prompt: direct.open(
        f"http://{address}/api/generate", json.dumps(body | {"prompt": prompt}).encode()
    ).read()


if __name__ == "__main__":
    from loop import work

    # Long prompts that no cache holds, since a small model's tokens would keep only Go busy.
    generate = start(sys.argv[1], Path(sys.argv[2]), 1, *map(int, sys.argv[3:]))
    work(lambda: generate(os.urandom(200).hex()))
