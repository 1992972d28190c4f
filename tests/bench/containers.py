#!/usr/bin/env python3
"""What numapin-runtime adds to the start of a container. It needs root."""

import json
import os
import subprocess
import sys
import tarfile
from functools import partial
from pathlib import Path

from benchlib import BUILD, SOURCE, finish, paired_ratios, report, seconds_to_run, service

TOOLS = SOURCE / "tests/containers"
DOCKER = ["docker", "--config", "/run/docker-client"]
BUNDLE = Path("/run/bundle")


def write_bundle() -> dict:
    subprocess.run([TOOLS / "build-image", "/run/image.tar"], check=True)
    with tarfile.open("/run/image.tar") as image:
        tarfile.open(fileobj=image.extractfile("layer.tar")).extractall(BUNDLE / "rootfs")
    subprocess.run(["runc", "spec", "--bundle", BUNDLE], check=True)
    config = json.loads((BUNDLE / "config.json").read_text())
    config["process"] |= {"args": ["true"], "terminal": False, "rlimits": []}
    return config


def start(runtime: str, config: str, env: dict[str, str]) -> float:
    (BUNDLE / "config.json").write_text(config)
    return seconds_to_run([runtime, "run", "--bundle", str(BUNDLE), "box"], env)


def start_in_docker(runtime: str, env: dict[str, str]) -> float:
    options = ["--rm", "--network", "none", "--pull", "never", "--runtime", runtime]
    return seconds_to_run([*DOCKER, "run", *options, "localhost/box:1", "true"], env)


def main() -> None:
    if "NUMAPIN_SANDBOX" not in os.environ:
        os.execv(TOOLS / "sandbox", [TOOLS / "sandbox", sys.executable, __file__])
    config = write_bundle()
    with service() as (env, _):
        for request in ("", "--cores 1"):
            text = json.dumps(config | {"annotations": {"numapin.io/request": request}})
            ratios = paired_ratios(
                partial(start, str(BUILD / "numapin-runtime"), text, env),
                partial(start, "runc", text, env),
                100,
            )
            report(f"a bundle with {request or 'no request'}, over runc", ratios, at_most=1.1)
        subprocess.run(
            [TOOLS / "start-docker", BUILD / "numapin-runtime"], env=os.environ | env, check=True
        )
        ratios = paired_ratios(
            partial(start_in_docker, "numapin", env), partial(start_in_docker, "runc", env), 40
        )
        report("docker run with no request, over runc", ratios, at_most=1.1)
    finish()


main()
