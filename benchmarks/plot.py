"""Draws the CSV of `gemm.py dense` as the README's plot. It needs matplotlib."""

import argparse
import csv
from collections import defaultdict
from pathlib import Path
from statistics import geometric_mean

from matplotlib import pyplot

LINES = {
    "layer": ("behind Tilebook's quantiser", "#0b62d6"),
    "ordinary": ("behind an ordinary kernel", "#d9730d"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv", type=Path)
    parser.add_argument("image", type=Path)
    arguments = parser.parse_args()

    speedups = defaultdict(lambda: defaultdict(list))
    with arguments.csv.open(newline="") as file:
        for row in csv.DictReader(file):
            speedups[row["mode"]][row["m"]].append(float(row["speedup"]))

    figure, axes = pyplot.subplots(figsize=(7.5, 3), layout="constrained")
    axes.axhline(1, color="0.3", linewidth=1)
    for shift, (mode, (label, colour)) in zip((-0.1, 0.1), LINES.items(), strict=True):
        columns = list(speedups[mode].values())
        places = [at + shift for at in range(len(columns))]
        for place, column in zip(places, columns, strict=True):
            axes.scatter([place] * len(column), column, s=12, color=colour, alpha=0.35, linewidths=0)
        axes.plot(places, [geometric_mean(column) for column in columns], color=colour, marker="o", label=label)
    axes.set_xticks(range(len(speedups["layer"])), speedups["layer"])
    axes.set_xlabel("m (tokens). A dot for each weight shape, and a line through their geometric means")
    axes.set_ylabel("Speed over DeepGEMM's")
    axes.yaxis.set_major_formatter("{x:.1f}x")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(arguments.image, dpi=120)


if __name__ == "__main__":
    main()
