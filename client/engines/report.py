"""Which layers of a model run on Tilebook's kernels, and why the others do not."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Report:
    taken: dict[str, str] = field(default_factory=dict)
    """The kind of each layer that runs on our kernels, by its name in the model: `linear`, `experts` or `norm`."""
    left: dict[str, str] = field(default_factory=dict)
    """The reason for each layer of those kinds that does not."""

    def add(self, name: str, kind: str, fault: str | None) -> None:
        if fault:
            self.left[name] = fault
        else:
            self.taken[name] = kind

    def __str__(self) -> str:
        return f"layers taken: {_tally(self.taken)}; left: {_tally(self.left)}"


def _tally(layers: Mapping[str, str]) -> str:
    counts = "; ".join(f"{count} x {label}" for label, count in Counter(layers.values()).most_common())
    return f"{len(layers)} ({counts})" if layers else "0"
