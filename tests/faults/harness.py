"""What the fault tests share: a private host state, its service, and a Varlink client."""

import argparse
import contextlib
import ctypes
import json
import os
import random
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("NUMAPIN_BUILD_DIR", SOURCE / "build"))
NUMAPIN = str(BUILD / "numapin")
RESTLESS = BUILD / "tests/cli/programs/restless"
HOUR = 3600 * 10**6
PATIENCE = 120  # Seconds. It only keeps a failure from hanging.
QUIET_PLANNER = "[planner]\navoid-busy-cpus = no\n"
PR_SET_CHILD_SUBREAPER = 36

Json = dict[str, Any]


def numbers(kernel_list: str) -> set[int]:
    ranges = [part.split("-") for part in kernel_list.split(",") if part]
    return {n for ends in ranges for n in range(int(ends[0]), int(ends[-1]) + 1)}


def listed(cpus: set[int]) -> str:
    return ",".join(map(str, sorted(cpus)))


def eventually(condition: Callable[[], Any], what: str) -> None:
    deadline, pause = time.monotonic() + PATIENCE, 0.0005
    while not condition():
        assert time.monotonic() < deadline, f"never came true: {what}"
        time.sleep(pause)
        pause = min(2 * pause, 0.05)


def children_of(pid: int) -> dict[int, str]:
    """The name of each child that has not exited."""
    found = {}
    for entry in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError), open(f"/proc/{entry}/stat", errors="replace") as stat:
            head, _, tail = stat.read().rpartition(") ")
            state, parent = tail.split()[:2]
            if int(parent) == pid and state != "Z":
                found[int(entry)] = head.partition("(")[2]
    return found


def check_no_core_doubled(leases: list[Json]) -> None:
    """Only shared leases overlap those that draw on the same parent, or on the host."""
    held = set()
    for lease in leases:
        if lease["kind"] != "shared":
            own = {(lease["parent"], cpu) for cpu in numbers(lease["cpus"])}
            assert not held & own, f"a core is held twice: {leases}"
            held |= own


class Client:
    """One connection. It raises ConnectionError when the service has gone."""

    def __init__(self, path: Path) -> None:
        self.input = b""
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.connect(str(path))
        self.socket.settimeout(PATIENCE)

    def __del__(self) -> None:
        self.socket.close()

    @staticmethod
    def encode(method: str, more: bool = False, **parameters: Any) -> bytes:
        call = {"method": f"io.numapin.Manager.{method}", "parameters": parameters, "more": more}
        return json.dumps(call).encode() + b"\0"

    def receive(self) -> Json:
        """The reply's parameters, and under "error" the last word of its error, or None."""
        while b"\0" not in self.input:
            data = self.socket.recv(1 << 16)
            if not data:
                raise ConnectionResetError
            self.input += data
        message, _, self.input = self.input.partition(b"\0")
        reply = json.loads(message)
        return reply["parameters"] | {"error": reply.get("error", "").rpartition(".")[2] or None}

    def send(self, data: bytes) -> None:
        self.socket.sendall(data)

    def attempt(self, method: str, **parameters: Any) -> Json:
        self.send(self.encode(method, **parameters))
        return self.receive()

    def call(self, method: str, **parameters: Any) -> Json:
        reply = self.attempt(method, **parameters)
        assert not reply["error"], (method, parameters, reply)
        return reply


class Site:
    """A state folder with its settings. Commands are embedded until a service is started."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.socket, self.config = folder, folder / "socket", folder / "conf"
        self.state, self.log = folder / "state", folder / "log"
        self.service: subprocess.Popen[bytes]
        self.env = {k: v for k, v in os.environ.items() if not k.startswith(("NUMAPIN_", "OMP_"))}
        self.env |= {"NUMAPIN_STATE_DIR": str(self.state), "NUMAPIN_CONFIG": str(self.config)}
        self.config.write_text(QUIET_PLANNER)

    def start(self, *options: str) -> Client:
        self.env["NUMAPIN_SOCKET"] = str(self.socket)
        command = [BUILD / "numapind", "--socket", self.socket, "--state-dir", self.state]
        with self.log.open("ab") as log:
            self.service = subprocess.Popen(
                [*command, "--no-background-probe", *options], env=self.env, stderr=log
            )
        eventually(self.answers, "the service answers")
        return Client(self.socket)

    def answers(self) -> bool:
        assert self.service.poll() is None, "the service has exited"
        try:
            return bool(Client(self.socket).call("GetStatus"))
        except (ConnectionError, FileNotFoundError):
            return False

    def stop(self, number: int) -> None:
        self.service.send_signal(number)
        status = self.service.wait(PATIENCE)
        assert status == (-number if number == signal.SIGKILL else 0), f"the service gave {status}"

    def reload(self, settings: str) -> bool:
        """Returns whether the service took them."""
        start = self.log.stat().st_size

        def news() -> bytes:
            with self.log.open("rb") as log:
                log.seek(start)
                return log.read()

        self.config.write_text(settings)
        self.service.send_signal(signal.SIGHUP)
        eventually(lambda: b"reloaded the" in news() or b"settings stay" in news(), "a reload")
        return b"reloaded the" in news()

    def memory(self, field: str) -> int:
        status = Path(f"/proc/{self.service.pid}/status").read_text()
        return int(status.partition(f"{field}:")[2].split()[0]) << 10

    def is_sanitized(self) -> bool:
        """ASan holds on to what is freed. In return it fails the service's exit on a leak."""
        return "libasan" in Path(f"/proc/{self.service.pid}/maps").read_text()

    def spawn(self, *words: str, **options: Any) -> subprocess.Popen[str]:
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen([NUMAPIN, *words], text=True, **pipes | {"env": self.env} | options)

    def launch(self, *options: str, parent: str = "", busy: bool = False) -> subprocess.Popen[str]:
        """A job that prints its lease. Unless it is busy, it lasts until its input is closed."""
        script = "echo $NUMAPIN_LEASE; exec " + (f"'{RESTLESS}' --busy 2" if busy else "cat")
        words = ["run", "--no-probe", *options, "--", "sh", "-c", script]
        return self.spawn(*words, env=self.env | {"NUMAPIN_LEASE": parent} if parent else self.env)

    def ask(self, *words: str) -> Json:
        command = self.spawn(*words, "--json")
        output, errors = command.communicate(timeout=PATIENCE)
        assert command.returncode == 0, (words, errors)
        return json.loads(output)


@contextlib.contextmanager
def new_site() -> Iterator[Site]:
    """Orphans become this process's children, so that none goes unseen or outlives the test."""
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="numapin-faults-") as folder:
        site = Site(Path(folder))
        try:
            yield site
        except Exception:
            if site.log.exists():
                print(*site.log.read_text().splitlines()[-20:], sep="\n", file=sys.stderr)
            raise
        finally:
            while children := children_of(os.getpid()):
                for pid in children:
                    os.kill(pid, signal.SIGKILL)
                    os.waitpid(pid, 0)


def options_of(description: str | None) -> tuple[int, random.Random]:
    """Reads COUNT and --seed, and says the seed so that a failure can be run again."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("count", type=int)
    parser.add_argument("--seed", type=int, default=random.randrange(10**9))
    options = parser.parse_args()
    print(f"{parser.prog} {options.count} --seed {options.seed}", flush=True)
    return options.count, random.Random(options.seed)
