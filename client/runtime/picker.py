"""Chooses the config of each call from the books in hand, under this process's cap on SMs."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import torch

from tilebook.client.remote.misses import Tally
from tilebook.client.runtime import cap, session
from tilebook.client.runtime.kernel_set import KernelSet
from tilebook.kernels.config import Config
from tilebook.kernels.errors import InputError
from tilebook.kernels.tensors import gpu_of
from tilebook.tuner.books.keys import MAX_K, MAX_M, MAX_N, make_problem
from tilebook.tuner.books.problem import Problem
from tilebook.tuner.ops.eligibility import OpShape

_MAX_CHOICES = 1 << 16


@dataclass(frozen=True, slots=True)
class Choice:
    config: Config
    problem: Problem
    cap: int | None
    """The `cap.override` that it was made under."""
    tally: Tally
    kernel_set: KernelSet


def set_cap(num_sms: int) -> None:
    """Overrides the environment's cap on the SMs that a GEMM may use. 0 means none."""
    if not isinstance(num_sms, int) or num_sms < 0:
        raise InputError("num_sms", f"must be 0, for all of them, or more, not {num_sms!r}")
    cap.override = num_sms


def num_sms(device: torch.device) -> int:
    """The SMs that a GEMM may use on the device."""
    return cap.sms_of(gpu_of(device), cap.override)


def pick(
    op: str,
    m: int,
    n: int,
    k: int = 0,
    groups: int = 1,
    variant: str = "",
    /,
    *,
    dtype: str,
    device: torch.device,
    chained: bool,
) -> Choice:
    """Counts the call if it is a miss."""
    # Most ops have no variant, and so do not pay for hashing one.
    key = (op, variant) if variant else op, m, n, k, groups, dtype, device, chained, cap.override
    try:
        choice: Choice = session.active.choices[key]
    except KeyError:
        choice = _choose(key)
    choice.tally.calls += 1
    return choice


def prefers_alternative(shape: OpShape, m: int, device: torch.device) -> bool:
    """Whether a caller that has the op's alternative should run that. Such a call counts too, if it is a miss."""
    key = shape, m, device, cap.override
    try:
        preferred = session.active.alternatives[key]
    except KeyError:
        preferred = _weigh_alternative(key)
    if preferred is None:
        return False
    preferred.calls += 1
    return True


def _choose(key: tuple[str | tuple[str, str], int, int, int, int, str, torch.device, bool, int | None]) -> Choice:
    name, m, n, k, groups, dtype, device, chained, override = key
    op, variant = (name, "") if isinstance(name, str) else name
    current = session.current()
    kernel_set = current.kernel_set(device)
    m = kernel_set.shared_m(m)
    shared = name, m, *key[2:]
    if (choice := current.choices.get(shared)) is None:
        problem = _problem(kernel_set, OpShape(op, n, k, groups, variant, dtype), m, chained, override)
        tally = current.misses.tally_of(kernel_set.miss(problem))
        choice = Choice(kernel_set.choose(problem), problem, override, tally, kernel_set)
    _remember(current.choices, {key: choice, shared: choice})
    return choice


def _weigh_alternative(key: tuple[OpShape, int, torch.device, int | None]) -> Tally | None:
    """What counts the calls that are left to it, or None if ours is better."""
    shape, m, device, override = key
    current = session.current()
    kernel_set = current.kernel_set(device)
    m = kernel_set.shared_m(m)
    shared = shape, m, device, override
    try:
        preferred = current.alternatives[shared]
    except KeyError:
        # Past the sizes that a key can hold, the choice has long settled.
        shape, m = shape._replace(n=min(shape.n, MAX_N), k=min(shape.k, MAX_K)), min(max(m, 1), MAX_M)
        problem = _problem(kernel_set, shape, m, chained=True, override=override)
        loses = kernel_set.prefers_alternative(problem)
        preferred = current.misses.tally_of(kernel_set.miss(problem)) if loses else None
    _remember(current.alternatives, {key: preferred, shared: preferred})
    return preferred


def _problem(kernel_set: KernelSet, shape: OpShape, m: int, chained: bool, override: int | None) -> Problem:
    return make_problem(
        m,
        **shape._asdict(),
        gpu=kernel_set.gpu.name,
        num_sms=cap.sms_of(kernel_set.gpu, override),
        space=kernel_set.space_for(shape.op),
        timing="chained" if chained else "plain",
    )


def _remember(choices: dict[Hashable, Any], new: dict[Hashable, Any]) -> None:
    if len(choices) >= _MAX_CHOICES:
        choices.clear()
    choices.update(new)
