"""The error for a misaligned model: which layers, why, and which settings would work."""

from collections.abc import Sequence

from tilebook.kernels.errors import InputError
from tilebook.tuner.plans.layers import Skipped
from tilebook.tuner.plans.reading.weights import Split
from tilebook.tuner.plans.verdicts import Judge

_SKIP = "--skip-misaligned plans the rest"
_MOST_FAULTS = 8


def misaligned(judge: Judge, split: Split, skipped: Sequence[Skipped]) -> InputError:
    names_by_reason: dict[str, list[str]] = {}
    for layer in skipped:
        names_by_reason.setdefault(layer.reason, []).append(layer.name)
    faults = [f"in {_listed(names, 'and')}, {reason}" for reason, names in names_by_reason.items()]
    field, remedy = _remedy(judge, split.tp, split.ep)
    setting = f"tp = {split.tp} with ep = {split.ep}" if judge.model.experts else f"tp = {split.tp}"
    return InputError(field, f"{setting} is misaligned: {'; '.join(faults[:_MOST_FAULTS])}. {remedy}; {_SKIP}")


def _remedy(judge: Judge, tp: int, ep: int) -> tuple[str, str]:
    """The argument to change, and a sentence on what to change it to. A model that is not split always fits."""

    def fits(tp: int, ep: int) -> bool:
        return not any(verdict.misaligned for verdict in judge.verdicts(Split(tp, ep)))

    experts = judge.model.experts
    all_tps, all_eps = _divisors(judge.model.heads), _divisors(experts.count if experts else 1)
    tps = [other for other in all_tps if fits(other, ep)]
    eps = [other for other in all_eps if fits(tp, other)]
    if tps and eps:
        return "tp", f"Use tp = {_listed(tps)}, or keep tp and use ep = {_listed(eps)}"
    if tps:
        return "tp", f"Use tp = {_listed(tps)}"
    if eps:
        return "ep", f"Use ep = {_listed(eps)}"
    tps = [other for other in all_tps if fits(other, all_eps[-1])]
    eps = [other for other in all_eps if all(fits(each, other) for each in tps)]
    return "tp", f"Use tp = {_listed(tps)} together with ep = {_listed(eps)}"


def _divisors(number: int) -> list[int]:
    return [divisor for divisor in range(1, number + 1) if number % divisor == 0]


def _listed(items: Sequence[object], conjunction: str = "or") -> str:
    *others, last = map(str, items)
    return f"{', '.join(others)} {conjunction} {last}" if others else last
