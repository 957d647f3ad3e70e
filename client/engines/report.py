"""Which layers of a model run on Tilebook's kernels, and why the others do not."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Report:
    taken: dict[str, str] = field(default_factory=dict)
    """The kind of each layer that runs on our kernels, by its name in the model: `linear`, `experts` or `norm`."""
    left: dict[str, str] = field(default_factory=dict)
    """The reason for each layer of those kinds that does not."""

    @classmethod
    def of(cls, reports: Iterable["Report"]) -> "Report":
        whole = cls()
        for report in reports:
            whole.update(report)
        return whole

    def add(self, name: str, kind: str, unsupported_reason: str | None) -> None:
        if unsupported_reason:
            self.left[name] = unsupported_reason
        else:
            self.taken[name] = kind

    def update(self, other: "Report", prefix: str = "") -> None:
        """A layer that either report has taken is taken."""
        self.taken.update({prefix + name: kind for name, kind in other.taken.items()})
        self.left.update({prefix + name: reason for name, reason in other.left.items()})
        for name in self.taken.keys() & self.left.keys():
            del self.left[name]

    def left_text(self) -> str:
        return _tally(self.left)

    def __str__(self) -> str:
        return f"layers taken: {_tally(self.taken)}; left: {_tally(self.left)}"


def _tally(layers: Mapping[str, str]) -> str:
    counts = "; ".join(f"{count} x {label}" for label, count in Counter(layers.values()).most_common())
    return f"{len(layers)} ({counts})" if layers else "0"
