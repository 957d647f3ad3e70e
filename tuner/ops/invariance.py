"""The spaces in which a row's bits do not depend on its batch, and the switch that holds a process to them."""

import functools
import os
from abc import abstractmethod
from dataclasses import replace
from typing import Any

from tilebook.kernels.errors import InputError
from tilebook.kernels.revisions import digest_of
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.ops.record import C, Space

INVARIANT, INVARIANT_TRITON = NAMES = "invariant", "invariant_triton"
"""An op with two back ends has both. Asked of an op that lacks it, either stands for the op's own such space."""

SWITCH = "TILEBOOK_INVARIANT"
_ENGINE_SWITCHES = "VLLM_BATCH_INVARIANT", "SGLANG_ENABLE_DETERMINISTIC_INFERENCE"
_ON, _OFF = ("1", "true", "yes", "y", "on"), ("", "0", "false", "no", "n", "off")


def is_on() -> bool:
    own, *engines = (os.environ.get(name, "").strip().lower() for name in (SWITCH, *_ENGINE_SWITCHES))
    if own not in _ON + _OFF:
        raise InputError(SWITCH, f"must be 1 or 0, not {own[:80]!r}")
    return any(value not in _OFF for value in (own, *engines))


class Invariant(Space[C]):
    """Narrows the space that follows it among a class's bases to the configs that add up a row in one order."""

    same_bits = True

    @abstractmethod
    def order_mismatch(self, config: C, problem: Problem) -> str | None:
        """Why the config has another order than the weight shape's own, or None. It must not depend on m or the cap."""

    @property
    def revision(self) -> str:
        return _narrowed(super().revision)  # type: ignore[safe-super]

    def fault(self, config: C, problem: Problem) -> str | None:
        return super().fault(config, problem) or self.order_mismatch(config, problem)  # type: ignore[safe-super]


class OneConfig(Invariant[C]):
    """For a small kernel whose layout sets the order of a sum: only the baseline."""

    def order_mismatch(self, config: C, problem: Problem) -> str | None:
        return None if config == (own := self.baseline(problem)) else f"only {own} keeps the order of the sum"

    def ranked(self, problem: Problem, count: int) -> list[C]:
        return [self.baseline(problem)]


class Unsplit(Invariant[C]):
    """For a Hopper kernel, whose tiles all multiply one k block at a time, and add the blocks in the order of k."""

    within = "full"

    def order_mismatch(self, config: Any, problem: Problem) -> str | None:
        return "split_k changes the order of the sum" if config.split_k > 1 else None


class OneTile(Invariant[C]):
    """Triton chooses the tensor-core instruction by the tile, and they round differently. So only the stages vary."""

    within = "triton"
    tile: C

    def order_mismatch(self, config: Any, problem: Problem) -> str | None:
        tile: Any = self.tile
        return None if replace(config, stages=tile.stages) == tile else f"only its stages may differ from {tile}"

    def baseline(self, problem: Problem) -> C:
        return self.tile


@functools.cache
def _narrowed(revision: str) -> str:
    """A release without these spaces would take one at a revision of its own for a misspelling, and refuse the book."""
    return digest_of(f"{INVARIANT} {revision}")[:16]
