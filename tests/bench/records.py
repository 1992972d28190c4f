#!/usr/bin/env python3
"""Whether time grows linearly up to 100,000 records, and the service answers others meanwhile."""

import filecmp
import json
import os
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
PLANS = 3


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
        "import of the export": ["records", "import", export],
        "list": ["records"],
        "metrics": ["metrics"],
        "start-up": ["topology", "--json"],
        "plan": ["plan"],
        "plan --records": ["plan", "--records", export],
        "forget": ["records", "forget"],
    }


def write_records(folder: Path, kind: str, count: int) -> None:
    records = [KINDS[kind](i) | {"gflops": 50 + i % 7} for i in range(count)]
    (folder / "written.json").write_text(json.dumps(records))


def time_embedded(folder: Path, kind: str, count: int) -> dict[str, float]:
    """Seconds for each record. Every command starts a daemon, which reads them all."""
    write_records(folder, kind, count)
    with embedded() as env:
        return {
            name: min(
                seconds_to_run([NUMAPIN, *words], env, quiet=True)
                for _ in range(PLANS if name in ("start-up", "plan") else 1)
            ) / count
            for name, words in steps(folder).items()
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


def watch_service(folder: Path, kind: str) -> None:
    """It starts from the embedded export, and has to export the same."""
    os.replace(folder / "export.json", folder / "written.json")
    with service() as (env, _), Client(env["NUMAPIN_SOCKET"]) as client:
        for name, words in steps(folder).items():
            if name != "start-up":
                wait = [longest_wait(client, words, env)]
                report(f"{kind}, another's longest wait in {name}", wait, " ms", None, WAIT_MAX_MS)
    exported = len(json.loads((folder / "export.json").read_text())["measurements"])
    same = filecmp.cmp(folder / "export.json", folder / "written.json", shallow=False)
    report(f"{kind}, records lost or changed", [MANY - exported * same], unit="", at_most=0)


def main() -> None:
    for kind in KINDS:
        with tempfile.TemporaryDirectory() as path:
            few, many = (time_embedded(Path(path), kind, count) for count in (FEW, MANY))
            for name, each in many.items():
                title = f"{kind}, {name} ({each * MANY:.2f} s), a record of {MANY:,} over {FEW:,}"
                report(title, [each / few[name]], at_most=GROWTH_MAX)
            watch_service(Path(path), kind)
    finish()


if __name__ == "__main__":
    main()
