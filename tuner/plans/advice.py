"""The error for a misaligned model: which layers, why, and which settings would work."""

from collections.abc import Sequence

from tilebook.kernels.errors import InputError
from tilebook.tuner.plans.layers import Skipped
from tilebook.tuner.plans.reading.model import Model

_SKIP = "--skip-misaligned plans the rest"


def misaligned(model: Model, tp: int, ep: int, skipped: Sequence[Skipped]) -> InputError:
    names_by_reason: dict[str, list[str]] = {}
    for layer in skipped:
        names_by_reason.setdefault(layer.reason, []).append(layer.name)
    faults = "; ".join(f"in {_listed(names, 'and')}, {reason}" for reason, names in names_by_reason.items())
    field, remedy = _remedy(model, tp, ep)
    setting = f"tp = {tp} with ep = {ep}" if model.experts else f"tp = {tp}"
    return InputError(field, f"{setting} is misaligned: {faults}. {remedy}; {_SKIP}")


def _remedy(model: Model, tp: int, ep: int) -> tuple[str, str]:
    """The argument to change, and a sentence on what to change it to."""
    all_tps = _divisors(model.attention.heads)
    all_eps = _divisors(model.experts.count) if model.experts else [1]
    tps = [other for other in all_tps if _fits(model, other, ep)]
    eps = [other for other in all_eps if _fits(model, tp, other)]
    if tps and eps:
        return "tp", f"Use tp = {_listed(tps)}, or keep tp and use ep = {_listed(eps)}"
    if tps:
        return "tp", f"Use tp = {_listed(tps)}"
    if eps:
        return "ep", f"Use ep = {_listed(eps)}"
    # Splitting never mends a shard, so what fails unsplit fails under every setting.
    if not _fits(model, 1, 1):
        return "model", "No tp or ep avoids this"
    tps = [other for other in all_tps if _fits(model, other, all_eps[-1])]
    eps = [other for other in all_eps if _fits(model, tps[-1], other)]
    return "tp", f"Use tp = {_listed(tps)} together with ep = {_listed(eps)}"


def _fits(model: Model, tp: int, ep: int) -> bool:
    return not any(isinstance(shard, Skipped) for shard in model.shards(tp, ep, extra_experts=0))


def _divisors(number: int) -> list[int]:
    return [divisor for divisor in range(1, number + 1) if number % divisor == 0]


def _listed(items: Sequence[object], conjunction: str = "or") -> str:
    *others, last = map(str, items)
    return f"{', '.join(others)} {conjunction} {last}" if others else last
