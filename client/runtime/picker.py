"""Chooses the config of each call from the books in hand, under this process's cap on SMs."""

from dataclasses import dataclass

import torch

from tilebook.client.remote.misses import Tally
from tilebook.client.runtime import cap, session
from tilebook.client.runtime.kernel_set import KernelSet
from tilebook.kernels.config import Config
from tilebook.kernels.errors import InputError
from tilebook.kernels.tensors import gpu_of
from tilebook.tuner.books.keys import make_problem
from tilebook.tuner.books.problem import Problem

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


def _choose(key: tuple[str | tuple[str, str], int, int, int, int, str, torch.device, bool, int | None]) -> Choice:
    name, m, n, k, groups, dtype, device, chained, override = key
    op, variant = (name, "") if isinstance(name, str) else name
    current = session.current()
    kernel_set = current.kernel_set(device)
    gpu, space, timing = kernel_set.gpu, kernel_set.space_for(op), "chained" if chained else "plain"
    sms = cap.sms_of(gpu, override)
    problem = make_problem(
        m, n, k, groups, op=op, dtype=dtype, gpu=gpu.name, num_sms=sms, space=space, timing=timing, variant=variant
    )
    tally = current.misses.tally_of(kernel_set.miss(problem))
    if len(current.choices) >= _MAX_CHOICES:
        current.choices.clear()
    current.choices[key] = choice = Choice(kernel_set.choose(problem), problem, override, tally, kernel_set)
    return choice
