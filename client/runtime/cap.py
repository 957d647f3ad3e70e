"""This process's cap on the SMs that a GEMM may use."""

import functools
import os

from tilebook.kernels.errors import InputError
from tilebook.kernels.gpus import Gpu

_VARIABLES = ("TILEBOOK_NUM_SMS", "DEEP_GEMM_NUM_SM")

override: int | None = None
"""What `picker.set_cap` was last given. None leaves it to the environment."""


def sms_of(gpu: Gpu, cap: int | None) -> int:
    return min((_from_environment() if cap is None else cap) or gpu.num_sms, gpu.num_sms)


@functools.cache
def _from_environment() -> int:
    for variable in _VARIABLES:
        if text := os.environ.get(variable, "").strip():
            if not text.isdecimal():
                raise InputError(variable, f"must be a number of SMs, not {text!r}")
            return int(text)
    return 0
