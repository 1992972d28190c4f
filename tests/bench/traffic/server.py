"""server.py KIND SOCKET THREADS SPIN: one model behind HTTP, serving one request at a time.

POST / runs the model once. POST /flat-out makes it a batch job for a while, and returns its speed.
THREADS is 0 for the runtime's default, and SPIN is 0 to keep ONNX Runtime from spinning.
"""

import json
import socketserver
import sys
import time
from http.server import BaseHTTPRequestHandler

from kinds import KINDS
from workloads import Serve, Setup, Workload


def flat_out(serve: Serve, seconds: float) -> dict[str, float]:
    began, cpu_began, count = time.monotonic(), time.process_time(), 0
    while (elapsed := time.monotonic() - began) < seconds or not count:
        serve()
        count += 1
    return {"rate": count / elapsed, "busy_cpus": (time.process_time() - cpu_began) / elapsed}


class Handler(BaseHTTPRequestHandler):
    serve: Serve
    wbufsize = -1  # The reply is one write, so that it wakes the client once.

    def do_POST(self) -> None:
        body, result = self.rfile.read(int(self.headers["Content-Length"])), {}
        if self.path == "/flat-out":
            times = json.loads(body)
            flat_out(Handler.serve, times["lead_in"])
            result = flat_out(Handler.serve, times["seconds"])
        else:
            Handler.serve()
        reply = json.dumps(result).encode()
        self.send_response_only(200)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)


def main() -> None:
    name, path, threads, spin = sys.argv[1:]
    kind = KINDS[name]
    setup = Setup(threads=int(threads), tokens=kind.tokens, spin=spin == "1")
    Handler.serve = Workload(kind.load, kind.model, name).loaded(setup)
    with socketserver.UnixStreamServer(path, Handler) as server:
        server.serve_forever(poll_interval=None)


if __name__ == "__main__":
    main()
