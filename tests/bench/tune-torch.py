#!/usr/bin/env python3
"""tune --dtype auto, then run, on real PyTorch models, against a run of every setting."""

import json
import os
import re
import statistics
import subprocess
import sys

from benchlib import CPUS, NUMAPIN, SOURCE, embedded, finish, report

METRIC = r"([0-9.]+) ms"
ROUNDS = 3
TRIALS = 17
CPUS_MAX = 4  # so that the exhaustive run ends in minutes on a large host too


def numapin(env: dict[str, str], *words: str) -> subprocess.CompletedProcess[str]:
    result = subprocess.run([NUMAPIN, *words], env=env, capture_output=True, text=True)
    if result.returncode:
        sys.exit(result.stderr)
    return result


def milliseconds(result: subprocess.CompletedProcess[str]) -> float:
    return float(re.findall(METRIC, result.stdout)[-1])


def check(python: str, model: str, workload: str, env: dict[str, str]) -> None:
    command = ["--", python, str(SOURCE / "tests/bench/torch-model.py"), model]
    options = ["--dtype", "auto", "--workload", workload]
    measure = ["--json", "--metric", METRIC, "--max-trials", str(TRIALS)]
    tuned = json.loads(numapin(env, "tune", *options, *measure, *command).stdout)
    best = tuned["best"]
    print(
        f"{model}: tune chose {best['cores']} cores, {best['threads']} threads, {best['dtype']}"
        f" in {len(tuned['trials'])} trials ({tuned['verdict']}); the probe: {tuned['probe']}"
    )

    first = numapin(env, "run", *options, *command)
    precision = {"fp32": "torch.float32", "bf16": "torch.bfloat16"}[best["dtype"]]
    expected = precision if best["plain"] else f"{best['threads']} threads, {precision}"
    if f"using profile {tuned['profile']}" not in first.stderr or expected not in first.stdout:
        sys.exit(f"run did not apply the profile: {first.stderr}{first.stdout}")

    free = max(trial["cores"] for trial in tuned["trials"])
    grid = {
        f"{cores} cores, {dtype}": ["--no-profile", "--cores", str(cores), "--dtype", dtype]
        for dtype in ("fp32", "bf16")
        for cores in range(1, free + 1)
    }
    winner = f"{best['cores']} cores, {best['dtype']}"
    if best["plain"] or best["threads"] != best["cores"]:
        winner = "the profile"
        grid[winner] = options
    times: dict[str, list[float]] = {setting: [] for setting in grid}
    for turn in range(ROUNDS):
        for setting in reversed(grid) if turn % 2 else grid:
            times[setting].append(milliseconds(numapin(env, "run", *grid[setting], *command)))
    medians = {setting: statistics.median(values) for setting, values in times.items()}
    fastest, chosen = min(medians.values()), medians[winner]
    for setting, median in medians.items():
        print(f"{model}: {setting}: {median / fastest:.2f}x the best time")
    report(f"{model}: tune's choice, of the best speed", [fastest / chosen], at_least=0.95)


def main() -> None:
    python = os.environ.get("NUMAPIN_TEST_PYTHON")
    if not python:
        print("tune on PyTorch: skipped, since NUMAPIN_TEST_PYTHON is not set")
        return
    os.sched_setaffinity(0, CPUS[:CPUS_MAX])
    with embedded() as env:
        check(python, "encoder", "encoder", env)
        check(python, "decoder", "decode", env)
    finish()


if __name__ == "__main__":
    main()
