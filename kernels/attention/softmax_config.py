"""The softmax's build. Its config is a `RowConfig`."""

import functools

from tilebook.kernels.gpus import Gpu
from tilebook.kernels.rows.config import RowConfig
from tilebook.kernels.runtime.triton_build import TritonBuild
from tilebook.kernels.vectors import pointer_type, vector_length


@functools.cache
def softmax_build(config: RowConfig, pieces: int, dtype: str, aligned: bool, gpu: Gpu) -> TritonBuild:
    """Whether it is causal is decided at run time."""
    return TritonBuild(
        "tilebook.kernels.attention.softmax_kernel:tilebook_softmax",
        (*[pointer_type(dtype, aligned)] * 2, *["i32"] * 3, "i64", "i32", "i64", "fp32"),
        (
            ("BLOCK", config.block),
            ("PIECES", pieces),
            ("ROWS", config.rows),
            ("LOOP", config.loop),
            ("VECTOR", vector_length(dtype, aligned)),
            ("PDL", gpu.has_pdl),
        ),
        gpu.arch,
        config.warps,
    )
