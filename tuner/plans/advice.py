"""The error for a misaligned model: which layers, why, and which settings would work."""

from collections.abc import Sequence

from tilebook.kernels.errors import InputError
from tilebook.tuner.plans.assignments import KernelAssigner
from tilebook.tuner.plans.layers import Skipped
from tilebook.tuner.plans.reading.weights import Split

_SKIP = "--skip-misaligned plans the rest"
_MOST_REASONS = 8


def misaligned(assigner: KernelAssigner, split: Split, skipped: Sequence[Skipped]) -> InputError:
    names_by_reason: dict[str, list[str]] = {}
    for layer in skipped:
        names_by_reason.setdefault(layer.reason, []).append(layer.name)
    reasons = [f"in {_listed(names, 'and')}, {reason}" for reason, names in names_by_reason.items()]
    field, remedy = _remedy(assigner, split.tp, split.ep)
    setting = f"tp = {split.tp} with ep = {split.ep}" if assigner.model.experts else f"tp = {split.tp}"
    return InputError(field, f"{setting} is misaligned: {'; '.join(reasons[:_MOST_REASONS])}. {remedy}; {_SKIP}")


def _remedy(assigner: KernelAssigner, tp: int, ep: int) -> tuple[str, str]:
    """The argument to change, and a sentence on what to change it to. A model that is not split always fits."""

    def fits(tp: int, ep: int) -> bool:
        if ep > 1 and ep % tp:  # vLLM spreads the experts over all tp x dp GPUs, or not at all
            return False
        return not any(assignment.misaligned for assignment in assigner.assignments(Split(tp, ep)))

    experts = assigner.model.experts
    all_tps, all_eps = _divisors(assigner.model.heads), _divisors(experts.count if experts else 1)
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
