"""Draws reports of `tilebook bench vllm --serve --json`, one a model, as the README's plot. It needs matplotlib."""

import argparse
import json
from pathlib import Path
from typing import Any

from matplotlib import pyplot
from matplotlib.axes import Axes

STOCK, WIN, LOSS = "#b4bac2", "#0b62d6", "#d1242f"
BAR = 0.38


def draw(axes: Axes, race: dict[str, Any]) -> None:
    """A pair of bars in tokens a second for each load."""
    names = []
    for place, load in enumerate(race["loads"]):
        ratio = load["ratio"]["tokens_per_s"]
        colour = WIN if ratio >= 1 else LOSS
        axes.bar(place - BAR / 2, load["stock"]["tokens_per_s"], BAR, color=STOCK)
        ours = axes.bar(place + BAR / 2, load["tilebook"]["tokens_per_s"], BAR, color=colour)
        axes.bar_label(ours, [f"{ratio:.2f}x"], padding=2, color=colour, fontweight="bold", fontsize=9)
        names.append(f"{load['users']} user{'s' * (load['users'] > 1)}\n{load['tokens_in']:,} in")
    axes.set_xticks(range(len(names)), names, fontsize=9)
    axes.margins(y=0.12)
    axes.spines[["top", "right"]].set_visible(False)
    rank = f", one rank of tp {race['tp']}" if race["tp"] > 1 else ""
    model = race["model"].rpartition("--")[2]
    axes.set_title(f"{model}{rank}\n{race['weights']} weights, {race['gpu']}", fontsize=10)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("json", type=Path, nargs="+")
    parser.add_argument("image", type=Path)
    arguments = parser.parse_args()
    races = [json.loads(file.read_bytes()) for file in arguments.json]
    for file, race in zip(arguments.json, races, strict=True):
        if "loads" not in race:
            parser.error(f"{file} is not from a race with --serve")

    size = max(6, 4.5 * len(races)), 3
    figure, (row,) = pyplot.subplots(1, len(races), figsize=size, layout="constrained", squeeze=False)
    for axes, race in zip(row, races, strict=True):
        draw(axes, race)
    row[0].set_ylabel("Output tokens a second")
    sides = [pyplot.Rectangle((0, 0), 1, 1, color=colour) for colour in (STOCK, WIN)]
    versions = " and ".join(sorted({race["vllm"] for race in races}))
    row[0].legend(sides, [f"vLLM {versions}", "with Tilebook"], frameon=False, loc="upper left", fontsize=9)
    figure.savefig(arguments.image, dpi=120)


if __name__ == "__main__":
    main()
