"""Draws the rows that have traffic: each launcher's latency, as a part of no launcher's."""

from pathlib import Path

from chart import save
from matplotlib.figure import Figure
from rows import ROWS
from verdicts import OURS

PANELS = {"p50": "Median latency", "p99": "99th percentile"}


def draw(results: dict, path: Path) -> None:
    rows = {name: row["launchers"][OURS] for name, row in results["rows"].items() if row["load"]}
    places = range(len(rows))
    figure = Figure(figsize=(10, 1.5 + 0.4 * len(rows)), layout="constrained")
    for panel, (p, title) in zip(figure.subplots(1, 2, sharey=True), PANELS.items()):
        ours = [row[f"{p}_over_no_launcher"] for row in rows.values()]
        best = [row[f"{p}_over_no_launcher"] / row[f"{p}_over_best"] for row in rows.values()]
        for label, values, offset, colour in (
            ("numapin run, no option", ours, -0.2, "#0b61a4"),
            ("the best by hand", best, 0.2, "#b8b8b8"),
        ):
            bars = panel.barh([i + offset for i in places], values, 0.38, label=label, color=colour)
            panel.bar_label(bars, fmt="%.2f", padding=2, fontsize=8)
        panel.axvline(1, color="black", linewidth=0.8, label="no launcher", zorder=0)
        panel.set(title=title, xlim=(0, max(1, *ours) * 1.12), ylim=(len(rows) - 0.5, -0.5))
        panel.set_yticks(places, [ROWS[name].title for name in rows], fontsize=9)
        panel.spines[["top", "right"]].set_visible(False)
    figure.legend(*panel.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    host = results["host"]
    figure.suptitle(
        f"Latency over no launcher, on {host['cores']} cores of {host['cpu_model']}: "
        "shorter is better"
    )
    save(figure, path)
