#!/usr/bin/env python3
"""Runs test suites bare, and under numapin run while the lease changes every few milliseconds.

Each test must end alike both times. PyTorch is loaded in all, and works before each test.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
PROGRAMS = HERE.parent / "follow/programs"
sys.path += [str(HERE.parent / "bench"), str(HERE.parent / "bench/runtimes")]

import environments  # noqa: E402
from benchlib import BUILD, NUMAPIN  # noqa: E402
from repin import patient_service, use_two_cores  # noqa: E402

Env = dict[str, str]
Outcomes = dict[str, object]


@dataclass(frozen=True)
class Suite:
    whole: tuple[str, ...]  # arguments of pytest
    slice: tuple[str, ...] | None  # None leaves it out of the slice
    must_pass: bool = False
    steady: bool = False  # its lease does not change


def own(test: str, in_slice: bool = True) -> Suite:
    arguments = (f"{HERE}/own_programs.py::test_{test}",)
    return Suite(arguments, arguments if in_slice else None, must_pass=True)


# The other parts are tools for building programs.
NUMPY_PARTS = ("_core", "fft", "lib", "linalg", "ma", "matrixlib", "polynomial", "random")
# These read the number of CPUs twice, and expect the same answer.
COUNTS_CPUS = "threadpool_limitation_in_child"
SUITES = {
    "numpy": Suite(
        ("--pyargs", *(f"numpy.{part}" for part in NUMPY_PARTS), "-m", "not slow"),
        ("--pyargs", "numpy.linalg.tests.test_linalg", "-m", "not slow", "-k", "Solve or QR"),
    ),
    "scikit-learn": Suite(
        ("--pyargs", "sklearn"),
        ("--pyargs", "sklearn.cluster.tests.test_k_means", "-k", "threads or results"),
    ),
    "joblib": Suite(
        ("--pyargs", "joblib.test", "-k", f"not {COUNTS_CPUS}"),
        ("--pyargs", "joblib.test.test_parallel", "-k", "nested_loop"),
    ),
    "joblib-counts": Suite(("--pyargs", "joblib.test", "-k", COUNTS_CPUS), None, steady=True),
    "extension": own("extension"),
    "torchvision": own("torchvision"),
    "aotinductor": own("aotinductor", in_slice=False),
    "onetbb": own("onetbb"),
}
OPENMP = ("gnu", "llvm", "intel")


def python_on(openmp: str, given: str | None) -> tuple[Path, Env]:
    """A Python whose PyTorch runs on that OpenMP, and the variables that it needs."""
    if given:
        return Path(given), {"TBB_PREFIX": str(Path(given).parents[1])}
    llvm, gnu = environments.SUITES_LLVM, environments.SUITES_GNU
    for environment in llvm, gnu:
        environment.install()
    # Their wheels come without bytecode.
    env = {"PYTHONPYCACHEPREFIX": str(environments.CACHE / "bytecode")}
    env |= {"PYTHONDONTWRITEBYTECODE": "", "TBB_PREFIX": str(llvm.prefix)}
    if openmp == "intel":
        env["LD_PRELOAD"] = str(gnu.prefix / "lib/libiomp5.so")
    return (llvm if openmp == "llvm" else gnu).prefix / "bin/python", env


def run_suite(command: list[str], env: Env, churned: bool, log: Path) -> tuple[Outcomes, int]:
    """Returns each test's outcome, and how many tests began with a lowered count."""
    with tempfile.TemporaryDirectory() as home, log.open("w") as output:
        record = Path(home, "outcomes")
        record.touch()
        env = env | {"OUTCOMES": str(record), "HOME": home, "TMPDIR": home}
        job = subprocess.Popen(
            command, env=env, cwd=home, stdin=subprocess.DEVNULL, stdout=output,
            stderr=output, start_new_session=True,
        )
        try:
            if churned:
                churn = [sys.executable, PROGRAMS / "churn.py", str(job.pid), "elastic"]
                subprocess.run(churn, env=env, check=True)
            status = job.wait()
        finally:
            if job.poll() is None:
                os.killpg(job.pid, signal.SIGKILL)
        notes = [json.loads(line) for line in record.read_text().splitlines()]
    outcomes = {each["test"]: (each["outcome"], each["values"]) for each in notes if "test" in each}
    # pytest's 1 only says that some test has failed.
    outcomes["pytest"] = ("ended", status if status not in (0, 1) else 0)
    return outcomes, sum(each.get("lowered", False) for each in notes)


def compare(title: str, suite: Suite, command: list[str], env: Env) -> bool:
    logs = BUILD / "differential"
    logs.mkdir(exist_ok=True)
    bare, _ = run_suite(command, env, False, logs / f"{title}-bare.log")
    launched = [NUMAPIN, "run", "--no-probe", "--", *command]
    ours, lowered = run_suite(launched, env, not suite.steady, logs / f"{title}-numapin.log")
    differing = sorted(test for test in bare | ours if bare.get(test) != ours.get(test))
    for test in differing:
        print(f"# {test}: bare {bare.get(test)}, under numapin {ours.get(test)}")
    passed = sum(outcome == "passed" for outcome, _ in bare.values())
    print(
        f"# {title}: {len(bare) - 1} tests, of which {passed} pass bare and {len(differing)}"
        f" differ; {lowered} began with a lowered count. Logs are in {logs}"
    )
    ran = passed > 0 and bare["pytest"] == ("ended", 0)
    return ran and not differing and (passed == len(bare) - 1 or not suite.must_pass)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=", ".join(SUITES))
    parser.add_argument("--slice", action="store_true", help="a few tests of each suite")
    parser.add_argument("--openmp", action="append", choices=OPENMP, help="by default all")
    parser.add_argument("--python", help="one with all the packages, in place of installing them")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"there is no suite {min(unknown)!r}; choose from {', '.join(SUITES)}")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))

    verdicts = []
    with patient_service() as (service, _):
        use_two_cores(service)
        for openmp in ["given"] if options.python else options.openmp or OPENMP:
            python, env = python_on(openmp, options.python)
            env = service | env | {"PYTHONPATH": f"{HERE}:{PROGRAMS}", "PYTHONHASHSEED": "0"}
            env["PATH"] = f"{python.parent}:{env['PATH']}"
            pytest = [str(python), "-m", "pytest", "-q", "-p", "beside_torch", "--rootdir", "/"]
            pytest += ["-p", "no:cacheprovider"]
            for name in options.suites or SUITES:
                suite, title = SUITES[name], f"{name}-{openmp}"
                arguments = suite.slice if options.slice else suite.whole
                if not arguments:
                    continue
                verdicts.append(compare(title, suite, [*pytest, *arguments], env))
                print(f"{'ok' if verdicts[-1] else 'not ok'} {len(verdicts)} {title}", flush=True)
    return 0 if verdicts and all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
