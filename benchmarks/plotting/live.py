"""Draws the output of `tilebook bench vllm --json` as the README's plot. It needs matplotlib."""

import argparse
import json
from pathlib import Path
from typing import Any

from matplotlib import pyplot
from matplotlib.axes import Axes

STOCK, WIN, LOSS = "#b4bac2", "#0b62d6", "#d1242f"
BAR = 0.38


def draw(axes: Axes, cases: dict[str, dict[str, Any]], unit: str) -> None:
    """A pair of bars in ms for each case. One that the race could not time keeps its place, and says so."""
    to_ms = {"us": 1e-3, "ms": 1}[unit]
    for place, case in enumerate(cases.values()):
        if not (ratio := case["ratio"]):
            axes.text(place, 0, "not timed", ha="center", va="bottom")
            continue
        colour = WIN if ratio >= 1 else LOSS
        axes.bar(place - BAR / 2, case["stock"][unit] * to_ms, BAR, color=STOCK)
        ours = axes.bar(place + BAR / 2, case["tilebook"][unit] * to_ms, BAR, color=colour)
        axes.bar_label(ours, [f"{ratio:.2f}x"], padding=2, color=colour, fontweight="bold", fontsize=9)
    axes.set_xticks(range(len(cases)), cases)
    axes.set_xlim(-0.6, len(cases) - 0.4)
    axes.spines[["top", "right"]].set_visible(False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("json", type=Path)
    parser.add_argument("image", type=Path)
    arguments = parser.parse_args()
    race = json.loads(arguments.json.read_bytes())

    steps, prefill = {f"batch {row['batch']}": row for row in race["decode"]}, race["prefill"]
    figure, (left, right) = pyplot.subplots(
        1, 2, figsize=(8.5, 2.7), width_ratios=(len(steps), 2), layout="constrained"
    )
    draw(left, steps, "us")
    draw(right, {"by the clock": prefill["wall"], "on the GPU": prefill["gpu"]}, "ms")
    left.set_title("A decode step, by the clock", fontsize=10)
    right.set_title(f"A prefill of {prefill['prompts']} x {prefill['tokens']} tokens", fontsize=10)
    left.set_ylabel("ms (lower is better)")
    sides = [pyplot.Rectangle((0, 0), 1, 1, color=colour) for colour in (STOCK, WIN)]
    left.legend(sides, [f"vLLM {race['vllm']}", "with Tilebook"], frameon=False, loc="upper left")
    rank = f", one rank of tp {race['tp']}" if race["tp"] > 1 else ""
    figure.suptitle(f"{race['model']}, {race['layers']} layers of seeded weights{rank}, {race['gpu']}", fontsize=11)
    figure.savefig(arguments.image, dpi=120)


if __name__ == "__main__":
    main()
