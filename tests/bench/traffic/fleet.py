"""The launchers, and the servers that each of them starts and keeps for a whole row."""

import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field, replace
from pathlib import Path

from benchlib import embedded, service
from environments import CACHE
from kinds import KINDS
from workloads import SMOLLM, TOKENS, folder, post

HERE = Path(__file__).resolve().parent
NEW_TOKENS = 2
PATIENCE = 300
# Longer than a job must rest for numapind to take it for idle.
IDLE_SECONDS = 3
# A server that hangs must end the benchmark.
socket.setdefaulttimeout(PATIENCE)


def ask(build: Path, env: dict[str, str], command: str, *options: str) -> dict:
    words = [build / "numapin", command, "--json", *options]
    done = subprocess.run(words, env=env, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{build}/numapin {command} failed: {done.stderr}")
    return json.loads(done.stdout)


def probed_state(stack: contextlib.ExitStack, build: Path) -> Path:
    """A state with the probe's records, so that no launch has to measure."""
    env = stack.enter_context(embedded())
    probe = ask(build, env, "probe", "--time-limit", "30m")
    if not probe["complete"]:
        print(f"the probe of {build} is not complete: {probe['notes']}", file=sys.stderr)
    return Path(env["NUMAPIN_STATE_DIR"])


@dataclass(frozen=True)
class Launcher:
    name: str
    build: Path | None = None  # of numapin; None by hand
    state: Path | None = None  # that its service starts with
    options: tuple[str, ...] = ()  # of numapin run
    variables: dict[str, str] = field(default_factory=dict)
    cores: tuple[int, ...] = ()  # to divide among the jobs: one CPU of each
    spin: bool = True
    before: tuple[str, ...] = ()  # words that come first, such as nice

    def part(self, index: int, count: int) -> tuple[int, ...]:
        """With more jobs than cores, neighbours share one. The last job shares least."""
        first, end = (i * len(self.cores) // count for i in (index, index + 1))
        return self.cores[first:max(end, first + 1)]

    def prefix(self, cpus: tuple[int, ...]) -> list[str]:
        if self.build:
            return [str(self.build / "numapin"), "run", *self.options, "--"]
        if cpus:
            listed = ",".join(map(str, cpus))
            return ["env", f"OMP_NUM_THREADS={len(cpus)}", "taskset", "-c", listed]
        return []


class Server:
    def __init__(
        self, name: str, launcher: Launcher, cpus: tuple[int, ...], env: dict[str, str]
    ) -> None:
        self.name, kind = name, KINDS[name]
        self.folder = Path(tempfile.mkdtemp(prefix="numapin-bench-"))
        self.socket = self.folder / "http.sock"
        if kind.load:
            command = [kind.python, HERE / "server.py", name, self.socket]
            command += [str(len(cpus)), str(int(launcher.spin))]
            self.url, self.body = "/", ""
        else:
            command = [kind.python.with_name("llama-server"), "-m", folder(SMOLLM) / "q8_0.gguf"]
            command += ["--host", self.socket, "-c", "256", "-np", "1", "--cache-ram", "0"]
            command += ["--log-disable", *["-t", str(len(cpus))] * bool(cpus)]
            request = {"prompt": TOKENS[:kind.tokens], "n_predict": NEW_TOKENS, "temperature": 0}
            request |= {"cache_prompt": False, "ignore_eos": True}
            self.url, self.body = "/completion", json.dumps(request)
        with open(self.folder / "output", "w") as output:
            self.process = subprocess.Popen(
                [*launcher.before, *launcher.prefix(cpus), *command],
                env=env | launcher.variables | {"TMPDIR": str(self.folder)},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                # A session of its own would get a scheduler group of its own.
                process_group=0,
            )

    def request(self) -> None:
        reply = post(self.socket, self.url, self.body)
        if self.body and reply.get("tokens_predicted") != NEW_TOKENS:
            raise ConnectionError(f"{self.name} replied {reply}")

    def flat_out(self, lead_in: float, seconds: float) -> dict[str, float]:
        """Returns the "rate" and the "busy_cpus" of the seconds after the lead-in."""
        return post(self.socket, "/flat-out", json.dumps({"lead_in": lead_in, "seconds": seconds}))

    def wait_until_ready(self) -> None:
        """Returns when it has served a request."""
        deadline = time.monotonic() + PATIENCE
        while self.process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(OSError):
                return self.request()
            time.sleep(0.05)
        sys.exit(f"{self.process.args} does not serve:\n{(self.folder / 'output').read_text()}")

    def close(self) -> None:
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
        else:
            print(f"{self.name} has ended:", (self.folder / "output").read_text(), file=sys.stderr)
        self.process.wait()
        shutil.rmtree(self.folder)


class Fleet:
    """The jobs of one launcher, with a service of their own if it is numapin."""

    def __init__(self, stack: contextlib.ExitStack, launcher: Launcher, size: int) -> None:
        self.stack, self.launcher, self.size = stack, launcher, size
        self.servers: list[Server] = []
        env = stack.enter_context(embedded())
        if launcher.build:
            state = env["NUMAPIN_STATE_DIR"]
            shutil.copytree(launcher.state, state, dirs_exist_ok=True)
            env, _ = stack.enter_context(service("--state-dir", state, build=launcher.build))
        self.env = {k: v for k, v in env.items() if not k.startswith(("KMP_", "GOMP_"))}
        self.env["PYTHONPATH"] += f":{HERE.parent / 'models'}"
        # Without cached bytecode, importing PyTorch takes several times as long.
        self.env["PYTHONPYCACHEPREFIX"] = str(CACHE / "bytecode")
        self.env.pop("PYTHONDONTWRITEBYTECODE", None)

    def start(self, kind: str, **changes: tuple[str, ...]) -> Server:
        """`changes` are to the launcher, for this job alone."""
        cpus = self.launcher.part(len(self.servers), self.size)
        server = Server(kind, replace(self.launcher, **changes), cpus, self.env)
        self.servers.append(self.stack.enter_context(contextlib.closing(server)))
        return server

    def leases(self) -> list[dict]:
        build = self.launcher.build
        return ask(build, self.env, "status")["leases"] if build else []
