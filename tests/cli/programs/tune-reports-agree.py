"""tune-reports-agree.py CSV SVG <REPORT: fails unless the three tell of the same tune."""

import collections
import csv
import math
import re
import statistics
import sys
import xml.etree.ElementTree as xml

SETTING_COLUMNS = "plain cores threads instances smt nodes mem_policy dtype allocator openmp"


def squeezed(text):
    return "".join(text.split())


def read_table(text):
    header, *lines = text.splitlines()
    names = re.split(" {2,}", header.strip())
    return [
        dict(zip(names, re.split(" {2,}", line[2:])), starred=line[0] == "*") for line in lines
    ]


def summarise(trials):
    """A setting's runs, its disturbed runs, whether it breaks a limit, and its metric."""
    statuses = [trial["status"] for trial in trials]
    values = [float(trial["value"] or 0) for trial in trials if trial["status"] != "disturbed"]
    measured = values and "failed" not in statuses
    return (
        len(trials),
        statuses.count("disturbed"),
        bool(measured) and "over-limit" in statuses,
        statistics.geometric_mean(values) if measured else 0,
    )


def check_csv(rows, verdict, path):
    with open(path, encoding="utf-8", newline="") as file:
        trials = list(csv.DictReader(file))
    columns = SETTING_COLUMNS.split() + [name for name in trials[0] if name.startswith("env.")]
    settings = collections.defaultdict(list)
    for trial in trials:
        settings[tuple(trial[name] for name in columns)].append(trial)
    shown = [
        (
            int(row["RUNS"]),
            int(row.get("DISTURBED", 0)),
            any(str(cell).startswith("broken") for cell in row.values()),
            0 if row["METRIC"].isalpha() else float(row["METRIC"]),
        )
        for row in rows
    ]
    for ours, theirs in zip(sorted(shown), sorted(map(summarise, settings.values())), strict=True):
        assert ours[:3] == theirs[:3] and math.isclose(ours[3], theirs[3], rel_tol=1e-3), ours

    disturbed = sum(trial["status"] == "disturbed" for trial in trials)
    if disturbed:
        assert re.search(f"{disturbed} of {len(trials)} trials w[a-z]+ disturbed", verdict)
    if "no room for fresh runs" in verdict:
        assert all(trial["phase"] == "search" for trial in trials)


def check_plot(rows, verdict, path):
    svg = xml.parse(path).getroot()
    drawn = svg.findall("{*}g[@class='row']")
    last_line = 0.0
    for row, group in zip(rows, drawn, strict=True):
        _, setting, metric, runs = ("".join(text.itertext()) for text in group.findall("{*}text"))
        assert squeezed(setting) == squeezed(row["SETTING"])
        assert (metric, runs) == (row["METRIC"], row["RUNS"])
        assert row["starred"] == (group.find(".//{*}circle[@r='9']") is not None)
        for line in group.findall(".//{*}tspan"):
            assert last_line + 12 <= float(line.get("y")) < float(svg.get("height"))
            last_line = float(line.get("y"))
    assert squeezed(verdict) in squeezed("".join(svg.itertext()))


def main():
    table, verdict = sys.stdin.read().split("\n\n")[:2]
    rows = read_table(table)
    starred = [row["SETTING"].removeprefix("plain: ") for row in rows if row["starred"]]
    assert starred == re.findall(r"^Best: (.*)\.$", verdict, re.MULTILINE)
    check_csv(rows, verdict, sys.argv[1])
    check_plot(rows, verdict, sys.argv[2])


if __name__ == "__main__":
    main()
