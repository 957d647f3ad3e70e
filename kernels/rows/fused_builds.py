"""The builds of the fused norm and of the gated activation."""

import functools

from tilebook.kernels.gpus import Gpu
from tilebook.kernels.runtime.triton_build import TritonBuild

MAX_WIDTH = 16_384
"""Of the norm, which holds a row in one block."""
GATE_BLOCKS = 8
"""The blocks of 128 values in a program: for each thread, one load of 16 bytes from each input."""
ACTIVATIONS = ("silu", "sigmoid", "gelu", "gelu_tanh")

_OUTPUTS = "*bf16:16", "*fp8e4nv:16", "*fp32"


@functools.cache
def norm_build(n: int, gpu: Gpu) -> TritonBuild:
    """Which inputs and outputs there are is decided at run time."""
    block = 1 << (n - 1).bit_length()
    return TritonBuild(
        "tilebook.kernels.rows.fused_kernel:tilebook_fused_norm",
        (*["*bf16:16"] * 4, *_OUTPUTS, *["i32"] * 4, *["i64"] * 3, "fp32", "fp32"),
        (("BLOCK", block), ("PDL", gpu.has_pdl)),
        gpu.arch,
        min(max(block // 512, 1), 16),
    )


@functools.cache
def gate_build(activation: str, normed: bool, gpu: Gpu) -> TritonBuild:
    return TritonBuild(
        "tilebook.kernels.rows.fused_kernel:tilebook_gate",
        (*["*bf16:16"] * 3, *_OUTPUTS, *["i32"] * 3, *["i64"] * 3, "fp32"),
        (
            ("ACTIVATION", ACTIVATIONS.index(activation)),
            ("NORM", normed),
            ("BLOCKS", GATE_BLOCKS),
            ("PDL", gpu.has_pdl),
        ),
        gpu.arch,
        4,
    )
