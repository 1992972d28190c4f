#!/usr/bin/env python3
"""Whether time grows linearly up to 100,000 records, and the service answers others meanwhile."""

import filecmp
import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchlib import NUMAPIN, embedded, finish, report, seconds_to_run, service
from queries import Client, encode

FEW, MANY = 20_000, 100_000
# Linear is 1 and quadratic is 5. The rest allows for caches and noise.
GROWTH_MAX = 1.6
WAIT_MAX_MS = 100
REPEATS = 3


def one_class(index: int) -> dict[str, Any]:
    """The planner weighs each of these for any plan, and compares the checks with each other."""
    size = {"cores": 1 + index // 2 % 256, "budget_cores": 256, "nodes": 1 + index // 512}
    check = {"checked_node": index // 2 % 256, "cores": 1} if index % 2 else {}
    return {"workload": "encoder", "shape": "128x3072x768"} | size | check


def own_shape(index: int) -> dict[str, Any]:
    """Each of these has a verdict of its own."""
    return {"shape": f"{1 + index % 1000}x{1 + index // 1000}x64", "cores": 1}


KINDS: dict[str, Callable[[int], dict[str, Any]]] = {"one class": one_class, "shapes": own_shape}


def steps(folder: Path) -> dict[str, list[str]]:
    export = str(folder / "export.json")
    return {
        "import": ["records", "import", str(folder / "written.json")],
        "export": ["records", "export", export],
        "forget": ["records", "forget"],
        "import of the export": ["records", "import", export],
        "second export": ["records", "export", str(folder / "again.json")],
        "list": ["records"],
        "metrics": ["metrics"],
        "plan": ["plan"],
        "plan --records": ["plan", "--records", export],
    }


def write_records(folder: Path, kind: str, count: int) -> None:
    records = [KINDS[kind](i) | {"gflops": 50 + i % 7} for i in range(count)]
    (folder / "written.json").write_text(json.dumps(records))


def time_embedded(database: Path) -> dict[str, float]:
    """Each of these commands starts a daemon, which reads all the records."""
    with embedded() as env:
        shutil.copy(database, env["NUMAPIN_STATE_DIR"])
        return {
            name: min(seconds_to_run([NUMAPIN, *words], env, quiet=True) for _ in range(REPEATS))
            for name, words in (("start-up", ["topology", "--json"]), ("plan", ["plan"]))
        }


def longest_wait(client: Client, words: list[str], env: dict[str, str]) -> float:
    """Of another caller, in milliseconds, while the command runs."""
    message, longest = encode("org.varlink.service.GetInfo"), 0.0
    with subprocess.Popen([NUMAPIN, *words], env=env, stdout=subprocess.DEVNULL) as command:
        while command.poll() is None:
            start = time.perf_counter()
            client.exchange(message)
            longest = max(longest, time.perf_counter() - start)
            time.sleep(0.002)
    if command.returncode:
        sys.exit(f"failed: {words}")
    return 1000 * longest


def measure(kind: str, count: int) -> tuple[dict[str, float], dict[str, float]]:
    """The seconds that each step takes, and another caller's longest wait in it."""
    seconds, waits = {}, {}
    with tempfile.TemporaryDirectory() as path, service() as (env, _):
        folder, socket = Path(path), env["NUMAPIN_SOCKET"]
        write_records(folder, kind, count)
        with Client(socket) as client:
            for name, words in steps(folder).items():
                start = time.perf_counter()
                waits[name] = longest_wait(client, words, env)
                seconds[name] = time.perf_counter() - start
        # The service's plan is too short for a ratio, so the embedded one takes its place.
        seconds |= time_embedded(Path(socket).with_name("numapin.db"))
        exported = (folder / "again.json").read_bytes().count(b'"gflops"')
        same = filecmp.cmp(folder / "export.json", folder / "again.json", shallow=False)
    lost = abs(count - exported * same)
    report(f"{kind}, records of {count:,} lost or changed", [lost], unit="", at_most=0)
    return seconds, waits


def main() -> None:
    for kind in KINDS:
        (few, _), (many, waits) = (measure(kind, count) for count in (FEW, MANY))
        for name, seconds in many.items():
            title = f"{kind}, {name} ({seconds:.2f} s), a record of {MANY:,} over {FEW:,}"
            report(title, [seconds / MANY / (few[name] / FEW)], at_most=GROWTH_MAX)
        for name, wait in waits.items():
            report(f"{kind}, another's longest wait in {name}", [wait], " ms", None, WAIT_MAX_MS)
    finish()


if __name__ == "__main__":
    main()
