"""What becomes of each weight of a model: its format, and whether a plug-in takes it.

Sizes and formats are judged by `ops.eligibility`, as the plug-ins judge them.
"""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from tilebook.kernels.sizes import round_up
from tilebook.tuner.ops import eligibility
from tilebook.tuner.ops.eligibility import Family
from tilebook.tuner.plans.formats.checkpoint import Checkpoint
from tilebook.tuner.plans.formats.format import BF16, BLOCK, Format
from tilebook.tuner.plans.reading.blocks.experts import Routed
from tilebook.tuner.plans.reading.model import Model
from tilebook.tuner.plans.reading.weights import Block, Care, Split, Weight

_CUTLASS_ALIGNMENT = 16
_REASONS = {
    Care.SENSITIVE: "fp8 checkpoints keep it in bf16",
    Care.UNQUANTISED: "the engines run it in bf16",
    Care.OWN_KERNEL: "the model multiplies by its weight itself",
}


class Verdict(NamedTuple):
    """On a weight, in the layers that have it in one format."""

    block: Block
    weight: Weight
    format: Format
    layers: int
    reason: str | None = None
    """Why it is not taken."""
    misaligned: bool = False
    """It would be taken at another tp or ep."""
    families: tuple[Family, ...] = ()
    """Its own op, and then its quantiser's. Both weights of the routed experts have the one op that runs them."""


class _Stored(NamedTuple):
    format: Format
    reason: str | None
    """Why it is left, however it is split."""


class Judge:
    def __init__(self, model: Model, checkpoint: Checkpoint | Format, engine: str) -> None:
        """A format in place of a checkpoint is one that the model has yet to be quantised to."""
        self.model, self._checkpoint, self._engine = model, checkpoint, engine
        self._dtype = "bf16" if isinstance(checkpoint, Format) else model.dtype
        self._stored = {block: self._how_stored(block, layers) for block, layers in model.blocks.items()}

    def verdicts(self, split: Split) -> Iterator[Verdict]:
        for block, stored in self._stored.items():
            weights = block.weights(split)
            for weight, counts in zip(weights, stored, strict=True):
                for (format, reason), count in counts.items():
                    verdict = Verdict(block, weight, format, count, reason)
                    yield verdict if reason else self._judged(verdict, weights, split)

    def _how_stored(self, block: Block, layers: list[int]) -> list[Counter[_Stored]]:
        weights, routed = block.weights(Split()), isinstance(block, Routed)
        formats: dict[tuple[str, ...], Counter[Format]] = {}
        for modules in {weight.modules for weight in weights}:
            if isinstance(self._checkpoint, Format):
                formats[modules] = Counter({self._checkpoint: len(layers)})
            else:
                formats[modules] = Counter(self._checkpoint.format_of(each, modules, routed=routed) for each in layers)
        stored = [Counter[_Stored]() for _ in weights]
        for weight, counts in zip(weights, stored, strict=True):
            for format, count in formats[weight.modules].items():
                counts[self._stored_as(format, weight, weights if routed else [weight])] += count
        return stored

    def _stored_as(self, format: Format, weight: Weight, together: list[Weight]) -> _Stored:
        assumed = isinstance(self._checkpoint, Format)
        # Row-wise fp8 is made as the model loads, when the engine spares nothing.
        if weight.care is Care.UNQUANTISED or (assumed and format.block and weight.care is Care.SENSITIVE):
            return _Stored(BF16, _REASONS[weight.care])
        if format == BF16:
            return _Stored(format, "the checkpoint keeps it in bf16")
        if format.rowwise and self._engine != "vllm":
            return _Stored(format, "SGLang's plug-in takes only block fp8")
        if not format.known:
            return _Stored(format, f"we know of no such layer in vLLM for {format.name}")
        if format.unsupported_reason or (format.block != BLOCK.block and not format.rowwise):
            return _Stored(format, format.unsupported_reason or f"we have no kernel for {format.name}")
        if weight.care is Care.OWN_KERNEL:
            return _Stored(format, _REASONS[weight.care])
        if format.block and (fault := next(filter(None, (each.off_block for each in together)), None)):
            return _Stored(BF16 if assumed else format, f"it fits at no tp: even unsplit, {fault}")
        return _Stored(format, None)

    def _judged(self, verdict: Verdict, weights: list[Weight], split: Split) -> Verdict:
        block, weight, format = verdict.block, verdict.weight, verdict.format
        for each in (weight, *weights) if isinstance(block, Routed) else (weight,):
            if fault := each.uneven or (each.off_block if format.block else None):
                return verdict._replace(reason=fault, misaligned=True)
        layer: eligibility.Linear | eligibility.RowwiseLinear | eligibility.Experts
        if isinstance(block, Routed) and self._engine == "vllm":  # SGLang has its own activation between two GEMMs
            down, groups = weights[-1], block.per_gpu(split)
            layer = eligibility.Experts(down.k, down.n, groups, block.top_k, groups * split.ep, format.block)
            layer = layer._replace(activation=block.each.activation.name, biased=block.biased, rowwise=format.rowwise)
        elif format.rowwise:
            layer = eligibility.RowwiseLinear(weight.n, weight.k, static=format.static, bounded=format.bounded)
            if not layer.fault():  # vLLM pads a weight for CUTLASS, after it has chosen a kernel
                layer = layer._replace(n=round_up(weight.n, _CUTLASS_ALIGNMENT))
        else:
            layer = eligibility.Linear(round_up(weight.n, format.padded_to), weight.k, format.block)
        fault = layer._replace(dtype=self._dtype).fault()
        return verdict._replace(reason=fault, families=() if fault else tuple(layer.families()))
