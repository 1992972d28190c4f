#!/usr/bin/env python3
"""Latency of real servers under random arrivals: numapin beside no launcher and settings by hand.

In the table, "best" is the best by hand, "none" is no launcher, and "job" is the throughput of the
job that runs flat out. A launcher that drops requests is slower than its figures say.
"""

import argparse
import contextlib
import json
import os
import signal
import sys
from pathlib import Path

MODELS = Path(__file__).resolve().parents[1] / "models"
if "BENCH_MODELS" not in os.environ:
    os.execve(MODELS / "run", ["run", *sys.argv[1:]], os.environ | {"BENCH_MAIN": __file__})
sys.path.append(str(MODELS))

import plot  # noqa: E402
from benchlib import BUILD, embedded, take_priority, usable_cores  # noqa: E402
from fleet import Launcher, ask, probed_state  # noqa: E402
from kinds import KINDS  # noqa: E402
from rows import ROWS, measure  # noqa: E402
from verdicts import BY_HAND, CONTROL, DISJOINT, NO_LAUNCHER, OURS, SHORT_SPIN  # noqa: E402
from verdicts import judge, print_heading, print_row  # noqa: E402

SHORT_SPIN_VARIABLES = {
    "KMP_BLOCKTIME": "1",
    "GOMP_SPINCOUNT": "1000",
    "OPENBLAS_THREAD_TIMEOUT": "22",
}


def named_build(text: str) -> tuple[str, Path]:
    name, _, folder = text.partition("=")
    if not name or not folder or not Path(folder, "numapin").is_file():
        raise argparse.ArgumentTypeError(f"{text}: give NAME=FOLDER, with numapin built in FOLDER")
    return name, Path(folder).resolve()


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--rows", nargs="+", choices=ROWS, default=list(ROWS), metavar="ROW", help="%(choices)s")
    add("--rounds", type=int, default=7, help="of each launcher in a row (default: %(default)s)")
    add("--seed", type=int, default=1, help="of the arrivals, and of the launchers' order")
    add("--control", action="store_true", help="run numapin twice over, to show the noise")
    add("--also", type=named_build, action="append", default=[], metavar="NAME=FOLDER",
        help="another build of numapin to compare; may be repeated")
    add("--no-verdict", action="store_true", help="succeed even where a target is missed")
    add("--output", type=Path, default=Path("bench-traffic.json"), help="the chart goes beside it")
    options = parser.parse_args()
    names = [OURS, CONTROL, *BY_HAND, *(name for name, _ in options.also)]
    if len(set(names)) < len(names):
        parser.error(f"each launcher needs a name of its own: {', '.join(names)}")
    if options.rounds < 1:
        parser.error("--rounds must be 1 or more")
    if not (BUILD / "numapin").is_file():
        parser.error(f"there is no numapin in {BUILD}: build it, or set NUMAPIN_BUILD_DIR")
    return options


def make_launchers(
    stack: contextlib.ExitStack, builds: dict[str, Path], cores: list[dict]
) -> list[Launcher]:
    states = {build: probed_state(stack, build) for build in dict.fromkeys(builds.values())}
    return [
        *(Launcher(name, build, states[build]) for name, build in builds.items()),
        Launcher(NO_LAUNCHER),
        Launcher(DISJOINT, cores=tuple(core["cpus"][0] for core in cores)),
        Launcher(SHORT_SPIN, variables=SHORT_SPIN_VARIABLES, spin=False),
    ]


def main() -> None:
    options = parse_options()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))
    for kind in {kind for name in options.rows for kind in ROWS[name].kinds}:
        KINDS[kind].install()
    builds = {OURS: BUILD} | ({CONTROL: BUILD} if options.control else {}) | dict(options.also)
    with embedded() as env:
        topology = ask(BUILD, env, "topology")
    cores = usable_cores(topology)
    results: dict = {
        "host": {"cpu_model": topology["cpu_model"], "cores": len(cores)},
        "seed": options.seed,
        "rounds": options.rounds,
        "rows": {},
    }
    take_priority()
    with contextlib.ExitStack() as stack:
        launchers = make_launchers(stack, builds, cores)
        print_heading()
        for name in options.rows:
            results["rows"][name] = measure(name, launchers, options.rounds, options.seed)
            results["verdicts"] = judge(results["rows"])
            options.output.write_text(json.dumps(results, indent=1) + "\n")
            print_row(name, results["rows"][name])

    if any(row["load"] for row in results["rows"].values()):
        plot.draw(results, options.output.with_suffix(".svg"))
    for verdict in results["verdicts"]:
        outcome = f"MISSED by {'; '.join(verdict['missed'])}" if verdict["missed"] else "met"
        print("{measure}: {value:.3f}; target {target}:".format(**verdict), outcome)
    sys.exit(not options.no_verdict and any(verdict["missed"] for verdict in results["verdicts"]))


if __name__ == "__main__":
    main()
