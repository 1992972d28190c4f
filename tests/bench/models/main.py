"""numapin on real models, beside no launcher, numactl, run_cpu and a sweep by hand."""

import argparse
import importlib.metadata
import json
import os
import platform
import signal
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import changing
import chart
import environments
import weights
from bench import Bench, numapin
from benchlib import embedded, take_priority, usable_cores
from situations import SITUATIONS, compare_precisions, run_situation
from targets import judge
from workloads import BATCH_JOB, WORKLOADS

CHOICES = [*SITUATIONS, "changing", "precision"]
BY_DEFAULT = [name for name in CHOICES if not name.endswith("tuned")]
HOST_FIELDS = ("cpu_model", "isa", "bf16", "package_count", "node_count", "core_count", "cpu_count")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--workloads", nargs="*", choices=WORKLOADS, default=list(WORKLOADS))
    add("--situations", nargs="+", choices=CHOICES, default=BY_DEFAULT)
    add("--starts", type=int, default=10, help="the most fresh starts for a row")
    add("--seed", type=int, default=1, help="of the changing host's trace")
    add("--no-verdict", action="store_true", help="succeed even where a target is missed")
    add("--output", type=Path, default=Path("bench-models.json"), help="the chart goes beside it")
    add("--resume", action="store_true", help="keep the rows that the output holds")
    return parser.parse_args()


def versions() -> dict[str, str]:
    found = {"linux": platform.release()}
    for name in ("torch", "transformers", "onnxruntime", "openvino", "gunicorn"):
        found[name] = importlib.metadata.version(name)
    package = next(Path(sys.prefix, "conda-meta").glob("llama.cpp-*.json"))
    return found | {"llama.cpp": json.loads(package.read_text())["version"]}


def rounded(value):
    if isinstance(value, dict):
        return {key: rounded(item) for key, item in value.items()}
    if isinstance(value, list):
        return [rounded(item) for item in value]
    return float(f"{value:.4g}") if isinstance(value, float) else value


def print_row(label: str, row: dict) -> None:
    speeds = {role: one["throughput"] for role, one in row["against"].items()}
    cell = "{} {ratio:.3f} ({low:.2f}-{high:.2f})"
    print(f"{label:31}", *(cell.format(role, **s) for role, s in speeds.items()), flush=True)


def prepare(options: argparse.Namespace, results: dict) -> None:
    names = list(options.workloads)
    names += changing.JOBS * ("changing" in options.situations)
    names += [BATCH_JOB] * ("background" in options.situations)
    for name in names:
        workload = WORKLOADS[name]
        origin = weights.prepare(workload.model)
        about = {"model": workload.model, "weights": origin, "request": workload.request}
        results["workloads"][name] = about
    results["versions"] |= versions()
    if "ollama" in names:
        environments.OLLAMA.install()
        os.environ["BENCH_OLLAMA"] = str(environments.OLLAMA.prefix)
        results["versions"]["ollama"] = environments.OLLAMA.version("ollama")


def set_up(options: argparse.Namespace, results: dict, env: dict[str, str]) -> Bench:
    topology = numapin(env, "topology")
    host = {field: topology[field] for field in HOST_FIELDS}
    if results.setdefault("host", host) != host:
        sys.exit(f"{options.output} is from another kind of host, and cannot be resumed here")
    cores = usable_cores(topology)
    if len(cores) < 2:
        sys.exit("the benchmark needs two cores")
    probe = numapin(env, "probe", "--time-limit", "30m")
    if not probe["complete"]:
        sys.exit(f"the probe is not complete: {probe['notes']}")
    return Bench(env, cores, options.starts)


def measure(bench: Bench, options: argparse.Namespace, results: dict) -> Iterator[None]:
    """Adds what the results lack, and yields after each addition."""
    for situation in options.situations:
        if situation == "precision":
            for name in options.workloads:
                workload = WORKLOADS[name]
                chosen = workload.probe_class and workload.dtype == "fp32" and not workload.server
                if chosen and name not in results["precision"]:
                    results["precision"][name] = compare_precisions(bench, name)
                    yield
            continue
        for name in SITUATIONS[situation].workloads if situation in SITUATIONS else ["three jobs"]:
            label, began = f"{situation}, {name}", time.monotonic()
            if label in results["rows"] or name in set(WORKLOADS) - set(options.workloads):
                continue
            if situation == "changing":
                row = changing.run_trace(bench, options.seed)
            else:
                row = run_situation(bench, name, SITUATIONS[situation])
            about = {"situation": situation, "seconds": round(time.monotonic() - began)}
            results["rows"][label] = about | row
            print_row(label, row)
            yield


def save(results: dict, path: Path) -> None:
    """An interruption leaves the last whole file."""
    draft = path.with_suffix(".new")
    draft.write_text(json.dumps(rounded(results), indent=1) + "\n")
    draft.replace(path)


def main() -> None:
    options = parse_options()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))
    results: dict = {"versions": {}, "workloads": {}, "rows": {}, "precision": {}}
    if options.resume and options.output.exists():
        results = json.loads(options.output.read_text())
    for label, row in results["rows"].items():
        print_row(label, row)
    prepare(options, results)
    # Slices end on time only if this process need not wait for a busy core.
    take_priority()
    with embedded() as env:
        for _ in measure(set_up(options, results, env), options, results):
            save(results, options.output)

    results["verdicts"] = judge(results)
    save(results, options.output)
    if results["rows"]:
        chart.draw(results, options.output.with_suffix(".svg"))
    for verdict in results["verdicts"]:
        outcome = f"MISSED by {'; '.join(verdict['missed'])}" if verdict["missed"] else "met"
        print("{measure}: {value:.3g}; target {target}:".format(**verdict), outcome)
    sys.exit(not options.no_verdict and any(verdict["missed"] for verdict in results["verdicts"]))


if __name__ == "__main__":
    main()
