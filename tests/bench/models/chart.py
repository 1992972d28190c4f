"""Draws the results: a panel for each rival, and a line for each row."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

RIVALS = ("control", "ceiling", "best peer", "no launcher")
MEASURES = {"throughput": ("#0b61a4", "o", -0.17), "p99": ("#d9822b", "s", 0.17)}
TICKS = (0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100)
FINE_TICKS = (0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1, 1.2, 1.5, 2, 3, 4)


def draw(results: dict, path: Path) -> None:
    names, rows = zip(*sorted(results["rows"].items()))
    figure = Figure(figsize=(12, 1.5 + 0.25 * len(rows)), layout="constrained")
    for panel, rival in zip(figure.subplots(1, len(RIVALS), sharey=True), RIVALS):
        for measure, (colour, marker, offset) in MEASURES.items():
            values = [row["against"][rival][measure] for row in rows]
            places = [i + offset for i in range(len(rows))]
            panel.hlines(places, [v["low"] for v in values], [v["high"] for v in values], colour)
            panel.plot([v["ratio"] for v in values], places, marker, c=colour, ms=4, label=measure)
        panel.axvline(1, color="black", linewidth=0.8)
        panel.set(xscale="log", title=f"over {'the ' * (rival != 'no launcher')}{rival}")
        low, high = panel.get_xlim()
        ticks = [t for t in (FINE_TICKS if high / low < 4 else TICKS) if low <= t <= high]
        panel.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        panel.minorticks_off()
        panel.grid(color="#e8e8e8")
        panel.set_yticks(range(len(rows)), names, fontsize=8)
        panel.set_ylim(len(rows) - 0.5, -0.5)
    figure.legend(*panel.get_legend_handles_labels(), loc="outside lower center", ncols=2)
    host = results["host"]
    figure.suptitle(
        f"numapin run on {host['core_count']} cores of {host['cpu_model']}: "
        "right of 1 is better; lines are 90% intervals"
    )
    save(figure, path)


def save(figure: Figure, path: Path) -> None:
    """The same figure gives the same file."""
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "numapin"}):
        figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)
