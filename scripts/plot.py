"""Draws docs/performance.svg from docs/performance.csv, which `make bench DATA=...` writes."""

import csv
from collections import defaultdict
from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).parent.parent / "docs"
# Each variant's label and colour.
BARS = {
    "optimized": ("Optimised by opbridge", "#0072b2"),
    "OpenVINO": ("OpenVINO", "#999999"),
    "ONNX Runtime": ("ONNX Runtime", "#e69f00"),
}
THICKNESS = 0.27


def read_cases() -> dict[str, dict[str, dict[str, str]]]:
    """Returns the rows by case, then by variant, for the cases that every engine ran."""
    cases: dict[str, dict[str, dict[str, str]]] = defaultdict(dict)
    with (DOCS / "performance.csv").open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            cases[row["case"]][row["variant"]] = row
    return {name: rows for name, rows in cases.items() if rows.keys() >= BARS.keys()}


def main() -> None:
    cases = read_cases()
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "opbridge"})
    figure, panel = plt.subplots(figsize=(8, 1 + 0.55 * len(cases)), layout="constrained")
    for slot, (variant, (label, colour)) in enumerate(BARS.items(), -1):
        places = [place + slot * THICKNESS for place in range(len(cases))]
        speeds = [
            float(rows["stock"]["microseconds"]) / float(rows[variant]["microseconds"]) for rows in cases.values()
        ]
        bars = panel.barh(places, speeds, THICKNESS, label=label, color=colour)
        panel.bar_label(bars, fmt="{:.2f}×", padding=3, fontsize=8)
    panel.axvline(1, color="black", linewidth=1, zorder=0)
    panel.set_yticks(range(len(cases)), list(cases))
    panel.margins(y=0.01)
    panel.invert_yaxis()
    runtime = next(iter(cases.values()))["stock"]["runtime"]
    panel.set_xlabel(f"Speed as a multiple of stock {runtime} (longer is faster)")
    panel.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=len(BARS), frameon=False)
    figure.savefig(DOCS / "performance.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
