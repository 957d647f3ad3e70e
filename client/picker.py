"""Chooses the config of each call from the books in hand, under this process's cap on SMs."""

import functools
import os

import torch

from tilebook.kernels import nvrtc
from tilebook.kernels.config import Config
from tilebook.kernels.errors import InputError
from tilebook.kernels.tensors import gpu_of
from tilebook.tuner.book import Book
from tilebook.tuner.keys import make_problem
from tilebook.tuner.ops import space_of
from tilebook.tuner.resolve import resolve

_CAP_VARIABLES = ("TILEBOOK_NUM_SMS", "DEEP_GEMM_NUM_SM")

_books: tuple[Book, ...] = ()
_cap: int | None = None


def hold(*books: Book) -> None:
    """Makes calls resolve against these books from now on. Without any, the cost model chooses."""
    global _books
    _books = books
    _pick.cache_clear()


def set_cap(cap: int) -> None:
    """Overrides the environment's cap on the SMs that a GEMM may use. 0 means none."""
    global _cap
    if cap < 0:
        raise InputError("num_sms", f"must be 0, for all of them, or more, not {cap}")
    _cap = cap


def num_sms(device: torch.device) -> int:
    """The SMs that a GEMM may use on the device."""
    count = gpu_of(device).num_sms
    return min((_cap_from_environment() if _cap is None else _cap) or count, count)


def pick(
    op: str, m: int, n: int, k: int = 0, groups: int = 1, *, dtype: str, device: torch.device, chained: bool
) -> Config:
    return _pick(op, m, n, k, groups, dtype, device, num_sms(device), chained)


@functools.lru_cache(maxsize=1 << 16)
def _pick(
    op: str, m: int, n: int, k: int, groups: int, dtype: str, device: torch.device, sms: int, chained: bool
) -> Config:
    space = None if device.type == "cuda" and nvrtc.available() else "triton"
    timing = "chained" if chained else "plain"
    gpu = gpu_of(device).name
    problem = make_problem(m, n, k, groups, op=op, dtype=dtype, gpu=gpu, num_sms=sms, space=space, timing=timing)
    config: Config = space_of(problem).config_type.from_fields(resolve(problem, _books).config)
    return config


@functools.cache
def _cap_from_environment() -> int:
    for variable in _CAP_VARIABLES:
        if text := os.environ.get(variable, "").strip():
            if not text.isdecimal():
                raise InputError(variable, f"must be a number of SMs, not {text!r}")
            return int(text)
    return 0
