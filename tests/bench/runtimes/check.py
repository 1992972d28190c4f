#!/usr/bin/env python3
"""Holds docs/runtimes.md and doctor's advice against the busy threads of real runtimes."""

import argparse
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import advice
import busy
from environments import CACHE
from table import RUNTIMES, Runtime

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent))
import benchlib  # noqa: E402
import serving  # noqa: E402
from repin import numapin as ask  # noqa: E402


@dataclass(frozen=True)
class Launch:
    label: str
    launcher: list[str]
    threads: int | None = None  # that must be busy; None where the table promises no count
    inherited: dict[str, str] = field(default_factory=dict)
    command: str = ""  # in place of the runtime's
    then: list[str] = field(default_factory=list)  # takes the pid of the job, once that works
    narrow: bool = False  # a reservation holds one core until then


def numapin(options: str) -> list[str]:
    return [benchlib.NUMAPIN, "run", "--no-probe", *options.split(), "--"]


def launches(runtime: Runtime) -> Iterator[Launch]:
    """Only fewer threads than cores tells a runtime that obeys from one that follows the mask."""
    narrow = "--cores 2 --threads 1"
    fits = bool(runtime.obeys or runtime.follows_mask or runtime.follows_lease)
    taskset = ["taskset", "-c", str(benchlib.CPUS[0])]

    yield Launch("plain", [])
    for options, threads in runtime.cases.items():
        yield Launch(options or "no option", numapin(options), threads)
    if runtime.cases:
        return
    yield Launch("taskset -c ONE", taskset, 1 if runtime.follows_mask else None)
    yield Launch("--cores 1", numapin("--cores 1"), 1 if fits else None)
    yield Launch(narrow, numapin(narrow), 1 if runtime.obeys or runtime.follows_lease else None)
    yield Launch("--cores 2", numapin("--cores 2"), 2 if runtime.obeys else None)
    if runtime.follows_lease:
        repin = [benchlib.NUMAPIN, "repin", "--force", "--cores", "1"]
        yield Launch("no option, then repin --cores 1", numapin(""), 1, then=repin)
    if runtime.obeys and runtime.follows_lease:
        repin = [benchlib.NUMAPIN, "repin", "--cores", "2", "--elastic"]
        yield Launch("no option, on one core and then two", numapin(""), 2, then=repin, narrow=True)
    if runtime.obeys:
        yield Launch("no option", numapin(""), None if runtime.serial_by_default else 2)
    if runtime.obeys:
        yield Launch("no launcher, its variables at 1", [], 1, dict.fromkeys(runtime.obeys, "1"))
    for name in runtime.outranked_by:
        yield Launch(f"{name}=2 {narrow}", numapin(narrow), 1, {name: "2"})
        yield Launch(f"{name}=1 --threads 2", numapin("--threads 2"), 2, {name: "1"})
    if runtime.remedy:
        expand = f"{narrow} --expand"
        yield Launch(expand, numapin(expand), 1, command=runtime.remedy)


def allowed_cpus(launch: Launch, count: busy.Count) -> set[int]:
    if launch.launcher[:1] == ["taskset"]:
        return {int(launch.launcher[-1])}
    if not launch.launcher or launch.narrow:
        return set(benchlib.CPUS)
    spans = (span.split("-") for span in count.environ["NUMAPIN_CPUS"].split(","))
    return {cpu for span in spans for cpu in range(int(span[0]), int(span[-1]) + 1)}


def mask_text(cpus: set[int]) -> str:
    firsts = sorted(cpu for cpu in cpus if cpu - 1 not in cpus)
    lasts = sorted(cpu for cpu in cpus if cpu + 1 not in cpus)
    return ",".join(str(a) if a == b else f"{a}-{b}" for a, b in zip(firsts, lasts))


def judge(runtime: Runtime, launch: Launch, count: busy.Count) -> bool:
    """Prints one line, and says whether the table holds."""
    outside = count.cpus - allowed_cpus(launch, count)
    faults = []
    if launch.threads not in (None, count.threads):
        faults.append(f"the table says {launch.threads}")
    if outside and (launch.threads or not runtime.leaves_mask):
        faults.append("the table says that it stays inside")
    if launch.threads and count.threads > len(count.cpus):
        faults.append("its threads are stacked")
    masks = " ".join(sorted({mask_text(mask) for mask in count.masks}))
    line = f"  {launch.label:<54} {count.threads:>3} busy, on {masks}"
    if outside:
        line += f", leaving its mask for {mask_text(outside)}"
    if faults:
        line += ": FAILED, " + " and ".join(faults)
    print(line, flush=True)
    return not faults


def try_launch(runtime: Runtime, launch: Launch, command: list[str], env: dict[str, str]) -> bool:
    env = env | launch.inherited
    neighbour = launch.narrow and ask(env, "reserve", "--cores", "1", "--ttl", "10m")
    with busy.start(launch.launcher + command, env, runtime.ready) as job:
        if neighbour:
            release = [benchlib.NUMAPIN, "release", neighbour["placements"][0]["lease"]]
            subprocess.run(release, env=env, check=True)
        if launch.then:
            then = [*launch.then, str(job.process.pid)]
            subprocess.run(then, env=env, check=True, capture_output=True)
            job.busy_masks(busy.OPERATION_NS)
        return judge(runtime, launch, job.count(runtime.hops))


def check(runtime: Runtime, only: str | None) -> bool:
    runtime.environment.install()
    print(f"{runtime.name}: {runtime.package} {runtime.environment.version(runtime.package)}")
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch, benchlib.embedded() as embedded:
        folders = {"prefix": runtime.environment.prefix, "jobs": HERE / "jobs", "scratch": scratch}

        def fill(text: str) -> str:
            return re.sub(r"@(\w+)", lambda match: str(folders[match[1]]), text)

        def words(command: str) -> list[str]:
            return [fill(word) for word in command.split()]

        # None of the caller's thread variables gets through, and caches go to the scratch folder.
        env = {k: v for k, v in embedded.items() if k == "PATH" or k.startswith("NUMAPIN_")}
        env |= {"HOME": scratch, "TMPDIR": scratch, "PYTHONPYCACHEPREFIX": str(CACHE / "bytecode")}
        env |= {"ORT_DISABLE_TELEMETRY": "1"} | {k: fill(v) for k, v in runtime.settings.items()}
        env["NUMAPIN_CONFIG"] = f"{scratch}/numapind.conf"
        # The last job's load must not cost the next one a core.
        Path(env["NUMAPIN_CONFIG"]).write_text("[planner]\navoid-busy-cpus = no\n")
        if runtime.prepare:
            subprocess.run(words(runtime.prepare), env=env, check=True)
        env["PATH"] = f"{benchlib.BUILD}:{env['PATH']}"
        verdicts = [
            try_launch(runtime, launch, words(launch.command or runtime.command), env)
            for launch in launches(runtime)
            if only != "advice" and not runtime.only_advice
        ]
        if only != "counts":
            # Runtimes that pin themselves begin with the first CPU.
            verdicts += advice.check(runtime, words, env, benchlib.CPUS[-1])
        return all(verdicts)


def main() -> int:
    runtimes = {runtime.name: partial(check, runtime) for runtime in RUNTIMES}
    runtimes["vllm"] = lambda only: only == "advice" or serving.check()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="RUNTIME", help=", ".join(runtimes))
    parser.add_argument("--only", choices=("counts", "advice"))
    options = parser.parse_args()
    names = options.names or list(runtimes)
    for name in names:
        if name not in runtimes:
            parser.error(f"there is no runtime {name!r}; choose from {', '.join(runtimes)}")
    with benchlib.embedded() as env:
        plan = [benchlib.NUMAPIN, "plan", "--cores", "2"]
        if subprocess.call(plan, env=env, stdout=subprocess.DEVNULL):
            sys.exit("the check needs two cores")

    # A job has a session of its own, so it is ended on the way out.
    for number in signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, lambda caught, _: sys.exit(128 + caught))
    failed = []
    for name in names:
        try:
            holds = runtimes[name](options.only)
        except (busy.JobError, LookupError, OSError, subprocess.CalledProcessError) as error:
            print(f"{name}: FAILED to run: {error}", flush=True)
            holds = False
        if not holds:
            failed.append(name)
    if failed:
        print("failed:", *failed)
    print(f"{len(names) - len(failed)} passed, {len(failed)} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
