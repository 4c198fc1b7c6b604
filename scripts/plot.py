"""Draws docs/performance.svg from the table in docs/performance.md."""

import re
from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).parent.parent / "docs"
MULTIPLES = ["Stock ops", "XLA", "Addons", "Fallback"]


def read_rows() -> list[dict[str, str]]:
    """Returns the rows of the benchmark's table, keyed by its headings."""
    text = (DOCS / "performance.md").read_text(encoding="utf-8")
    table = text[text.index("| Case |") :].split("\n\n")[0].splitlines()
    headings, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in table)
    return [dict(zip(headings, row, strict=True)) for row in rows]


def main() -> None:
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "opbridge"})
    figure, panels = plt.subplots(1, 2, figsize=(9, 3.8), sharey=True, layout="constrained")
    for panel, op in zip(panels, ["gelu", "mish"], strict=True):
        rows = [row for row in read_rows() if re.fullmatch(rf"{op} float32 \d+", row["Case"])]
        sizes = [int(row["Case"].split()[-1]) for row in rows]
        panel.axhline(1, color="black", label="Native")
        floor = [1 / float(row["Native ÷ Neg"]) for row in rows]
        panel.plot(sizes, floor, ":", color="grey", label="Neg")
        for name in MULTIPLES:
            panel.plot(sizes, [float(row[name]) for row in rows], "o-", label=name)
        panel.set(title=f"{op}, float32", xlabel="Elements", xscale="log", yscale="log")
        panel.yaxis.set_major_formatter("{x:g}×")
    panels[0].set_ylabel("Time, as a multiple of native")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center")
    figure.savefig(DOCS / "performance.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
