"""Draws the CSV of `gemm.py dense` as the plot in `docs/benchmarks.md`. It needs matplotlib."""

import argparse
import csv
from collections import defaultdict
from pathlib import Path
from statistics import geometric_mean

from matplotlib import pyplot
from matplotlib.axes import Axes

TITLES = {"layer": "Behind Tilebook's quantiser", "ordinary": "Behind an ordinary kernel"}
WIN, LOSS = "#0b62d6", "#d1242f"
COLUMN_WIDTH = 0.55  # the shapes of one m are spread over this much of its place, so that none hides another


def draw(axes: Axes, title: str, by_m: dict[str, list[float]]) -> None:
    for place, column in enumerate(by_m.values()):
        places = [place + COLUMN_WIDTH * ((at + 0.5) / len(column) - 0.5) for at in range(len(column))]
        colours = [LOSS if speedup < 1 else WIN for speedup in column]
        axes.scatter(places, column, s=13, c=colours, alpha=0.75, linewidths=0, zorder=3)
    axes.plot([geometric_mean(column) for column in by_m.values()], color="0.15", linewidth=1.3, zorder=2)
    axes.axhline(1, color="0.4", linewidth=0.8)

    speedups = [speedup for column in by_m.values() for speedup in column]
    lost = sum(speedup < 1 for speedup in speedups)
    axes.set_title(f"{title}: {geometric_mean(speedups):.2f}x", fontsize=11)
    verdict = f"Slower on {lost} of {len(speedups)} shapes; the worst is {min(speedups):.2f}x"
    axes.text(0.02, 0.02, verdict, color=LOSS if lost else "0.15", fontsize=9, transform=axes.transAxes)
    axes.set_xticks(range(len(by_m)), by_m)
    axes.spines[["top", "right"]].set_visible(False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv", type=Path)
    parser.add_argument("image", type=Path)
    arguments = parser.parse_args()

    speedups: defaultdict[str, defaultdict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    with arguments.csv.open(newline="") as file:
        for row in csv.DictReader(file):
            speedups[row["mode"]][row["m"]].append(float(row["speedup"]))
    modes = [mode for mode in TITLES if mode in speedups]
    if not modes:
        parser.error(f"{arguments.csv} has no rows of the mode {' or '.join(TITLES)}")

    figure, (panels,) = pyplot.subplots(
        1, len(modes), figsize=(8.5, 3.4), sharey=True, squeeze=False, layout="constrained"
    )
    # On this scale a loss and a gain of one ratio are as far from the line, and a large gain does not flatten the rest.
    panels[0].set_yscale("log")
    for axes, mode in zip(panels, modes, strict=True):
        draw(axes, TITLES[mode], speedups[mode])
    low, high = panels[0].get_ylim()
    low = min(low, 1) * 0.95  # room for the verdict
    for axes in panels:
        axes.axhspan(low, 1, color=LOSS, alpha=0.07, linewidth=0)
        axes.minorticks_off()
    ticks = [0.6, 0.7, 0.8, 0.9, 1, 1.1, 1.2, 1.4, 1.6, 1.8, 2, 2.5, 3]
    panels[0].set_yticks(ticks, [f"{tick:.1f}x" for tick in ticks])
    panels[0].set(ylim=(low, high), ylabel="Speed over DeepGEMM's")
    figure.supxlabel("m (tokens). A dot for each weight shape, and a line through their geometric means", fontsize=10)
    figure.savefig(arguments.image, dpi=120)


if __name__ == "__main__":
    main()
