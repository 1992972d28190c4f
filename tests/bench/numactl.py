#!/usr/bin/env python3
"""The time to start /bin/true through numapin's numactl, against the installed numactl's."""

import os
import re
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchlib import CPUS, NUMAPIN, finish, paired_ratios, report, seconds_to_run

PAIRS = 1000


def main() -> None:
    theirs = shutil.which("numactl")
    if not theirs or Path(theirs).resolve().name == "numapin":
        sys.exit("this benchmark needs the real numactl on PATH")
    node = re.findall(r"Mems_allowed_list:\t(\d+)", Path("/proc/self/status").read_text())[0]
    env = dict(os.environ)

    with tempfile.TemporaryDirectory() as folder:
        link = Path(folder, "numactl")
        link.symlink_to(Path(NUMAPIN).resolve())
        for name, ours, options in (
            ("numapin numactl", [NUMAPIN, "numactl"], ["-N", node, "-m", node]),
            ("the numactl link", [str(link)], ["-C", str(CPUS[0]), "-m", node]),
        ):
            ratios = paired_ratios(
                partial(seconds_to_run, [*ours, *options, "/bin/true"], env),
                partial(seconds_to_run, [theirs, *options, "/bin/true"], env),
                PAIRS,
            )
            report(f"{name} {' '.join(options)} /bin/true, over numactl", ratios, at_most=1.2)
    finish()


if __name__ == "__main__":
    main()
