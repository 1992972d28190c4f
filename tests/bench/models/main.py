"""numapin on real models, beside no launcher, numactl, run_cpu and a sweep by hand."""

import argparse
import importlib.metadata
import json
import platform
import signal
import sys
from pathlib import Path

import chart
import weights
from benchlib import CPUS, embedded
from situations import Bench, numapin, run_workload
from targets import judge, label, rows_of
from workloads import WORKLOADS

SITUATIONS = ["alone", "two", "quota", "precision"]
HOST_FIELDS = ("cpu_model", "isa", "bf16", "package_count", "node_count", "core_count", "cpu_count")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--workloads", nargs="*", choices=WORKLOADS, default=list(WORKLOADS))
    add("--situations", nargs="+", choices=SITUATIONS, default=SITUATIONS)
    add("--seconds", type=float, default=120, help="that a situation's ratios get to settle")
    add("--no-tune", action="store_true")
    add("--no-verdict", action="store_true", help="succeed even where a target is missed")
    add("--output", type=Path, default=Path("bench-models.json"), help="the chart goes beside it")
    add("--resume", action="store_true", help="keep the workloads that the output holds")
    return parser.parse_args()


def expand(cpus: str) -> list[int]:
    ranges = [part.split("-") for part in cpus.split(",")]
    return [cpu for ends in ranges for cpu in range(int(ends[0]), int(ends[-1]) + 1)]


def usable_cores(topology: dict) -> list[dict]:
    cores = [c | {"cpus": [n for n in expand(c["cpus"]) if n in CPUS]} for c in topology["cores"]]
    return [core for core in cores if core["cpus"]]


def versions() -> dict[str, str]:
    found = {"linux": platform.release()}
    for name in ("torch", "transformers", "onnxruntime", "openvino"):
        found[name] = importlib.metadata.version(name)
    package = next(Path(sys.prefix, "conda-meta").glob("llama.cpp-*.json"))
    return found | {"llama.cpp": json.loads(package.read_text())["version"]}


def rounded(value):
    if isinstance(value, dict):
        return {key: rounded(item) for key, item in value.items()}
    if isinstance(value, list):
        return [rounded(item) for item in value]
    return float(f"{value:.4g}") if isinstance(value, float) else value


def print_report(results: dict) -> None:
    print(f"{'':44}{'over ceiling':>18}{'over best peer':>18}{'over no launcher':>20}")
    for row in rows_of(results):
        speeds = [one["throughput"] for one in row["against"].values()]
        cells = [f"{s['ratio']:.2f} ({s['low']:.2f}-{s['high']:.2f})" for s in speeds]
        print(f"{label(row):44}{cells[0]:>18}{cells[1]:>18}{cells[2]:>20}")
    for verdict in results["verdicts"]:
        outcome = f"MISSED by {'; '.join(verdict['missed'])}" if verdict["missed"] else "met"
        print("{measure}: {value:.3g}; target {target}:".format(**verdict), outcome)


def main() -> None:
    options = parse_options()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))
    results = json.loads(options.output.read_text()) if options.resume else {"workloads": {}}
    names = [name for name in options.workloads if name not in results["workloads"]]
    origins = {name: weights.prepare(WORKLOADS[name].model) for name in names}

    with embedded() as env:
        topology = numapin(env, "topology")
        bench = Bench(env, usable_cores(topology), options.seconds, not options.no_tune)
        if len(bench.cores) < 2:
            sys.exit("the benchmark needs two cores")
        if names:
            results["host"] = {field: topology[field] for field in HOST_FIELDS}
            results["versions"] = versions()
            probe = numapin(env, "probe", "--time-limit", "30m")
            if not probe["complete"]:
                sys.exit(f"the probe is not complete: {probe['notes']}")
            results["probe"] = probe["measurements"]
        for name in names:
            workload = WORKLOADS[name]
            about = {"model": workload.model, "weights": origins[name], "request": workload.request}
            results["workloads"][name] = about | run_workload(bench, name, options.situations)
            options.output.write_text(json.dumps(rounded(results)))

    results["verdicts"] = judge(results)
    options.output.write_text(json.dumps(rounded(results), indent=1) + "\n")
    if any(rows_of(results)):
        chart.draw(json.loads(options.output.read_text()), options.output.with_suffix(".svg"))
    print_report(results)
    sys.exit(not options.no_verdict and any(verdict["missed"] for verdict in results["verdicts"]))


if __name__ == "__main__":
    main()
